"""From a rule's measurement and its past to a verdict."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

from dls_core.quality.baselines.selection import Missing, Past, Sample
from dls_core.quality.measuring.measurement import Measurement
from dls_core.quality.rules.comparison_checks import comparison_errors
from dls_core.quality.rules.rule import Baseline, Metric, Rule
from dls_core.quality.rules.thresholds import exact, shown
from dls_core.quality.runs.comparisons import Judgement, against_baseline, against_condition, against_expected
from dls_core.quality.runs.run import Bounds, RuleResult, Verdict, worst

_Behind = Mapping[Baseline, Mapping[int, Sample] | Missing]


def judge(rule: Rule, measurement: Measurement, past: Past) -> RuleResult:
    if field_errors := comparison_errors(rule):
        problems = "; ".join(f"{key}: {problem}" for key, problem in field_errors)
        return RuleResult(rule, measurement, Verdict.ERROR, f"The rule cannot be judged. {problems}.")
    behind = {baseline: past.behind(baseline) for baseline in rule.baseline}
    if error := measurement.error or _why_no_number(rule, measurement):
        return RuleResult(rule, measurement, Verdict.ERROR, error)
    if measurement.groups is not None:
        result = _judge_groups(rule, measurement, measurement.groups, behind)
    else:
        value = exact(measurement.value or 0)
        judged = _judge_number(rule, measurement, value, behind, None)
        figure = "" if rule.gives_a_value else f" is {shown(value, 12 if rule.metric is Metric.SQL else 4)}"
        result = _result(rule, measurement, judged, f"{_subject(rule)}{figure}: {judged.reason}.")
    if rule.message and result.verdict in (Verdict.ORANGE, Verdict.RED):
        return replace(result, message=f"{result.message} {rule.message}")
    return result


def _why_no_number(rule: Rule, measurement: Measurement) -> str | None:
    numbers = {_subject(rule): measurement.value} if measurement.groups is None else {}
    if rule.expected_sql:
        numbers["The expected value"] = measurement.expected
    for name, number in numbers.items():
        if number is None:
            return f"{name} is null, so there is nothing to compare. Check that the range holds values."
        if not math.isfinite(number):
            return f"{name} is not a finite number. Check the column for NaN and infinity."
    return None


def _judge_groups(
    rule: Rule, measurement: Measurement, groups: Mapping[str | None, int], behind: _Behind
) -> RuleResult:
    """Judges the row count of each group. A group that is absent, now or earlier, counts as 0."""
    earlier = [one for found in behind.values() if not isinstance(found, Missing) for one in found.values()]
    counts = {name: 0 for sample in earlier for name in sample.groups or ()} | dict(groups)
    judged = {
        name: _judge_number(rule, measurement, Fraction(rows), behind, name) for name, rows in counts.items()
    }
    if not judged:
        return RuleResult(rule, measurement, Verdict.PASS, "The range has no rows, and so no groups.")
    verdict = worst(one.verdict for one in judged.values())
    example = next(name for name, one in judged.items() if one.verdict is verdict)
    failing = {
        name: one.verdict for name, one in judged.items() if one.verdict in (Verdict.ORANGE, Verdict.RED)
    }
    message = f"{_subject(rule)}: {len(failing):,} of {len(judged):,} groups fail."
    if verdict is Verdict.NO_BASELINE:
        message = f"{_subject(rule)}: {judged[example].reason}."
    elif failing:
        message += f" The row count of one is {counts[example]:,}: {judged[example].reason}."
    return replace(_result(rule, measurement, judged[example], message), failing_groups=failing)


def _judge_number(
    rule: Rule, measurement: Measurement, value: Fraction, behind: _Behind, group: str | None
) -> Judgement:
    expected = measurement.expected if rule.expected_sql else rule.expected_value
    if expected is not None:
        return against_expected(rule, value, exact(expected))
    if not behind:
        return against_condition(rule, value)
    judged = [
        Judgement(Verdict.NO_BASELINE, f"no baseline yet, because {baseline} needs {found.what}")
        if isinstance(found, Missing)
        else against_baseline(rule, baseline, value, {ago: _number(one, group) for ago, one in found.items()})
        for baseline, found in behind.items()
    ]
    verdict = worst(one.verdict for one in judged)
    return Judgement(
        verdict,
        "; ".join(one.reason for one in judged if one.verdict is verdict),
        _narrowest([one.orange_outside for one in judged]),
        _narrowest([one.red_outside for one in judged]),
    )


def _number(sample: Sample, group: str | None) -> Fraction:
    return Fraction(sample.value or 0) if sample.groups is None else Fraction(sample.groups.get(group, 0))


def _narrowest(bounds: Sequence[Bounds]) -> Bounds:
    return Bounds(
        max((one.low for one in bounds if one.low is not None), default=None),
        min((one.high for one in bounds if one.high is not None), default=None),
    )


def _result(rule: Rule, measurement: Measurement, judged: Judgement, message: str) -> RuleResult:
    return RuleResult(rule, measurement, judged.verdict, message, judged.orange_outside, judged.red_outside)


def _subject(rule: Rule) -> str:
    words = {
        Metric.SQL: "query's result",
        Metric.MIN: "minimum",
        Metric.MAX: "maximum",
        Metric.AVG: "average",
    }
    name = words.get(rule.metric, rule.metric.replace("_", " "))
    return f"The {name} of {', '.join(rule.columns)}" if rule.columns else f"The {name}"
