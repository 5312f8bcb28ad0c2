import random
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from random import Random
from zoneinfo import ZoneInfo

import pytest

from dls_core.quality.baselines.selection import Past, Sample
from dls_core.quality.measuring.measurement import Measurement
from dls_core.quality.rules.comparison_checks import comparison_errors
from dls_core.quality.rules.rule import Baseline, Rule
from dls_core.quality.rules.thresholds import exact
from dls_core.quality.runs.judging import judge
from dls_core.quality.runs.run import Bounds

NOW = datetime(2026, 3, 18, 2, tzinfo=UTC)


def judged(value, earlier=None, at=NOW, tz=UTC, **comparison):
    """`earlier` has the samples by how many days ago."""
    rule = Rule(**{"name": "r", "metric": "row_count"} | comparison)
    assert not comparison_errors(rule)
    grouped = isinstance(value, dict)
    samples = [
        Sample(at - timedelta(days=ago), *((None, one) if grouped else (exact(one),)))
        for ago, one in sorted((earlier or {}).items(), reverse=True)
    ]
    return judge(rule, Measurement(groups=value) if grouped else Measurement(value), Past(samples, at, tz))


def verdicts(values, earlier=None, **comparison):
    return " ".join(judged(value, earlier, **comparison).verdict for value in values)


@pytest.mark.parametrize(
    ("sign", "expected"),
    [
        (">", "red red pass"),
        (">=", "red pass pass"),
        ("=", "red pass red"),
        ("!=", "pass red pass"),
        ("<", "pass red red"),
        ("<=", "pass pass red"),
    ],
)
def test_each_sign_at_its_edge(sign, expected):
    assert verdicts([0.29, 0.3, 0.31], expect=f"{sign} 0.3") == expected
    assert verdicts([10**20 - 1, 10**20, 10**20 + 1], expect=f"{sign}{10**20}") == expected


def test_orange_lies_between_expect_and_red():
    assert verdicts([0, 1, 10, 11], expect="= 0", red="> 10") == "pass orange orange red"
    assert judged(1, expect="= 0", red="> 10").red_outside == Bounds(None, 10)


@pytest.mark.parametrize(
    ("direction", "expected"),
    [
        ("absolute", "pass orange orange red pass orange orange red"),
        ("rise", "pass orange orange red pass pass pass pass"),
        ("fall", "pass pass pass pass pass orange orange red"),
    ],
)
def test_equal_to_a_threshold_is_not_above_it(direction, expected):
    rule = {"baseline": "day_1", "direction": direction, "orange": "10%", "red": 50}
    assert verdicts([110, 111, 150, 151, 90, 89, 50, 49], {1: 100}, **rule) == expected


def test_floats_and_decimals_are_exact_at_the_edge():
    assert verdicts([1.1, Decimal("1.1"), 1.1000001], {1: 1.0}, baseline="day_1", red=10) == "pass pass red"


def test_from_zero_anything_else_is_above_every_threshold():
    assert verdicts([0, 1, -1], {1: 0}, baseline="day_1", orange=5, red=10**9) == "pass red red"
    assert verdicts([1, -1], {1: 0}, baseline="day_1", red=5, direction="fall") == "pass red"


def test_a_rise_from_a_negative_baseline_is_a_rise():
    assert verdicts([-50, -150], {1: -100}, baseline="day_1", red=10, direction="rise") == "red pass"


@pytest.mark.parametrize(
    ("baseline", "expected"),
    [
        ("day_1", 1),
        ("day_7", 7),
        ("day_30", 30),
        ("avg_7d", 4),
        ("avg_30d", 15.5),
        ("month_first", 17),
        ("previous", 0.05),
    ],
)
def test_each_baseline(baseline, expected):
    earlier = {ago: ago for ago in [0.05, *range(1, 41)]}
    assert verdicts([expected, expected + 0.01], earlier, baseline=baseline, expect="= 0") == "pass red"


def test_the_first_of_a_month_looks_to_the_month_before():
    assert (
        judged(5, {28: 5}, at=datetime(2026, 3, 1, tzinfo=UTC), baseline="month_first", red=0).verdict
        == "pass"
    )


def test_an_hourly_sample_is_compared_with_the_same_hour_across_a_clock_change():
    at, earlier = datetime(2026, 3, 29, 10, tzinfo=UTC), {hours / 24: hours for hours in range(1, 48)}
    assert judged(23, earlier, at, ZoneInfo("Europe/Stockholm"), baseline="day_1", red=0).verdict == "pass"


def test_the_worst_of_a_list_counts():
    rule = {"baseline": ["day_1", "day_7"], "orange": 10, "red": 50}
    assert verdicts([100, 80, 111], {1: 80, 7: 100}, **rule) == "orange orange orange"
    assert verdicts([90], {1: 85, 7: 100}, **rule) == "pass"
    assert verdicts([100, 200], {1: 100}, **rule) == "no_baseline red"


def test_variance_at_its_edge():
    rule = {"baseline": "stddev_7d", "orange": 2, "red": 3}
    assert verdicts([120, 121, 130, 131, 69], {1: 90, 4: 100, 7: 110}, **rule) == "pass orange orange red red"
    assert verdicts([5, 6], {1: 5, 7: 5}, **rule) == "pass red"


