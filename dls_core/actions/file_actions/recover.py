"""Recover: choosing for each unpublished file the action that sends it on."""

from dls_core.actions.file_actions.base import FileState, Kind, Place, why_settled
from dls_core.actions.file_actions.load_raw import LOAD_RAW
from dls_core.actions.file_actions.load_trusted import LOAD_TRUSTED
from dls_core.actions.file_actions.restart import RESTART


class Recover(Kind):
    name = "recover"
    title = "Recover"
    effect = "each unpublished file from the latest zone that still holds it"
    summary = "Send each unpublished file on from the latest zone that still holds it."
    icon = ":material/healing:"
    places = (Place.ADMIN_CONSOLE,)

    def obstacle(self, file: FileState) -> str | None:
        if reason := why_settled(file):
            return reason
        return "It is superseded: a later file was published in its place." if file["superseded"] else None

    def way(self, file: FileState) -> Kind:
        if file["trusted_url"] and not file["expired"]:
            return RESTART
        return LOAD_TRUSTED if file["raw_url"] else LOAD_RAW


RECOVER = Recover()
