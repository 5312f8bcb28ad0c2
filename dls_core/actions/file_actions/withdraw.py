"""Withdraw: taking published files out of their tables."""

from dls_core.actions.file_actions.base import WITHDRAWN, FileState, Kind, Place


class Withdraw(Kind):
    name = "withdraw"
    title = "Withdraw"
    effect = "taken out of the tables, as if they had never come"
    summary = "Take published files out of their tables."
    promise = "will be taken out of the tables, as if never delivered. Restart takes that back."
    icon = ":material/undo:"
    places = (Place.ADMIN_CONSOLE, Place.PUBLISH_LOG, Place.TIMELINE)
    needs_reason = True
    publishes = False
    takes_out = True

    def obstacle(self, file: FileState) -> str | None:
        if file["withdrawn"]:
            return WITHDRAWN
        return None if file["published"] else "It is not in any table. Skip it instead."


WITHDRAW = Withdraw()
