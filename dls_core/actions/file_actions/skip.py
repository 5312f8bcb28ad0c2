"""Skip: marking files as handled without publishing them."""

from dls_core.actions.file_actions.base import FileState, Kind, Place, why_settled


class Skip(Kind):
    name = "skip"
    title = "Skip"
    effect = "marked as handled, without publishing"
    summary = "Mark unpublished files as handled, without publishing them."
    promise = "will be marked as handled, and not published. A restart takes that back."
    icon = ":material/skip_next:"
    places = (Place.PUBLISH_LOG,)
    publishes = False

    def obstacle(self, file: FileState) -> str | None:
        return why_settled(file)


SKIP = Skip()
