"""Measuring rules on one table, on any engine."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from typing import Any

import pyarrow as pa
from sqlglot import exp

from dls_core.errors import InvalidInput, PermanentError
from dls_core.quality.engines.engine import Engine, QueryFailed
from dls_core.quality.measuring.columns import FILE_KEY, Column
from dls_core.quality.measuring.measurement import Measurement
from dls_core.quality.monitors.ranges import Range, RangeCondition, RangeKind
from dls_core.quality.monitors.time_expressions import expand, in_zone
from dls_core.quality.queries.date_format_guard import check_date_formats
from dls_core.quality.queries.fragments import as_text, fragment, rows_in
from dls_core.quality.queries.metrics import Formula, formula_of, rule_columns
from dls_core.quality.queries.problem_queries import problem_count, problem_query
from dls_core.quality.queries.scopes import Scope, scope_of
from dls_core.quality.queries.select_guard import bare_statement
from dls_core.quality.rules.checks import regex_fault
from dls_core.quality.rules.limits import Limits
from dls_core.quality.rules.rule import Metric, Rule

# The time of each part that is measured: the whole range (None), or each delivery in it by file key.
_Parts = Mapping[str | None, datetime]
_ByPart = dict[str | None, Measurement]


class _FailedTogether(Exception):
    """A query over several deliveries failed, perhaps on the rows of only one."""


@dataclass(frozen=True)
class OpenTable:
    engine: Engine
    name: str
    columns: tuple[Column, ...]
    limits: Limits
    # Whether a pending delivery stands in for the stored table.
    is_pending: bool = False
    # The file key that `delivery` means when the range gives none.
    newest_delivery: Callable[[], str | None] = lambda: None

    def measure(self, rules: Sequence[Rule], range: Range, at: datetime, tz: tzinfo) -> list[Measurement]:
        """One measurement for each rule. Only a transient error, such as a store that is down, is raised."""
        return self._measured(rules, range, {None: at}, tz)[None]

    def measure_deliveries(
        self, rules: Sequence[Rule], times: Mapping[str, datetime], tz: tzinfo
    ) -> dict[str, list[Measurement]]:
        """What `measure` gives for each of several pending deliveries alone, from grouped queries.

        `times` has each one's time by file key. Those that have to be measured alone are left out.
        """
        alike: dict[tuple[str, ...], dict[str | None, datetime]] = defaultdict(dict)
        measured: dict[str | None, list[Measurement]] = {}
        if not any(rule.metric in (Metric.SQL, Metric.TABLE_SIZE) for rule in rules):
            with suppress(InvalidInput, _FailedTogether):
                ends = [end for rule in rules for end in rule.between or () if isinstance(end, str)]
                for file_key, at in times.items():
                    alike[tuple(expand(end, at, tz) for end in ends)][file_key] = at
                for parts in alike.values():
                    measured |= self._measured(rules, Range(RangeKind.DELIVERY), parts, tz)
        return {file_key: measured[file_key] for file_key in times if file_key in measured}

    def plan(self, sql: str, rule: Rule, at: datetime, tz: tzinfo) -> None:
        """Dry-runs one of a rule's queries, so that a wrong name or type raises."""
        self.engine.custom(self._rendered(sql, rule, at, tz), rule.flags, tz, limit=0)

    def count_problem_rows(self, rule: Rule, range: Range, at: datetime, tz: tzinfo) -> int:
        if rule.problem_rows_sql:
            sql = bare_statement(self._rendered(rule.problem_rows_sql, rule, at, tz), self.engine.dialect)
            found = self.engine.custom(f"select count(*) from (\n{sql}\n) as problems", rule.flags, tz, 1)
        else:
            scope = self._scope(range, tz)
            query = problem_count(rule, rule_columns(rule, self.columns), rows_in(self.name, scope), at, tz)
            found = self.engine.select(query, self.name, scope, tz)
        return int(found[0][0].as_py())

    def problem_rows(self, rule: Rule, range: Range, at: datetime, tz: tzinfo, limit: int) -> pa.Table:
        if rule.metric is Metric.SQL:
            if not rule.problem_rows_sql:
                raise InvalidInput(f"The rule {rule.name} needs problem_rows_sql to keep its rows.")
            return self.engine.custom(
                self._rendered(rule.problem_rows_sql, rule, at, tz), rule.flags, tz, limit
            )
        scope = self._scope(range, tz)
        query = problem_query(
            rule, rule_columns(rule, self.columns), rows_in(self.name, scope), at, tz, limit
        )
        return self.engine.select(query, self.name, scope, tz)

    def _scope(self, range: Range, tz: tzinfo) -> Scope:
        if range.kind is not RangeKind.DELIVERY:
            scope = scope_of(range.conditions, self.columns, tz)
            check_date_formats(self.engine, self.name, scope, tz)
            return scope
        if self.is_pending:
            return Scope(new_rows_only=True)
        has_keys = any(column.name == FILE_KEY for column in self.columns)
        file_key = has_keys and (range.file_key or self.newest_delivery())
        if not file_key:
            raise InvalidInput(
                f"No delivery is known to have been published into {self.name}. "
                "Use the whole table or a partition expression as the range."
            )
        return scope_of([RangeCondition(FILE_KEY, file_key)], self.columns, tz)

    def _measured(
        self, rules: Sequence[Rule], range: Range, parts: _Parts, tz: tzinfo
    ) -> dict[str | None, list[Measurement]]:
        scope: Scope | None = None
        done: dict[int, _ByPart] = {}
        formulas: dict[int, Formula] = {}
        shown: dict[int, str] = {}
        at = next(iter(parts.values()))
        for position, rule in enumerate(rules):
            try:
                if rule.metric is Metric.SQL:
                    done[position] = {None: self._custom(rule, at, tz)}
                    continue
                scope = scope or self._scope(range, tz)
                plan = self._planned(rule, scope, parts, tz)
                if isinstance(plan, Formula):
                    shown[position] = self._shown(plan, rows_in(self.name, scope))
            except PermanentError as error:
                plan = dict.fromkeys(parts, Measurement(error=str(error)))
            if isinstance(plan, Formula):
                formulas[position] = plan
            else:
                done[position] = plan
        if formulas and scope:
            scanned = self._scanned(list(formulas.values()), scope, parts, tz)
            for position, found in zip(formulas, scanned, strict=True):
                done[position] = {}
                for part, one in found.items():
                    is_time = rules[position].metric is Metric.FRESHNESS and one.value is not None
                    value = _hours(float(one.value or 0), parts[part], tz) if is_time else one.value
                    done[position][part] = Measurement(value, sql=shown[position], error=one.error)
        return {part: [done[position][part] for position in sorted(done)] for part in parts}

    def _planned(self, rule: Rule, scope: Scope, parts: _Parts, tz: tzinfo) -> Formula | _ByPart:
        """A rule's formula for the shared scan, or its measurements if it cannot be part of that scan."""
        columns = rule_columns(rule, self.columns)
        if rule.metric is Metric.TABLE_SIZE:
            return {None: Measurement(self.engine.size(self.name, scope))}
        if rule.metric is Metric.GROUP_COUNT:
            return self._groups(columns[0], scope, parts, tz)
        if rule.metric is Metric.FRESHNESS and not columns:
            changed_at = self.engine.changed_at(self.name)
            return {
                part: Measurement(_hours(changed_at.timestamp(), at, tz) if changed_at else 0)
                for part, at in parts.items()
            }
        if rule.regex is not None and (fault := regex_fault(rule.regex)):
            raise InvalidInput(fault)
        return formula_of(rule, columns, next(iter(parts.values())), tz)

    def _scanned(self, formulas: Sequence[Formula], scope: Scope, parts: _Parts, tz: tzinfo) -> list[_ByPart]:
        shared = list(dict.fromkeys(each for formula in formulas for each in formula.aggregates))
        query = rows_in(self.name, scope).select(
            *(exp.alias_(each, f"m{number}") for number, each in enumerate(shared)), copy=True
        )
        try:
            found = self._selected(query, scope, parts, tz)
        except QueryFailed as error:
            if len(formulas) == 1:
                return [{None: Measurement(error=str(error))}]
            # Halving finds the broken rule in a few scans.
            halves = formulas[: len(formulas) // 2], formulas[len(formulas) // 2 :]
            return [one for half in halves for one in self._scanned(half, scope, parts, tz)]
        measured = []
        for formula in formulas:
            places = [shared.index(each) for each in formula.aggregates]
            measured.append(
                {part: _computed(formula, map(row.__getitem__, places)) for part, (row,) in found.items()}
            )
        return measured

    def _selected(
        self, query: exp.Select, scope: Scope, parts: _Parts, tz: tzinfo
    ) -> dict[str | None, list[tuple[Any, ...]]]:
        """The rows that an aggregating query gives for each part."""
        if None in parts:
            return {None: _tuples(self.engine.select(query, self.name, scope, tz))}
        key = exp.column(FILE_KEY, quoted=True)
        grouped = query.select(key).group_by(key, copy=False)
        if limit := grouped.args.get("limit"):
            within = fragment(
                "row_number() over (partition by $key) <= $n", key=key, n=limit.pop().expression
            )
            grouped = grouped.qualify(within, copy=False)
        found: dict[str | None, list[tuple[Any, ...]]] = defaultdict(list)
        try:
            for row in _tuples(self.engine.select(grouped, self.name, scope, tz)):
                found[row[-1]].append(row[:-1])
            if without_rows := parts.keys() - found.keys():
                of_nothing = self.engine.select(query.where(exp.false()), self.name, scope, tz)
                found |= dict.fromkeys(without_rows, _tuples(of_nothing))
        except PermanentError:
            raise _FailedTogether from None
        return {part: found[part] for part in parts}

    def _shown(self, formula: Formula, rows: exp.Select) -> str:
        return self.engine.written(rows.select(*(each.copy() for each in formula.aggregates)), self.name)

    def _groups(self, column: Column, scope: Scope, parts: _Parts, tz: tzinfo) -> _ByPart:
        most, value = self.limits.max_groups, as_text(column)
        counts = rows_in(self.name, scope).select(value.as_("value"), fragment("count(*)").as_("row_count"))
        query = counts.group_by(value).limit(most + 1)
        found, sql = self._selected(query, scope, parts, tz), self.engine.written(query, self.name)
        too_many = Measurement(
            sql=sql,
            error=f"The column {column.name} has more than {most:,} values, too many to judge each. "
            "Group by another column, or raise quality.max_groups.",
        )
        return {
            part: too_many
            if len(groups) > most
            else Measurement(groups=dict(sorted(groups, key=_largest_first)), sql=sql)
            for part, groups in found.items()
        }

    def _custom(self, rule: Rule, at: datetime, tz: tzinfo) -> Measurement:
        from dls_core.quality.measuring.custom_sql import single_number

        if not rule.sql:
            raise InvalidInput("A SQL rule needs its sql.")
        measurement = Measurement(sql=self._rendered(rule.sql, rule, at, tz))
        which = ""
        try:
            measurement = replace(
                measurement, value=single_number(self.engine, measurement.sql, rule.flags, tz)
            )
            if rule.expected_sql:
                which = "In expected_sql: "
                expected = single_number(
                    self.engine, self._rendered(rule.expected_sql, rule, at, tz), rule.flags, tz
                )
                if expected is None:
                    raise InvalidInput("The SQL gave null instead of a number.")
                measurement = replace(measurement, expected=expected)
        except PermanentError as error:
            return Measurement(sql=measurement.sql, error=f"{which}{error}")
        return measurement

    def _rendered(self, sql: str, rule: Rule, at: datetime, tz: tzinfo) -> str:
        # Imported here, since built-in rules need no Jinja.
        from dls_core.quality.queries.sql_templates import render_sql

        return render_sql(sql, rule.params, at, tz, self.engine.relation(self.name), self.engine.dialect)


def _computed(formula: Formula, results: Iterable[Any]) -> Measurement:
    try:
        return Measurement(formula.value(*results))
    except InvalidInput as error:
        return Measurement(error=str(error))


def _hours(since: float, at: datetime, tz: tzinfo) -> float:
    return (in_zone(at, tz).timestamp() - since) / 3600


def _largest_first(group: tuple[Any, ...]) -> tuple[int, str, bool]:
    name, rows = group
    return -rows, name or "", name is not None


def _tuples(rows: pa.Table) -> list[tuple[Any, ...]]:
    return list(zip(*(column.to_pylist() for column in rows.columns), strict=True))
