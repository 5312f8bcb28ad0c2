"""Restart: publishing files again from Trusted."""

from collections.abc import Sequence

from dls_core.actions.file_actions.base import EXPIRED, FileState, Kind, Place


class Restart(Kind):
    name = "restart"
    title = "Restart"
    effect = "{trusted} → {published}"
    summary = "Publish files again from Trusted, also skipped and withdrawn ones."
    places = (Place.PUBLISH_LOG,)
    no_copy = "It never reached {trusted}. Use Recover."

    def obstacle(self, file: FileState) -> str | None:
        return EXPIRED if file["expired"] else None

    def zones(self, file: FileState) -> Sequence[str]:
        # A skipped file goes on from where it was stopped.
        return ("trusted", "raw", "landing") if file["skipped"] else ("trusted",)


RESTART = Restart()
