"""What an action on files declares: its words, where it is offered, and which files it takes."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dls_core.lake.catalog.settings import ZoneNames

# A row of `trace.file_states`.
FileState = Mapping[str, Any]

PURGED = "It was purged."
WITHDRAWN = "It is withdrawn. Restart takes that back."
EXPIRED = "Its time in {trusted} is over. Use Load {trusted}."


class Place(Enum):
    """Where the console draws an action's button."""

    ADMIN_CONSOLE = auto()
    PUBLISH_LOG = auto()
    TIMELINE = auto()


class Kind:
    """One kind of action. Its title, its effect and its reasons may name zones, as in `{trusted}`."""

    # In the action log, as the `dls` command, and as the `Command` in its messages.
    name: str
    title: str
    effect: str
    # The command's help.
    summary: str
    # Ends the dialog's sentence "3 files …", in place of the route.
    promise: str | None = None
    icon = ":material/replay:"
    places: Sequence[Place] = ()
    needs_reason = False
    # It sends files on towards their tables, so they need a source file.
    publishes = True
    # It takes rows out of tables, so the change is forecast first.
    takes_out = False
    takes_purged = False
    # The reason to leave out a file that none of `zones` holds.
    no_copy = "No zone holds it."

    def obstacle(self, file: FileState) -> str | None:
        """The reason to leave the file out, if there is one."""
        return None

    def way(self, file: FileState) -> "Kind":
        """The action whose message is sent for the file."""
        return self

    def zones(self, file: FileState) -> Sequence[str]:
        """The zones whose copy the message may point at, the best first."""
        return ("landing", "raw", "trusted")

    def label(self, names: "ZoneNames") -> str:
        return self.title.format_map(names.model_dump()).replace("Load Raw Archive", "Load Raw")

    def route(self, names: "ZoneNames") -> str:
        return self.effect.format_map(names.model_dump())


def why_settled(file: FileState) -> str | None:
    """The obstacle of an action that is only for files which still wait to be published."""
    if file["withdrawn"]:
        return WITHDRAWN
    if file["published"]:
        return "It has already reached {published}."
    return "It was skipped on purpose. Restart takes that back." if file["skipped"] else None
