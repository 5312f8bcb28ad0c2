"""Comparing one number with a rule's expectation, or with one baseline."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

from dls_core.quality.baselines.band import learn_band
from dls_core.quality.baselines.selection import DEVIATIONS
from dls_core.quality.rules.rule import Baseline, Direction, Metric, Rule
from dls_core.quality.rules.thresholds import Expectation, exact, parse_condition, parse_threshold, shown
from dls_core.quality.runs.run import Bounds, Verdict

_OPEN = Bounds()
_CALLED = {
    Baseline.DAY_1: "the day before",
    Baseline.DAY_7: "7 days before",
    Baseline.DAY_30: "30 days before",
    Baseline.AVG_7D: "the 7-day average",
    Baseline.AVG_30D: "the 30-day average",
    Baseline.MONTH_FIRST: "the first of the month",
    Baseline.PREVIOUS: "the previous sample",
    Baseline.STDDEV_7D: "the 7-day average",
    Baseline.STDDEV_30D: "the 30-day average",
}


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    # Follows the sample in a sentence.
    reason: str
    orange_outside: Bounds = _OPEN
    red_outside: Bounds = _OPEN


def against_condition(rule: Rule, value: Fraction, origin: Fraction = Fraction(0)) -> Judgement:
    expect, red = parse_condition(rule.expect or ""), parse_condition(rule.red) if rule.red else None
    if expect.holds(value - origin):
        verdict = Verdict.PASS
    else:
        verdict = Verdict.ORANGE if red and not red.holds(value - origin) else Verdict.RED
    if red is None:
        return Judgement(verdict, f"expected {expect}", red_outside=_where(expect, origin))
    opposite = {">": "<=", ">=": "<", "<": ">=", "<=": ">", "=": "!=", "!=": "="}[red.sign]
    not_red = _where(Expectation(opposite, red.limit), origin)
    return Judgement(verdict, f"expected {expect}, red when {red}", _where(expect, origin), not_red)


def against_expected(rule: Rule, value: Fraction, expected: Fraction) -> Judgement:
    tolerance = exact(rule.tolerance_percent)
    reach = abs(expected) * tolerance / 100
    verdict = Verdict.PASS if abs(value - expected) <= reach else Verdict.RED
    # An assertion's expected value is often read from a table too.
    is_hidden = _is_a_value(rule) and rule.metric is Metric.SQL
    reason = "expected " + ("another value" if is_hidden else shown(expected, 12))
    if tolerance:
        reason += f" within {shown(tolerance)}%"
    # With the expected number beside it, the distance would give the value away.
    if expected and value != expected and not _is_a_value(rule):
        reason += f" and is {shown(abs((value - expected) / expected) * 100, 2)}% off"
    return Judgement(verdict, reason, red_outside=Bounds(float(expected - reach), float(expected + reach)))


def against_baseline(
    rule: Rule, baseline: Baseline, value: Fraction, past: Mapping[int, Fraction]
) -> Judgement:
    if baseline is Baseline.DYNAMIC:
        return _against_band(rule, value, past)
    mean = statistics.mean(past.values())
    change, called = value - mean, _CALLED[baseline] + ("" if _is_a_value(rule) else f" ({shown(mean)})")
    side = "above" if change > 0 else "below"
    if rule.expect:
        judged = against_condition(rule, value, mean)
        difference = "the difference" if _is_a_value(rule) else f"a difference of {shown(change)}"
        reason = f"{difference} from {called}; {judged.reason}"
        return Judgement(judged.verdict, reason, judged.orange_outside, judged.red_outside)
    # Squares keep the comparison exact, since a standard deviation is a root.
    if baseline in DEVIATIONS:
        unit_squared, unit_name = statistics.variance(past.values()), " standard deviations"
        unit = Fraction(statistics.stdev(past.values()))
    else:
        unit_squared, unit_name, unit = (mean / 100) ** 2, "%", abs(mean) / 100
    if not change:
        reason = f"the same as {called}"
    elif not unit:
        reason = f"{side} {called}, from which any change is above every threshold"
    else:
        reason = f"{shown(abs(change) / unit, 2)}{unit_name} {side} {called}"
    verdict, limit, bounds = Verdict.PASS, "", {}
    for colour, text in ((Verdict.ORANGE, rule.orange), (Verdict.RED, rule.red)):
        threshold = parse_threshold(text) if text else None
        if threshold is not None:
            bounds[colour] = _watched(rule, float(mean - unit * threshold), float(mean + unit * threshold))
            if _counts(rule, change) and change**2 > threshold**2 * unit_squared:
                verdict, limit = colour, f"; {colour} above {shown(threshold)}{unit_name}"
    return Judgement(
        verdict, reason + limit, bounds.get(Verdict.ORANGE, Bounds()), bounds.get(Verdict.RED, Bounds())
    )


def _against_band(rule: Rule, value: Fraction, past: Mapping[int, Fraction]) -> Judgement:
    band = learn_band({ago: float(one) for ago, one in past.items()})
    bounds = _watched(rule, band.low, band.high)
    outside = not band.low <= float(value) <= band.high
    verdict = Verdict.RED if outside and _counts(rule, value - Fraction(band.expected)) else Verdict.PASS
    reason = f"{'outside' if outside else 'inside'} the learned band"
    if not _is_a_value(rule):
        reason += f" of {shown(band.low, 2)} to {shown(band.high, 2)}"
    return Judgement(verdict, reason, red_outside=bounds)


def _is_a_value(rule: Rule) -> bool:
    return rule.gives_a_value and rule.metric is not Metric.GROUP_COUNT


def _counts(rule: Rule, change: Fraction) -> bool:
    return {Direction.RISE: change > 0, Direction.FALL: change < 0}.get(rule.direction, True)


def _watched(rule: Rule, low: float, high: float) -> Bounds:
    return Bounds(
        None if rule.direction is Direction.RISE else low, None if rule.direction is Direction.FALL else high
    )


def _where(condition: Expectation, origin: Fraction) -> Bounds:
    edge = float(condition.limit + origin)
    return Bounds(
        edge if condition.sign in (">", ">=", "=") else None,
        edge if condition.sign in ("<", "<=", "=") else None,
    )
