"""The template gallery: the useful pairs of a metric and a comparison, each with a plain name."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from dls_core.quality.queries.metrics import KEY_METRICS, NUMBER_METRICS
from dls_core.quality.queries.problem_queries import ROW_LEVEL_METRICS
from dls_core.quality.rules.rule import Metric, Rule


class Group(StrEnum):
    VOLUME = "Volume"
    FRESHNESS = "Freshness"
    NULLS = "Nulls"
    KEYS = "Keys"
    NUMBERS = "Numbers"
    VALIDITY = "Validity"
    GROUPS = "Groups"


class Ask(StrEnum):
    """What a template needs from the person who uses it. The last four are fields of a rule."""

    COLUMN = "column"
    NUMBER_COLUMN = "number_column"
    TIME_COLUMN = "time_column"
    KEY_COLUMNS = "key_columns"
    VALUES = "values"
    REGEX = "regex"
    BETWEEN = "between"
    FORMAT = "format"


@dataclass(frozen=True)
class GalleryTemplate:
    name: str
    group: Group
    metric: Metric
    # The rule's comparison, as a starting point.
    preset: dict[str, Any]
    valid_by: Ask | None = None

    @property
    def asks(self) -> tuple[Ask, ...]:
        return tuple(filter(None, (columns_asked(self.metric), self.valid_by)))

    def rule(self, **given: Any) -> Rule:
        """Builds a rule from the template. `given` has the answers to `asks`, and any other overrides."""
        name = named_after(self.name, given.get("columns", ()))
        keep_rows = self.metric in ROW_LEVEL_METRICS
        return Rule(**{"name": name, "metric": self.metric, "keep_rows": keep_rows} | self.preset | given)


def columns_asked(metric: Metric) -> Ask | None:
    if metric in (Metric.ROW_COUNT, Metric.TABLE_SIZE, Metric.SQL):
        return None
    if metric in NUMBER_METRICS:
        return Ask.NUMBER_COLUMN
    if metric in KEY_METRICS:
        return Ask.KEY_COLUMNS
    return Ask.TIME_COLUMN if metric is Metric.FRESHNESS else Ask.COLUMN


def named_after(template: str, columns: Sequence[str]) -> str:
    """A default rule name from the template and columns, without the slash that catalog keys use."""
    return (f"{template}: {', '.join(columns)}" if columns else template).replace("/", " ")[:120].strip()


def template_named(name: str) -> GalleryTemplate:
    return next(template for template in GALLERY if template.name == name)


def _fixed(expect: str, red: str | None = None) -> dict[str, Any]:
    return {"expect": expect, "red": red}


def _change(*baselines: str, direction: str = "absolute") -> dict[str, Any]:
    return {"baseline": baselines, "direction": direction, "orange": "10%", "red": "50%"}


def _difference(baseline: str, expect: str) -> dict[str, Any]:
    return {"baseline": (baseline,), "expect": expect}


def _variance(baseline: str) -> dict[str, Any]:
    return {"baseline": (baseline,), "orange": "2", "red": "3"}


_LEARNED = {"baseline": ("dynamic",)}
_NONE = _fixed("= 0")
_FEW = _fixed("<= 1", "> 5")
_TEMPLATES: dict[Group, list[tuple[Any, ...]]] = {
    Group.VOLUME: [
        ("Not empty", Metric.ROW_COUNT, _fixed("> 0")),
        ("Enough rows", Metric.ROW_COUNT, _fixed(">= 1000", "< 100")),
        ("Rows as usual", Metric.ROW_COUNT, _LEARNED),
        ("Rows close to the last run", Metric.ROW_COUNT, _change("previous")),
        ("Rows close to yesterday", Metric.ROW_COUNT, _change("day_1")),
        ("Rows close to a week ago", Metric.ROW_COUNT, _change("day_7")),
        ("Rows close to 1, 7 and 30 days ago", Metric.ROW_COUNT, _change("day_1", "day_7", "day_30")),
        ("Rows close to the 7-day average", Metric.ROW_COUNT, _change("avg_7d")),
        ("Rows close to the 30-day average", Metric.ROW_COUNT, _change("avg_30d")),
        ("Rows close to the first of the month", Metric.ROW_COUNT, _change("month_first")),
        ("No sudden drop in rows", Metric.ROW_COUNT, _change("avg_7d", direction="fall")),
        ("Rows never decrease", Metric.ROW_COUNT, _difference("previous", ">= 0")),
        ("More rows than yesterday", Metric.ROW_COUNT, _difference("day_1", "> 0")),
        ("Rows within their 30-day spread", Metric.ROW_COUNT, _variance("stddev_30d")),
        ("Size within a limit", Metric.TABLE_SIZE, _fixed("<= 10000000000")),
        ("Size close to yesterday", Metric.TABLE_SIZE, _change("day_1")),
        ("Size as usual", Metric.TABLE_SIZE, _LEARNED),
    ],
    Group.FRESHNESS: [
        ("Data from the last day", Metric.FRESHNESS, _fixed("<= 24", "> 48")),
        ("Data from the last hour", Metric.FRESHNESS, _fixed("<= 1", "> 3")),
    ],
    Group.NULLS: [
        ("No nulls", Metric.NULL_COUNT, _NONE),
        ("Few nulls", Metric.NULL_PERCENT, _FEW),
        ("No sudden rise in nulls", Metric.NULL_PERCENT, _change("avg_7d", direction="rise")),
        ("Nulls as usual", Metric.NULL_PERCENT, _LEARNED),
    ],
    Group.KEYS: [
        ("No duplicates", Metric.DUPLICATE_COUNT, _NONE),
        ("Few duplicates", Metric.DUPLICATE_PERCENT, _FEW),
        ("Mostly distinct", Metric.DISTINCT_PERCENT, _fixed(">= 95")),
        ("Enough distinct values", Metric.DISTINCT_COUNT, _fixed(">= 2")),
        ("Distinct values close to 7-day average", Metric.DISTINCT_COUNT, _change("avg_7d")),
        ("Distinct values as usual", Metric.DISTINCT_COUNT, _LEARNED),
    ],
    Group.NUMBERS: [
        ("Never negative", Metric.MIN, _fixed(">= 0")),
        ("Largest within a limit", Metric.MAX, _fixed("<= 1000000")),
        ("Largest close to yesterday", Metric.MAX, _change("day_1")),
        ("Average within a limit", Metric.AVG, _fixed("<= 1000")),
        ("Average close to yesterday", Metric.AVG, _change("day_1")),
        ("Average within its 7-day spread", Metric.AVG, _variance("stddev_7d")),
        ("Average as usual", Metric.AVG, _LEARNED),
        ("Total above zero", Metric.SUM, _fixed("> 0")),
        ("Total close to a week ago", Metric.SUM, _change("day_7")),
        ("Total as usual", Metric.SUM, _LEARNED),
    ],
    Group.VALIDITY: [
        ("Only allowed values", Metric.INVALID_COUNT, _NONE, Ask.VALUES),
        ("Mostly allowed values", Metric.INVALID_PERCENT, _FEW, Ask.VALUES),
        ("Few unknown codes", Metric.INVALID_DISTINCT_COUNT, _fixed("= 0", "> 3"), Ask.VALUES),
        ("Within a range", Metric.INVALID_COUNT, _NONE, Ask.BETWEEN),
        ("Mostly within a range", Metric.INVALID_PERCENT, _FEW, Ask.BETWEEN),
        ("In a known format", Metric.INVALID_COUNT, _NONE, Ask.FORMAT),
        ("Mostly in a known format", Metric.INVALID_PERCENT, _FEW, Ask.FORMAT),
        ("Matches a pattern", Metric.INVALID_COUNT, _NONE, Ask.REGEX),
        ("Mostly matches a pattern", Metric.INVALID_PERCENT, _FEW, Ask.REGEX),
    ],
    Group.GROUPS: [
        ("Enough rows for each value", Metric.GROUP_COUNT, _fixed(">= 10")),
        ("Each value close to yesterday", Metric.GROUP_COUNT, _change("day_1")),
        ("Each value close to its 7-day average", Metric.GROUP_COUNT, _change("avg_7d")),
    ],
}
GALLERY = tuple(
    GalleryTemplate(name, group, *rest) for group, rows in _TEMPLATES.items() for name, *rest in rows
)
