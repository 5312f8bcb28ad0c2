"""The part of a rule's form that says how its sample is judged."""

import re
from collections.abc import Callable
from enum import StrEnum
from typing import Any

import streamlit as st

from dls_core.quality.rules.rule import Baseline, Metric, Rule
from dls_core.ui.quality.quality_words import BASELINES, DIRECTIONS, SPREADS

_OPERATORS = ("=", "!=", ">", ">=", "<", "<=")
_UNSET = ("expect", "baseline", "direction", "orange", "red")
_UNSET_TOO = ("expected_value", "expected_sql", "tolerance_percent")


class _Comparison(StrEnum):
    FIXED = "Fixed limit"
    FLUCTUATION = "Change in %"
    DIFFERENCE = "Difference"
    VARIANCE = "Spread"
    DYNAMIC = "Learned band"
    EXPECTED = "Expected result"


def draw_comparison(rule: Rule, key: str) -> dict[str, Any]:
    """Draws the comparison's inputs and returns all its rule fields, with unused ones at their defaults."""
    own = _comparison_of(rule)
    offered = [one for one in _Comparison if one is not _Comparison.EXPECTED or rule.metric is Metric.SQL]
    chosen = st.segmented_control(
        "Judged by", [*dict.fromkeys([*offered, own])], default=own, required=True, key=f"{key}_comparison"
    )
    unset = {name: Rule.model_fields[name].default for name in (*_UNSET, *_UNSET_TOO)}
    start = rule if chosen is own else rule.model_copy(update=unset | _STARTS.get(chosen, {}))
    return unset | _FIELDS[chosen](start, f"{key}_{chosen.name}")


def _comparison_of(rule: Rule) -> _Comparison:
    if rule.expected_sql or rule.expected_value is not None:
        return _Comparison.EXPECTED
    if not rule.baseline:
        return _Comparison.FIXED
    if Baseline.DYNAMIC in rule.baseline:
        return _Comparison.DYNAMIC
    if rule.baseline[0] in SPREADS:
        return _Comparison.VARIANCE
    return _Comparison.DIFFERENCE if rule.expect else _Comparison.FLUCTUATION


def _fixed(rule: Rule, key: str) -> dict[str, Any]:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        expect = _condition("Passes if", "Limit", rule.expect or "= 0", f"{key}_expect")
        red = _condition("Red only if", "Red limit", rule.red or "> ", f"{key}_red")
    st.caption("A sample that does not pass is red. With a red limit, what lies between the two is orange.")
    return {"expect": expect, "red": red}


def _condition(label: str, limit_label: str, condition: str, key: str) -> str | None:
    sign, number = re.findall(r"\s*([!<>=]*)\s*(.*)", condition)[0]
    signs = [*dict.fromkeys([*_OPERATORS, sign or "="])]
    operator = st.selectbox(label, signs, signs.index(sign or "="), key=f"{key}_operator", width=110)
    limit = st.text_input(limit_label, number, key=key).strip()
    return f"{operator} {limit}" if limit else None


def _fluctuation(rule: Rule, key: str) -> dict[str, Any]:
    baselines = _baselines(rule, key)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        direction = st.selectbox(
            "Direction",
            list(DIRECTIONS),
            list(DIRECTIONS).index(rule.direction),
            format_func=DIRECTIONS.__getitem__,
            key=f"{key}_direction",
        )
        return {"baseline": baselines, "direction": direction, **_limits(rule, key, "%")}


def _difference(rule: Rule, key: str) -> dict[str, Any]:
    baselines = _baselines(rule, key)
    st.caption("The limits apply to the sample minus the baseline.")
    return {"baseline": baselines, **_fixed(rule, key)}


def _baselines(rule: Rule, key: str) -> list[Baseline]:
    return st.multiselect(
        "Compared with",
        list(BASELINES),
        rule.baseline,
        format_func=lambda baseline: BASELINES[baseline].capitalize(),
        help="With several, the worst counts.",
        key=f"{key}_baseline",
    )


def _variance(rule: Rule, key: str) -> dict[str, Any]:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        spread = st.selectbox(
            "Over",
            list(SPREADS),
            list(SPREADS).index(rule.baseline[0]),
            format_func=lambda baseline: SPREADS[baseline].capitalize(),
            key=f"{key}_spread",
        )
        limits = _limits(rule, key, "")
    st.caption("The limits are standard deviations from the mean.")
    baselines = rule.baseline if spread is rule.baseline[0] else [spread]
    return {"baseline": baselines, "direction": rule.direction, **limits}


def _limits(rule: Rule, key: str, unit: str) -> dict[str, str | None]:
    typed = {
        color: st.text_input(
            f"{color.capitalize()} above{f' ({unit})' if unit else ''}",
            (limit or "").removesuffix(unit),
            key=f"{key}_{color}",
        ).strip()
        for color, limit in (("orange", rule.orange), ("red", rule.red))
    }
    return {color: text.removesuffix(unit) + unit if text else None for color, text in typed.items()}


def _dynamic(rule: Rule, _key: str) -> dict[str, Any]:
    st.caption(
        "The band is learned from at least 21 days of earlier samples, and knows the trend and the weekday. "
        "A sample outside it is red."
    )
    return {"baseline": [Baseline.DYNAMIC], "direction": rule.direction}


def _expected(rule: Rule, key: str) -> dict[str, Any]:
    with st.container(horizontal=True):
        known = "" if rule.expected_value is None else str(rule.expected_value)
        value = st.text_input("Expected value", known, key=f"{key}_value")
        tolerance = st.text_input("Tolerance (%)", str(rule.tolerance_percent), key=f"{key}_tolerance")
    query = st.text_area("Or a query that gives it", rule.expected_sql or "", key=f"{key}_sql")
    return {
        "expected_value": value.strip() or None,
        "expected_sql": query.strip() or None,
        "tolerance_percent": tolerance.strip().removesuffix("%") or 0,
    }


_FIELDS: dict[_Comparison, Callable[[Rule, str], dict[str, Any]]] = {
    _Comparison.FIXED: _fixed,
    _Comparison.FLUCTUATION: _fluctuation,
    _Comparison.DIFFERENCE: _difference,
    _Comparison.VARIANCE: _variance,
    _Comparison.DYNAMIC: _dynamic,
    _Comparison.EXPECTED: _expected,
}
_STARTS: dict[_Comparison, dict[str, Any]] = {
    _Comparison.FLUCTUATION: {"baseline": (Baseline.DAY_1,), "orange": "10%", "red": "50%"},
    _Comparison.DIFFERENCE: {"baseline": (Baseline.DAY_1,), "expect": ">= 0"},
    _Comparison.VARIANCE: {"baseline": (Baseline.STDDEV_30D,), "orange": "2", "red": "3"},
}
