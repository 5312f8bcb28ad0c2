"""Publish anyway: letting files past a hold or a blocking monitor."""

from collections.abc import Sequence

from dls_core.actions.file_actions.base import EXPIRED, FileState, Kind


class PublishAnyway(Kind):
    name = "publish_anyway"
    title = "Publish anyway"
    effect = "{trusted} → {published}, past the hold or monitor that stopped it"
    summary = "Publish files that are held or blocked."
    icon = ":material/lock_open:"
    needs_reason = True

    def obstacle(self, file: FileState) -> str | None:
        if not is_held_back(file):
            return "It is not held, and no monitor has blocked it."
        return EXPIRED if file["expired"] else None

    def zones(self, file: FileState) -> Sequence[str]:
        return ("trusted",)


def is_held_back(file: FileState) -> bool:
    return bool(file["blocked"] or file["held"])


PUBLISH_ANYWAY = PublishAnyway()
