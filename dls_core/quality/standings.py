"""What people are told about a monitor's runs."""

from collections.abc import Sequence
from urllib.parse import urlencode

from dls_core.alerts.problems import Severity, Standing, Topic
from dls_core.quality.runs import RuleResult, Run, Verdict

_MOST_LINES = 10


def standing_of(runs: Sequence[Run], creator: str | None) -> Standing:
    """Of one monitor's runs together, so that a good file does not hide the bad one beside it."""
    monitor = runs[-1].monitor
    problems = [(run, one) for run in runs for one in run.results if one.finding in monitor.alert_on]
    problems.sort(key=lambda problem: -list(Verdict).index(problem[1].verdict))
    shown = problems[0][0] if problems else runs[-1]
    place = {"table": monitor.table, "connection": monitor.connection, "run": shown.run_id}
    subject = f"{monitor.name} on {monitor.table}" if monitor.table else monitor.name
    lines = [_line(run, result) for run, result in problems[:_MOST_LINES]]
    if len(problems) > _MOST_LINES:
        lines.append(f"And {len(problems) - _MOST_LINES:,} more.")
    if not problems:
        severity, title = Severity.FINE, f"{subject} has nothing to alert on"
    elif any(result.blocks(monitor) and run.held_back for run, result in problems):
        severity, title = Severity.CRITICAL, f"{subject} blocked a delivery"
    elif any(result.blocks(monitor) or result.verdict is Verdict.RED for _, result in problems):
        severity, title = Severity.CRITICAL, f"{subject} failed"
    else:
        severity, title = Severity.WARNING, f"{subject} needs a look"
    return Standing(
        topic=Topic.QUALITY,
        subject=monitor.name,
        severity=severity,
        title=title,
        detail="\n".join([*lines, f"Range: {shown.range}"]),
        link="quality?" + urlencode({key: value for key, value in place.items() if value}),
        causes=frozenset(cause for _, result in problems for cause in _causes(result)),
        subscribers=monitor.subscribers,
        creator=creator,
    )


def _line(run: Run, result: RuleResult) -> str:
    file = f" in {run.file_name}" if run.file_name else ""
    return f"{result.rule.name} ({result.verdict.replace('_', ' ')}){file}: {result.message}"


def _causes(result: RuleResult) -> list[str]:
    """Red includes orange, so that easing from red to orange is nothing new."""
    verdicts = [Verdict.ORANGE, Verdict.RED] if result.verdict is Verdict.RED else [result.verdict]
    return [f"{result.rule.name}: {verdict}" for verdict in verdicts]
