"""A source file: one configured feed of a system."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from enum import StrEnum
from typing import Annotated, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from dls_core.config.environment import plain_name
from dls_core.lake.catalog.business_dates import NO_DATE, date_expression
from dls_core.lake.catalog.calendars import DayOfMonth, DayOfWeek, Holiday
from dls_core.lake.catalog.read_options import FileType, ReadOptions
from dls_core.lake.catalog.settings import TimeZoneName, relative_pattern
from dls_core.lake.catalog.totals_pattern import TotalsPattern

FOREVER = "forever"
DEFAULT_HISTORY_DAYS = 30


def _folder_name(name: str) -> str:
    if not re.fullmatch(r"\w([\w .-]{0,78}\w)?", name):
        raise ValueError("use up to 80 letters, digits and _, with spaces, dots or hyphens between them")
    return name


def _table_name(name: str) -> str:
    # Two underscores join a child table's name to its parent's.
    if not re.fullmatch(r"[^\W_]+([_-][^\W_]+)*", name) or len(name) > 161:
        raise ValueError("use letters and digits, joined by single underscores or hyphens")
    return name


def _rows_or_share(value: object) -> int | str:
    text = "0" if value is None else "".join(str(value).split()) or "0"
    if re.fullmatch(r"[0-9]{1,15}", text):
        return int(text)
    if re.fullmatch(r"[0-9]*\.?[0-9]+%", text) and (percent := Decimal(text[:-1])) <= 100:
        return text if percent else 0
    raise ValueError("write a whole number of rows, such as 10, or a share up to 100%, such as 0.1%")


def _days_or_forever(value: object) -> int | str:
    text = "" if value is None else str(value).strip().lower()
    if text.replace(" ", "") == FOREVER:
        return FOREVER
    if re.fullmatch(r"[0-9]{0,5}", text):
        return int(text or DEFAULT_HISTORY_DAYS)
    raise ValueError(f"write a whole number of days, such as 7, or {FOREVER}")


def _marker_name(marker: str) -> str:
    fixed = re.sub(r"\{(name|stem)\}", "", marker, count=1)
    if not fixed.strip(".") or re.search(r"[{}/\\*?\[\]]", fixed) or not fixed.isprintable():
        raise ValueError(
            "write the name of a file beside the delivery, with no folder or wildcard, "
            "such as {name}.done, {stem}.ok or _SUCCESS"
        )
    return marker


Name = Annotated[str, AfterValidator(_folder_name)]


class Method(StrEnum):
    APPEND = "append"
    OVERWRITE = "overwrite"
    MERGE = "merge"
    REPLACE_DAY = "replace_day"

    @property
    def takes_snapshots(self) -> bool:
        """Whether a delivery replaces those of other paths. An empty one does so only with `allow_empty`."""
        return self in (Method.OVERWRITE, Method.REPLACE_DAY)


class Normalization(StrEnum):
    LISTS = "lists"
    NONE = "none"


class OnResend(StrEnum):
    REPLACE = "replace"
    APPEND = "append"


class HoldOrPublish(StrEnum):
    HOLD = "hold"
    PUBLISH = "publish"


class Target(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True)

    table: Annotated[str, AfterValidator(_table_name)] | None = None
    # None for the lake's Published zone.
    connection: Name | None = None
    method: Method = Method.APPEND
    keys: tuple[str, ...] = ()
    sequence_by: str | None = None
    # A row deletes its key if each of these fields has one of its values.
    delete_when: dict[str, tuple[str, ...]] = {}
    normalization: Normalization = Normalization.LISTS
    on_resend: OnResend | None = None
    on_missing_field: HoldOrPublish = HoldOrPublish.HOLD
    on_new_field: HoldOrPublish = HoldOrPublish.PUBLISH
    on_duplicate: HoldOrPublish = HoldOrPublish.HOLD
    # A number of rows, or a share such as "0.1%".
    max_rejected: Annotated[int | str, BeforeValidator(_rows_or_share)] = 0
    allow_empty: bool = False
    partition_by: tuple[str, ...] = ()
    # A number of days, or "forever".
    keep_history_days: Annotated[int | str, BeforeValidator(_days_or_forever)] = DEFAULT_HISTORY_DAYS

    @field_validator("keys", "partition_by", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return (value,) if isinstance(value, str) else value

    @field_validator("sequence_by")
    @classmethod
    def _blank_is_unset(cls, name: str | None) -> str | None:
        return name or None

    @field_validator("delete_when", mode="before")
    @classmethod
    def _values_as_text(cls, value: object) -> object:
        if not isinstance(value, dict | None):
            raise ValueError("write a field and the values that mark a delete, such as {op: [D]}")
        texts = {}
        for name, given in (value or {}).items():
            values = given if isinstance(given, list | tuple) else [given]
            is_plain = all(isinstance(one, str | int | float) and str(one).strip() for one in values)
            if not (str(name).strip() and values and is_plain):
                raise ValueError("give each field one or more values that mark a delete, such as {op: [D]}")
            texts[str(name)] = [str(one).lower() if isinstance(one, bool) else str(one) for one in values]
        return texts

    @property
    def merge_columns(self) -> tuple[str, ...]:
        """The keys, and then the sequence if there is one."""
        return (*self.keys, self.sequence_by) if self.sequence_by else self.keys

    def __hash__(self) -> int:
        return hash((self.table, self.connection))

    @model_validator(mode="after")
    def _keys_go_with_merge(self) -> Self:
        if self.method is Method.MERGE and not self.keys:
            raise ValueError("the method merge needs keys")
        if self.method is not Method.MERGE and self.keys:
            raise ValueError("keys are only used by the method merge")
        if self.method is not Method.MERGE and (self.sequence_by or self.delete_when):
            raise ValueError("sequence_by and delete_when are only used by the method merge")
        if self.sequence_by and self.sequence_by.lower() in map(str.lower, self.keys):
            raise ValueError("sequence_by orders the rows of one key, so it cannot be one of the keys")
        return self

    def with_columns(self, renamed: Callable[[str], str]) -> Self:
        """The settings with every column that they name renamed."""
        return self.model_copy(
            update={
                "keys": tuple(map(renamed, self.keys)),
                "sequence_by": self.sequence_by and renamed(self.sequence_by),
                "delete_when": {renamed(name): values for name, values in self.delete_when.items()},
                "partition_by": tuple(map(renamed, self.partition_by)),
            }
        )

    def most_rejected(self, rows: int) -> int:
        """The number of rows that `max_rejected` allows a file of `rows` rows to lose."""
        limit = self.max_rejected
        return limit if isinstance(limit, int) else int(rows * Decimal(limit[:-1]) / 100)

    @model_validator(mode="after")
    def _some_keys_need_the_lake(self) -> Self:
        if self.connection and self.partition_by:
            raise ValueError("partition_by is only for tables in the lake; leave it out with a connection")
        if self.connection and self.keep_history_days != DEFAULT_HISTORY_DAYS:
            raise ValueError(
                "keep_history_days is only for tables in the lake; leave it out with a connection"
            )
        return self


_MAY_BE_BLANK = (
    "description",
    "owner",
    "contact",
    "timezone",
    "date_lag_days",
    "paused_until",
    "pause_reason",
    "marker",
    "marker_totals",
)


class SourceFile(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True)

    system: Name
    name: Name
    pattern: str = Field(min_length=1)
    file_type: FileType
    expected_per_day: int = Field(ge=0)
    description: str | None = Field(None, max_length=2000)
    # Who answers for it here, and whom to ask at the source.
    owner: str | None = Field(None, max_length=200)
    contact: str | None = Field(None, max_length=200)
    weekdays: tuple[DayOfWeek, ...] | None = Field(None, min_length=1)
    days_of_month: tuple[DayOfMonth, ...] | None = Field(None, min_length=1)
    holidays: tuple[Holiday, ...] = ()
    due_by: time | None = None
    # Of its days and `due_by`, and of its timestamps that have no zone. None for the lake's.
    timezone: TimeZoneName | None = None
    date_in_name: str | None = None
    date_lag_days: int | None = Field(None, ge=-366, le=366)
    profile: bool = True
    paused: bool = False
    # The first day on which files are due again, whatever `paused` says.
    paused_until: date | None = Field(None, ge=date(1970, 1, 1), lt=date(2200, 1, 1))
    pause_reason: str | None = Field(None, max_length=500)
    ignore_before: date | None = None
    marker: Annotated[str, Field(max_length=200), AfterValidator(_marker_name)] | None = None
    marker_totals: TotalsPattern | None = None
    options: ReadOptions = ReadOptions()
    target: Target = Target()

    @field_validator("pattern")
    @classmethod
    def _relative(cls, pattern: str) -> str:
        return relative_pattern(pattern)

    @field_validator(*_MAY_BE_BLANK, mode="before")
    @classmethod
    def _blank_is_unset(cls, value: object) -> object:
        return None if isinstance(value, str) and not value.strip() else value

    @field_validator("weekdays", "days_of_month", "holidays", mode="before")
    @classmethod
    def _one_or_many(cls, value: object, info: ValidationInfo) -> object:
        if isinstance(value, str):
            value = [one for one in re.split(r"[,;]", value) if one.strip()] or None
        if value is None:
            return () if info.field_name == "holidays" else None
        return (value,) if isinstance(value, int | date) else value

    @field_validator("date_in_name")
    @classmethod
    def _date_format(cls, format: str | None) -> str | None:
        if format and format.lower() == NO_DATE:
            return NO_DATE
        if format:
            date_expression(format)
        return format or None

    @field_validator("due_by", mode="before")
    @classmethod
    def _wall_clock(cls, value: object) -> object:
        if value is None or isinstance(value, time):
            return value
        typed = str(value).lower().replace(" ", "").replace(".m.", "m").replace(".", ":")
        if not typed:
            return None
        for time_format in ("%H:%M", "%H:%M:00", "%I%p", "%I:%M%p"):
            with suppress(ValueError):
                return datetime.strptime(typed, time_format).time()
        raise ValueError("write a time of day, such as 06:00 or 6am")

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.days_of_month and not self.expected_per_day:
            raise ValueError("days_of_month needs an expected_per_day of 1 or more, or nothing would be due")
        if self.date_lag_days and self.date_in_name == NO_DATE:
            raise ValueError(f"date_lag_days needs a date in the file's name, but date_in_name is {NO_DATE}")
        if self.marker_totals and not self.marker:
            raise ValueError("marker_totals needs a marker to read them from, such as {name}.done")
        return self

    @model_validator(mode="after")
    def _options_fit_the_file_type(self) -> Self:
        if problem := self.options.misplaced(self.file_type):
            raise ValueError(problem)
        return self

    def tz(self, of_lake: ZoneInfo) -> ZoneInfo:
        return ZoneInfo(self.timezone) if self.timezone else of_lake

    def is_owned_by(self, owners: Iterable[str]) -> bool:
        """Whether its owner is one of these, in any letter case."""
        own = (self.owner or "").casefold()
        return bool(own) and own in (owner.strip().casefold() for owner in owners)

    @property
    def key(self) -> str:
        return sourcefile_key(self.system, self.name)

    @property
    def table(self) -> str:
        return self.target.table or "_".join(re.findall(r"[^\W_]+", self.key.lower()))

    @property
    def named_target(self) -> Target:
        return self.target.model_copy(update={"table": self.table})

    @property
    def target_key(self) -> str:
        return target_key(self.table, self.target.connection)


def top_table(table: str) -> str:
    """The name of the target's top table: `orders` for both `orders` and `orders__lines`."""
    return table.partition("__")[0]


def target_key(table: str, connection: str | None) -> str:
    """A target's key in claims and locks. One table name on two connections is two targets."""
    return f"{plain_name(connection)}:{table}" if connection else table


def sourcefile_key(system: str, name: str) -> str:
    """The catalog key of a source file and of its contract."""
    return f"{system}/{name}"
