"""Who is running a command."""

import getpass

from dls_core.auth.roles import Actor, Role


def command_line_user() -> Actor:
    """Returns the OS user as an admin, since anyone who can run a command already has access to the store."""
    return Actor(getpass.getuser(), Role.ADMIN)
