"""Purge: withdrawing files and destroying every copy of their values."""

from dls_core.actions.file_actions.base import PURGED, FileState, Kind, Place


class Purge(Kind):
    name = "purge"
    title = "Purge"
    effect = "withdrawn, and every copy of their values destroyed for good"
    summary = "Withdraw files, and destroy every copy of their values."
    promise = (
        "will be withdrawn, and every copy that the lake has made of the values will be destroyed. "
        ":red[**This cannot be undone.**]"
    )
    icon = ":material/delete_forever:"
    places = (Place.ADMIN_CONSOLE, Place.PUBLISH_LOG, Place.TIMELINE)
    needs_reason = True
    publishes = False
    takes_out = True
    takes_purged = True

    def obstacle(self, file: FileState) -> str | None:
        # A purge that has not finished can be asked for again.
        return PURGED if file["purged"] and file["withdrawn"] else None


PURGE = Purge()
