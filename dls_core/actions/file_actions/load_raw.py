"""Load Raw: archiving files from Landing again."""

from collections.abc import Sequence

from dls_core.actions.file_actions.base import FileState, Kind, Place


class LoadRaw(Kind):
    name = "load_raw"
    title = "Load {raw}"
    effect = "{landing} → {raw}, and onward"
    summary = "Send files from Landing to Raw Archive again, and onward."
    places = (Place.ADMIN_CONSOLE,)
    no_copy = "It has no copy in {landing}."

    def zones(self, file: FileState) -> Sequence[str]:
        return ("landing",)


LOAD_RAW = LoadRaw()
