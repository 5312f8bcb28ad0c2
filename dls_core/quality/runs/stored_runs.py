"""A run as rows of `quality_results`, and back."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from itertools import groupby

from dls_core.lake.sql import literal
from dls_core.lake.tables.rows import QualityResult
from dls_core.quality.measuring.measurement import Measurement, Number
from dls_core.quality.monitors.monitor import Monitor
from dls_core.quality.rules.rule import Metric, Rule
from dls_core.quality.runs.run import Bounds, RuleResult, Run, RunKind, Verdict

# Thousands of runs share one version of a monitor or rule.
_monitor_from = lru_cache(maxsize=256)(Monitor.model_validate_json)
_rule_from = lru_cache(maxsize=1024)(Rule.model_validate_json)


def rows_of(run: Run) -> list[QualityResult]:
    head = QualityResult(
        run_id=run.run_id,
        monitor=run.monitor.name,
        connection=run.monitor.connection,
        table_name=run.monitor.table,
        kind=run.kind,
        sample_at=run.at,
        ran_at=run.ran_at,
        resolved_range=run.range,
        blocked=run.blocked,
        held_back=run.held_back,
        file_key=run.file_key,
        file_name=run.file_name,
        monitor_body=run.monitor.model_dump_json(),
    )
    return [_row(head, run, position, result) for position, result in enumerate(run.results)] or [head]


def runs_from(rows: Iterable[QualityResult]) -> list[Run]:
    """Builds runs from their stored rows, newest first."""
    in_order = sorted(rows, key=lambda row: (row.ran_at, row.run_id, -row.position), reverse=True)
    return [_run(list(of_one)) for _, of_one in groupby(in_order, lambda row: row.run_id)]


def series_of(monitor: Monitor, rule: Rule) -> str:
    """The id of a rule's series of samples. It changes with what is measured, not with how it is judged."""
    measured = [
        [monitor.name, monitor.connection, monitor.table],
        None if rule.metric is Metric.SQL else monitor.range_in_force,
        [rule.metric, sorted(column.casefold() for column in rule.columns)],
        [sorted(map(str, rule.values or ())), rule.regex, [*map(str, rule.between or ())], rule.format],
        [
            (rule.sql or "").split(),
            sorted((name, str(value)) for name, value in rule.params.items()),
            rule.flags,
        ],
    ]
    return hashlib.sha256(json.dumps(measured).encode()).hexdigest()[:24]


def number_from(text: str | None) -> Number | None:
    if text is None:
        return None
    return int(text) if text.lstrip("-").isdigit() else Decimal(text)


def groups_from(text: str | None) -> dict[str | None, int] | None:
    return None if text is None else {name: rows for name, rows, _ in json.loads(text) if rows}


def instant(at: datetime) -> str:
    """A timestamp as a SQL literal for a predicate."""
    return f"cast({literal(at.isoformat())} as timestamp with time zone)"


def _row(head: QualityResult, run: Run, position: int, result: RuleResult) -> QualityResult:
    measured, groups = result.measurement, None
    if measured.groups is not None:
        counts = dict.fromkeys(result.failing_groups, 0) | dict(measured.groups)
        groups = json.dumps([[name, rows, result.failing_groups.get(name)] for name, rows in counts.items()])
    return replace(
        head,
        position=position,
        rule=result.rule.name,
        rule_body=result.rule.model_dump_json(exclude_defaults=True),
        series=series_of(run.monitor, result.rule),
        verdict=result.verdict,
        message=result.message,
        value=None if measured.value is None else str(measured.value),
        expected=None if measured.expected is None else str(measured.expected),
        group_counts=groups,
        sql=measured.sql,
        error=measured.error,
        orange_low=result.orange_outside.low,
        orange_high=result.orange_outside.high,
        red_low=result.red_outside.low,
        red_high=result.red_outside.high,
        kept_rows=result.kept_rows,
    )


def _run(rows: Sequence[QualityResult]) -> Run:
    head = rows[0]
    return Run(
        run_id=head.run_id,
        monitor=_monitor_from(head.monitor_body),
        kind=RunKind(head.kind),
        at=head.sample_at,
        range=head.resolved_range,
        results=tuple({row.position: _result(row) for row in rows if row.rule_body}.values()),
        blocked=head.blocked,
        ran_at=head.ran_at,
        file_key=head.file_key,
        file_name=head.file_name,
        held_back=head.held_back,
    )


def _result(row: QualityResult) -> RuleResult:
    value, expected = number_from(row.value), number_from(row.expected)
    return RuleResult(
        rule=_rule_from(row.rule_body or ""),
        measurement=Measurement(value, groups_from(row.group_counts), expected, row.sql or "", row.error),
        verdict=Verdict(row.verdict or ""),
        message=row.message or "",
        orange_outside=Bounds(row.orange_low, row.orange_high),
        red_outside=Bounds(row.red_low, row.red_high),
        kept_rows=row.kept_rows,
        failing_groups={name: Verdict(bad) for name, _, bad in json.loads(row.group_counts or "[]") if bad},
    )
