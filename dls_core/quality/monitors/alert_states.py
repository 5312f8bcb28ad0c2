"""Turns a monitor's runs into an alert state."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from urllib.parse import urlencode

from dls_core.alerts.file_causes import MOST_FILES, file_causes, files_of
from dls_core.alerts.problems import AlertState, Severity, Topic
from dls_core.lake.catalog.sourcefiles import SourceFile
from dls_core.lake.tables.rows import Alert
from dls_core.quality.runs.run import RuleResult, Run, RunKind, Verdict

_MOST_LINES = 10


def alert_state_of(run: Run, publishers: Sequence[SourceFile], creator: str | None) -> AlertState:
    """A monitor's alert state after a run. `publishers` are the source files that publish to its table."""
    monitor = run.monitor
    problems = [one for one in run.results if one.finding in monitor.alert_on]
    problems.sort(key=lambda problem: -list(Verdict).index(problem.verdict))
    place = {"table": monitor.table, "connection": monitor.connection, "run": run.run_id}
    subject = f"{monitor.name} on {monitor.table}" if monitor.table else monitor.name
    lines = [_line(run, result) for result in problems[:_MOST_LINES]]
    if len(problems) > _MOST_LINES:
        lines.append(f"And {len(problems) - _MOST_LINES:,} more.")
    if not problems:
        severity, title = Severity.FINE, f"{subject} has nothing to alert on"
    elif any(result.blocks(monitor) and run.held_back for result in problems):
        severity, title = Severity.CRITICAL, f"{subject} blocked a delivery"
    elif any(result.blocks(monitor) or result.verdict is Verdict.RED for result in problems):
        severity, title = Severity.CRITICAL, f"{subject} failed"
    else:
        severity, title = Severity.WARNING, f"{subject} needs a look"
    system, *other_systems = sorted({one.system for one in publishers}) or [""]
    return AlertState(
        topic=Topic.QUALITY,
        subject=monitor.name,
        severity=severity,
        title=title,
        detail="\n".join([*lines, f"Range: {run.range}"]),
        link="quality?" + urlencode({key: value for key, value in place.items() if value}),
        causes=frozenset(cause for result in problems for cause in _causes(result)),
        subscribers=monitor.subscribers,
        system=system or None,
        creator=creator,
        other_systems=tuple(other_systems),
    )


def with_blocks(alert_state: AlertState, run: Run, told: Alert | None, now: datetime) -> AlertState | None:
    """Keeps the alert open while a file may still be blocked. The worker closes it when none is."""
    alerts = any(one.finding in run.monitor.alert_on for one in run.blocking_results)
    blocked = [run.file_key or ""] if run.held_back and alerts else []
    known, judged = files_of(told), {run.file_key} if run.kind is RunKind.PUBLISH else set()
    if not blocked and known <= judged and len(known) < MOST_FILES:
        return alert_state
    if alert_state.severity is Severity.FINE:
        return None
    earlier = {cause for cause in told.causes if cause not in file_causes(told, (), now)} if told else set()
    causes = alert_state.causes | earlier | file_causes(told, blocked, now)
    return replace(alert_state, severity=Severity.CRITICAL, causes=causes)


def _line(run: Run, result: RuleResult) -> str:
    file = f" in {run.file_name}" if run.file_name else ""
    return f"{result.rule.name} ({result.verdict.replace('_', ' ')}){file}: {result.message}"


def _causes(result: RuleResult) -> list[str]:
    """A result's alert causes. Red includes orange, so that easing from red to orange adds no cause."""
    verdicts = [Verdict.ORANGE, Verdict.RED] if result.verdict is Verdict.RED else [result.verdict]
    return [f"{result.rule.name}: {verdict}" for verdict in verdicts]
