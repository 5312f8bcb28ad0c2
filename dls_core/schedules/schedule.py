"""On which days a source file delivers, how many files, and by when."""

from dataclasses import dataclass
from datetime import date, time

from dls_core.lake.catalog.sourcefiles import Weekday

_WEEK = list(Weekday)


@dataclass(frozen=True)
class Schedule:
    """The keys of a source file that say what is due. The default expects nothing."""

    expected_per_day: int = 0
    weekdays: tuple[Weekday, ...] | None = None
    due_by: time | None = None
    paused: bool = False

    @property
    def expects_files(self) -> bool:
        return self.expected_per_day > 0 and not self.paused

    def files_on(self, day: date) -> int:
        delivers = self.weekdays is None or _WEEK[day.weekday()] in self.weekdays
        return self.expected_per_day if delivers and not self.paused else 0
