"""Load Trusted: parsing files from Raw Archive again."""

from collections.abc import Sequence

from dls_core.actions.file_actions.base import FileState, Kind, Place


class LoadTrusted(Kind):
    name = "load_trusted"
    title = "Load {trusted}"
    effect = "{raw} → {trusted}, and onward"
    summary = "Send files from Raw Archive to Trusted again, and onward."
    places = (Place.ADMIN_CONSOLE,)
    no_copy = "It has no copy in {raw}."

    def zones(self, file: FileState) -> Sequence[str]:
        return ("raw",)


LOAD_TRUSTED = LoadTrusted()
