"""A rule: a metric and a comparison."""

import re
from decimal import Decimal, InvalidOperation
from enum import StrEnum

from pydantic import BaseModel, ConfigDict, Field, field_validator

Scalar = bool | int | float | str


class Metric(StrEnum):
    ROW_COUNT = "row_count"
    TABLE_SIZE = "table_size"
    FRESHNESS = "freshness"
    NULL_COUNT = "null_count"
    NULL_PERCENT = "null_percent"
    DISTINCT_COUNT = "distinct_count"
    DISTINCT_PERCENT = "distinct_percent"
    DUPLICATE_COUNT = "duplicate_count"
    DUPLICATE_PERCENT = "duplicate_percent"
    MIN = "min"
    MAX = "max"
    AVG = "avg"
    SUM = "sum"
    INVALID_COUNT = "invalid_count"
    INVALID_PERCENT = "invalid_percent"
    INVALID_DISTINCT_COUNT = "invalid_distinct_count"
    GROUP_COUNT = "group_count"
    SQL = "sql"


class Strength(StrEnum):
    STRONG = "strong"
    WEAK = "weak"


class Baseline(StrEnum):
    DAY_1 = "day_1"
    DAY_7 = "day_7"
    DAY_30 = "day_30"
    AVG_7D = "avg_7d"
    AVG_30D = "avg_30d"
    MONTH_FIRST = "month_first"
    PREVIOUS = "previous"
    STDDEV_7D = "stddev_7d"
    STDDEV_30D = "stddev_30d"
    DYNAMIC = "dynamic"


class Direction(StrEnum):
    ABSOLUTE = "absolute"
    RISE = "rise"
    FALL = "fall"


class Rule(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    description: str = ""
    strength: Strength = Strength.WEAK
    enabled: bool = True

    metric: Metric
    columns: tuple[str, ...] = ()
    # What is valid, for the invalid_* metrics: one of these four.
    values: tuple[Scalar, ...] | None = None
    regex: str | None = None
    between: tuple[Scalar | None, Scalar | None] | None = None
    format: str | None = None
    # Jinja SQL, which may use ${tableName} and $[...].
    sql: str | None = None
    params: dict[str, Scalar] = {}
    flags: tuple[str, ...] = ()
    problem_rows_sql: str | None = None
    keep_rows: bool = False
    # A steward's statement that the SQL returns an aggregate, such as a count, and no data value.
    figure: bool = False

    # A condition such as "> 0": on the sample, or with a baseline on its difference from that.
    expect: str | None = None
    baseline: tuple[Baseline, ...] = ()
    direction: Direction = Direction.ABSOLUTE
    # With a baseline, a percentage or a number of standard deviations. Beside `expect`, `red` is a condition.
    orange: str | None = None
    red: str | None = None
    # An assertion: the sample is within the tolerance of a value, or of another query's result.
    expected_value: int | float | Decimal | None = None
    expected_sql: str | None = None
    tolerance_percent: float = Field(0, ge=0, allow_inf_nan=False)
    message: str = ""

    @field_validator("columns", "baseline", "flags", "values", mode="before")
    @classmethod
    def _one_needs_no_list(cls, given: object) -> object:
        return (given,) if isinstance(given, str) else given

    @field_validator("expect", "orange", "red", mode="before")
    @classmethod
    def _as_text(cls, given: object) -> object:
        return str(given).strip() or None if isinstance(given, str | int | float | Decimal) else given

    @field_validator("tolerance_percent", mode="before")
    @classmethod
    def _with_or_without_sign(cls, given: object) -> object:
        return given.strip().removesuffix("%").strip() if isinstance(given, str) else given

    @field_validator("expected_value", mode="before")
    @classmethod
    def _with_all_its_digits(cls, given: object) -> object:
        if given is None or isinstance(given, int):
            return given
        try:
            exact = Decimal(text := str(given).strip())
        except InvalidOperation:
            raise ValueError("write a number") from None
        if not exact.is_finite() or abs(exact.adjusted()) > 308:
            raise ValueError("write a number")
        if re.fullmatch(r"[+-]?\d+", text):
            return int(text)
        return float(exact) if Decimal(repr(float(exact))) == exact else exact

    def judges_like(self, other: "Rule") -> bool:
        """Whether two rules measure and compare alike, so that a verdict of one holds for the other."""
        beside = {"description", "strength", "enabled", "problem_rows_sql", "keep_rows", "figure", "message"}
        return self.model_dump_json(exclude=beside) == other.model_dump_json(exclude=beside)

    @property
    def gives_a_value(self) -> bool:
        """Whether the rule's result holds data values, and not only aggregates such as counts."""
        if self.metric is Metric.SQL:
            return not self.figure
        return self.metric in (Metric.MIN, Metric.MAX, Metric.GROUP_COUNT)
