"""Rules, monitors and verdicts in plain words."""

from dls_core.quality.monitors.monitor import DELIVERY, MANUAL, PUBLISH, WHOLE_TABLE, Breach, Monitor
from dls_core.quality.rules.rule import Baseline, Direction, Metric, Rule, Strength
from dls_core.quality.runs.run import RuleResult, RunKind, Verdict
from dls_core.ui.states import Tone

METRICS = {
    Metric.ROW_COUNT: "Rows",
    Metric.TABLE_SIZE: "Size in bytes",
    Metric.FRESHNESS: "Age in hours",
    Metric.NULL_COUNT: "Nulls",
    Metric.NULL_PERCENT: "Percent of nulls",
    Metric.DISTINCT_COUNT: "Distinct values",
    Metric.DISTINCT_PERCENT: "Percent distinct",
    Metric.DUPLICATE_COUNT: "Duplicate rows",
    Metric.DUPLICATE_PERCENT: "Percent of duplicates",
    Metric.MIN: "Smallest value",
    Metric.MAX: "Largest value",
    Metric.AVG: "Average",
    Metric.SUM: "Total",
    Metric.INVALID_COUNT: "Invalid rows",
    Metric.INVALID_PERCENT: "Percent invalid",
    Metric.INVALID_DISTINCT_COUNT: "Distinct invalid values",
    Metric.GROUP_COUNT: "Rows per value",
    Metric.SQL: "Result of the query",
}
BASELINES = {
    Baseline.PREVIOUS: "the last run",
    Baseline.DAY_1: "yesterday",
    Baseline.DAY_7: "7 days ago",
    Baseline.DAY_30: "30 days ago",
    Baseline.AVG_7D: "the 7-day average",
    Baseline.AVG_30D: "the 30-day average",
    Baseline.MONTH_FIRST: "the first of the month",
}
SPREADS = {Baseline.STDDEV_7D: "the last 7 days", Baseline.STDDEV_30D: "the last 30 days"}
DIRECTIONS = {Direction.ABSOLUTE: "Change", Direction.RISE: "Rise", Direction.FALL: "Fall"}
FINDINGS = {finding: finding.replace("_", " ").capitalize() for finding in Breach}
KINDS = {
    RunKind.PUBLISH: "Delivery",
    RunKind.SCHEDULE: "Schedule",
    RunKind.MANUAL: "Run by hand",
    RunKind.TEST: "Test run",
    RunKind.BACKFILL: "Backfill",
    RunKind.ASSERTION: "Assertion",
}
# Each verdict's word, tone and emoji (grids show no icons). None is a rule or table that never ran.
VERDICTS = {
    Verdict.RED: ("Red", Tone.BAD, "🔴"),
    Verdict.ERROR: ("Error", Tone.BAD, "❗"),
    Verdict.ORANGE: ("Orange", Tone.WARNING, "🟠"),
    Verdict.NO_BASELINE: ("No baseline", Tone.NEUTRAL, "⏳"),
    Verdict.PASS: ("Pass", Tone.GOOD, "✅"),
    None: ("Not checked", Tone.NEUTRAL, "❔"),
}


def badge(verdict: Verdict | None) -> str:
    """Returns a verdict's coloured badge as Markdown."""
    word, tone, _ = VERDICTS[verdict]
    return f":{tone.color}-badge[{tone.icon} {word}]"


def strength_badge(rule: Rule) -> str:
    return (
        ":violet-badge[:material/shield: Strong]" if rule.strength is Strength.STRONG else ":gray-badge[Weak]"
    )


def verdict_cell(verdict: Verdict | None) -> str:
    word, _, sign = VERDICTS[verdict]
    return f"{sign} {word}"


def result_in_words(result: RuleResult) -> str:
    """Returns a result's message, followed by the measured data value if the visitor may see it."""
    value = result.measurement.value
    is_told = result.rule.gives_a_value and value is not None and result.verdict is not Verdict.ERROR
    return f"{result.message} The result is {value}." if is_told else result.message


def rule_in_words(rule: Rule, with_values: bool) -> str:
    """Describes a rule. Valid values and thresholds can reveal data, so they need `with_values`."""
    measured = METRICS[rule.metric] + (f" in {', '.join(rule.columns)}" if rule.columns else "")
    return f"{measured}{_validity(rule)}: {_comparison(rule)}" if with_values else measured


def monitor_in_words(monitor: Monitor) -> str:
    when = {PUBLISH: "before each delivery is published", MANUAL: "when someone runs it"}
    ranges = {DELIVERY: "the delivery's rows", WHOLE_TABLE: "the whole table"}
    chosen = monitor.range_in_force
    trigger = when.get(monitor.trigger, f"on the schedule {monitor.trigger}")
    return f"Checks {ranges.get(chosen, chosen)} {trigger}."


def _validity(rule: Rule) -> str:
    if rule.values is not None:
        more = ", …" if len(rule.values) > 6 else ""
        return f" (valid: {', '.join(map(str, rule.values[:6]))}{more})"
    if rule.between:
        ends = zip(("from", "up to"), rule.between, strict=True)
        return f" (valid: {' '.join(f'{word} {end}' for word, end in ends if end is not None)})"
    return f" (valid: {valid})" if (valid := rule.regex or rule.format) else ""


def _comparison(rule: Rule) -> str:
    if rule.expected_sql or rule.expected_value is not None:
        expected = "another query's result" if rule.expected_sql else rule.expected_value
        return f"within {rule.tolerance_percent:g}% of {expected}"
    if Baseline.DYNAMIC in rule.baseline:
        return "inside the band learned from earlier samples"
    against = ", ".join((BASELINES | SPREADS)[baseline] for baseline in rule.baseline)
    if rule.expect:
        expected = f"expect {rule.expect}" + (f", red if {rule.red}" if rule.red else "")
        return f"difference from {against}, {expected}" if against else expected
    limits = ", ".join(
        f"{color} above {limit}" for color, limit in (("orange", rule.orange), ("red", rule.red)) if limit
    )
    if SPREADS.keys() & set(rule.baseline):
        return f"standard deviations from the mean of {against}, {limits}"
    return f"{DIRECTIONS[rule.direction].lower()} from {against}, {limits}"
