"""Short spellings for measuring rules in tests."""

from dataclasses import dataclass
from datetime import UTC, datetime

from dls_core.quality.measuring.open_table import OpenTable
from dls_core.quality.monitors.ranges import resolve_range
from dls_core.quality.rules.rule import Rule

AT = datetime(2026, 3, 15, 12, tzinfo=UTC)


def rule(metric, *columns, **more):
    return Rule(name="rule", metric=metric, columns=columns, expect=">= 0", **more)


def sql(text, **more):
    return rule("sql", sql=text, **more)


@dataclass
class Measurer:
    table: OpenTable

    @property
    def dialect(self):
        return self.table.engine.dialect

    def measure(self, *rules, range=None, at=AT, tz=UTC):
        return self.table.measure(rules, resolve_range(range, at, tz), at, tz)

    def values(self, *rules, **when):
        measurements = self.measure(*rules, **when)
        assert [each.error for each in measurements] == [None] * len(rules)
        return [each.value for each in measurements]

    def error(self, rule, **when):
        (measurement,) = self.measure(rule, **when)
        assert measurement.value is None
        return measurement.error

    def count(self, range, **when):
        return self.values(rule("row_count"), range=range, **when)[0]

    def problem_rows(self, rule, range=None, limit=100):
        return self.table.problem_rows(rule, resolve_range(range, AT, UTC), AT, UTC, limit).to_pydict()