def test_no_baseline_says_what_is_missing():
    three_days = {1: 5, 2: 5, 3: 5}
    assert judged(5, three_days, baseline="avg_7d", red=1).message.endswith(
        " is 5: no baseline yet, because avg_7d needs 4 more days of history (it has 3 of 7)."
    )
    assert "18 more" in judged(5, three_days, baseline="dynamic").message
    assert "day_7 needs the sample of 2026-03-11." in judged(5, three_days, baseline="day_7", red=1).message
    assert verdicts([5], dict.fromkeys(range(1, 21), 5), baseline="dynamic") == "no_baseline"
    assert verdicts([5, 6], dict.fromkeys(range(1, 22), 5), baseline="dynamic") == "pass red"


def test_a_tolerance_at_its_edge_with_its_message():
    rule = {"expected_value": "100", "tolerance_percent": "10%", "message": "See the feed."}
    assert verdicts([110, 90, 110.01, 89], **rule) == "pass pass red red"
    assert (
        judged(89, **rule).message
        == "The row count is 89: expected 100 within 10% and is 11% off. See the feed."
    )


@pytest.mark.parametrize("value", [None, float("nan"), float("inf")])
def test_what_is_no_number_is_an_error(value):
    assert judged(value, expect="> 0").verdict == "error"


def test_each_group_is_judged_and_none_is_named():
    result = judged(
        {"ann": 10, "cy": 1}, {1: {"ann": 10, "bob": 5}}, metric="group_count", baseline="day_1", red=50
    )
    assert result.failing_groups == {"bob": "red", "cy": "red"}
    assert "2 of 3 groups" in result.message
    assert not any(name in result.message for name in ("ann", "bob", "cy"))


def weeks(days=42):
    noise = random.Random(1)
    usual = {ago: 100 if ago % 7 in (3, 4) else 1000 - 8 * ago for ago in range(1, days + 1)}
    return {ago: round(level * noise.gauss(1, 0.02)) for ago, level in usual.items()}


def test_the_band_knows_the_trend_and_the_weekday():
    assert verdicts([1000, 830, 100], weeks(), baseline="dynamic") == "pass red red"
    before_a_quiet_day = {ago - 3: value for ago, value in weeks().items() if ago > 3}
    assert verdicts([100, 950, 0], before_a_quiet_day, baseline="dynamic") == "pass red red"


@pytest.mark.parametrize("level", [3, 100])
@pytest.mark.parametrize("outages", [(), (5,), (5, 11), (1, 2), (7, 14), (3, 4, 5, 6, 20)])
def test_the_band_catches_an_outage_on_a_steady_feed_after_earlier_ones(level, outages):
    past = dict.fromkeys(range(1, 36), level) | dict.fromkeys(outages, 0)
    assert verdicts([level, 0], past, baseline="dynamic") == "pass red"


@pytest.mark.parametrize("ago", [1, 7, 14, 20])
def test_one_old_outlier_does_not_widen_the_band(ago):
    clean = judged(1000, weeks(21), baseline="dynamic").red_outside
    spoilt = judged(1000, weeks(21) | {ago: 1_000_000}, baseline="dynamic").red_outside
    assert spoilt.high - spoilt.low < 1.25 * (clean.high - clean.low)
    assert spoilt.low < 1000 < spoilt.high


@pytest.mark.parametrize(
    ("comparison", "key"),
    [
        ({}, "expect"),
        ({"expect": "> 1,000"}, "expect"),
        ({"expect": "< 5%"}, "expect"),
        ({"expect": "< 100", "red": "> 50"}, "red"),
        ({"expect": "> 0", "orange": "5"}, "orange"),
        ({"expect": "> 0", "direction": "rise"}, "direction"),
        ({"baseline": "day_1"}, "baseline"),
        ({"baseline": "day_1", "orange": 50, "red": 10}, "orange"),
        ({"baseline": "stddev_7d", "red": "3%"}, "red"),
        ({"baseline": ["stddev_7d", "day_1"], "red": 3}, "baseline"),
        ({"baseline": "dynamic", "red": 3}, "red"),
        ({"expected_value": 0, "expect": "> 0"}, "expect"),
    ],
)
def test_a_comparison_that_makes_no_sense_is_named(comparison, key):
    assert [found for found, _ in comparison_errors(Rule(name="r", metric="row_count", **comparison))] == [
        key
    ]


def test_a_few_rows_on_a_day_that_was_empty_so_far_are_no_alarm():
    noise = random.Random(2)
    earlier = {ago: 0 if ago % 7 in (0, 6) else round(noise.gauss(1000, 30)) for ago in range(1, 22)}
    assert verdicts([0, 2, 500], earlier, baseline="dynamic") == "pass pass red"


@pytest.mark.parametrize("today", [datetime(2026, 4, 10), datetime(2026, 11, 5)])
def test_each_days_sample_is_the_nearest_of_all_that_day_also_when_the_clocks_change(today):
    dice, tz = Random(1), ZoneInfo("Europe/Stockholm")
    for _ in range(40):
        now = today + timedelta(minutes=20 * dice.randrange(12))
        at = now.replace(tzinfo=tz).astimezone(UTC)
        steps = sorted(dice.choices(range(30 * 72), k=dice.choice([60, 2000])), reverse=True)
        samples = [Sample(at - timedelta(minutes=20 * step), exact(n)) for n, step in enumerate(steps)]
        by_day = defaultdict(list)
        for sample in reversed(samples):
            then = sample.at.astimezone(tz).replace(tzinfo=None)
            ago = (now.date() - then.date()).days
            by_day[ago].append((abs(now - timedelta(ago) - then), sample))
        nearest = {ago: min(found, key=lambda one: one[0])[1] for ago, found in by_day.items() if ago}
        assert Past(samples, at, tz).behind(Baseline.DYNAMIC) == nearest
