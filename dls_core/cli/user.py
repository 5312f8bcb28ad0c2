"""Who is running a command."""

import getpass

from dls_core.auth.roles import Actor, Role


def command_line_user() -> Actor:
    """An admin: whoever can run a command on the lake already holds the keys to its store."""
    return Actor(getpass.getuser(), Role.ADMIN)
