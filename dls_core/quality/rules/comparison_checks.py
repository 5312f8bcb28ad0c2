"""Validates a rule's comparison: its expectation, baselines and thresholds."""

from collections.abc import Callable, Iterator

from dls_core.errors import InvalidInput
from dls_core.quality.baselines.selection import DEVIATIONS
from dls_core.quality.rules.rule import Baseline, Direction, Rule
from dls_core.quality.rules.thresholds import parse_condition, parse_threshold

# A key of the rule, and its problem.
_Found = Iterator[tuple[str, str]]


def comparison_errors(rule: Rule) -> list[tuple[str, str]]:
    """The errors in a rule's comparison, by key. An ignored key is one, since its author relies on it."""
    is_assertion = rule.expected_value is not None or bool(rule.expected_sql)
    found = list(_of_assertion(rule) if is_assertion else _of_comparison(rule))
    if rule.tolerance_percent and not is_assertion:
        found.append(("tolerance_percent", "this needs expected_value or expected_sql"))
    if rule.direction is not Direction.ABSOLUTE and (rule.expect or not rule.baseline):
        found.append(("direction", "this needs a baseline, and does not go with expect"))
    return found


def _of_assertion(rule: Rule) -> _Found:
    if rule.expected_value is not None and rule.expected_sql:
        yield "expected_sql", "give expected_value or expected_sql, not both"
    yield from _unused(rule, ["expect", "baseline", "orange", "red"], "an expected value")


def _of_comparison(rule: Rule) -> _Found:
    in_deviations = {baseline in DEVIATIONS for baseline in rule.baseline}
    if Baseline.DYNAMIC in rule.baseline:
        if len(rule.baseline) > 1:
            yield "baseline", "dynamic stands alone; put the other baselines in a rule of their own"
        yield from _unused(rule, ["expect", "orange", "red"], "dynamic, which learns its own band")
    elif len(in_deviations) > 1:
        yield "baseline", "thresholds in standard deviations and in percent need a rule each"
    elif True in in_deviations and rule.expect:
        yield "expect", "give orange or red instead, as a number of standard deviations"
    elif rule.expect:
        yield from _of_conditions(rule)
    elif rule.baseline:
        yield from _of_thresholds(rule, True in in_deviations)
    else:
        yield "expect", 'say what is expected, such as "> 0", or give a baseline or an expected_value'


def _of_conditions(rule: Rule) -> _Found:
    if rule.orange:
        yield "orange", "beside expect, give only red: what lies between the two is orange"
    if unreadable := list(_unreadable(rule, ["expect", "red"], parse_condition)):
        yield from unreadable
    elif rule.expect and rule.red and parse_condition(rule.expect).overlaps(parse_condition(rule.red)):
        yield "red", 'a value can meet both this and expect; say when it is red, such as "> 10" beside "= 0"'
    if not rule.metric.endswith("_percent"):
        for key in ("expect", "red"):
            if "%" in (getattr(rule, key) or ""):
                yield (
                    key,
                    f"{rule.metric} is no percentage; for a change in percent, use orange or red",
                )


def _of_thresholds(rule: Rule, in_deviations: bool) -> _Found:
    if not rule.orange and not rule.red:
        yield "baseline", "say how far from it is too far, with orange, red or expect"
    elif unreadable := list(_unreadable(rule, ["orange", "red"], parse_threshold)):
        yield from unreadable
    elif rule.orange and rule.red and parse_threshold(rule.orange) > parse_threshold(rule.red):
        yield "orange", "this cannot be above red"
    for key in ("orange", "red"):
        if in_deviations and "%" in (getattr(rule, key) or ""):
            yield key, "write a number of standard deviations, without %"


def _unreadable(rule: Rule, keys: list[str], parse: Callable[[str], object]) -> _Found:
    for key in keys:
        try:
            if text := getattr(rule, key):
                parse(text)
        except InvalidInput as error:
            yield key, str(error)


def _unused(rule: Rule, keys: list[str], beside: str) -> _Found:
    return ((key, f"this does not go with {beside}") for key in keys if getattr(rule, key))
