"""The table of actions on files. Commands and buttons come in its order."""

from dls_core.actions.file_actions.base import Kind, Place
from dls_core.actions.file_actions.load_raw import LOAD_RAW
from dls_core.actions.file_actions.load_trusted import LOAD_TRUSTED
from dls_core.actions.file_actions.publish_anyway import PUBLISH_ANYWAY
from dls_core.actions.file_actions.purge import PURGE
from dls_core.actions.file_actions.recover import RECOVER
from dls_core.actions.file_actions.restart import RESTART
from dls_core.actions.file_actions.skip import SKIP
from dls_core.actions.file_actions.withdraw import WITHDRAW

KINDS: dict[str, Kind] = {
    kind.name: kind
    for kind in (LOAD_RAW, LOAD_TRUSTED, RECOVER, RESTART, PUBLISH_ANYWAY, SKIP, WITHDRAW, PURGE)
}


def offered_at(place: Place) -> list[Kind]:
    return [kind for kind in KINDS.values() if place in kind.places]
