"""Putting dead letters back on the queue."""

from dls_core.actions.log import logged_action
from dls_core.auth.roles import Actor, Permission
from dls_core.lake.lake import Lake


def redrive(lake: Lake, actor: Actor) -> int:
    """Moves the dead letters back to the queue, and returns how many there were."""
    with logged_action(lake, actor, Permission.MOVE_FILES, "redrive", "Dead letters") as logged:
        logged.result["applied"] = revived = lake.queue.redrive()
    return revived
