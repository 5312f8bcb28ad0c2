from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from dls_core.errors import InvalidInput
from dls_core.lake.sourcefiles import SourceFile
from dls_core.trace.expected import expected_counts
from dls_core.trace.window import Preset, parse_time, parse_window

STOCKHOLM = ZoneInfo("Europe/Stockholm")


@pytest.mark.parametrize(
    ("start", "end", "source", "expected"),
    [
        ("2026-03-29", "2026-03-30", {}, 24),  # 23 hours
        ("2026-10-25", "2026-10-26", {}, 24),  # 25 hours
        ("2026-03-28", "2026-03-31", {"expected_per_day": 1}, 3),
        ("2026-03-29", "2026-03-29T12:00", {}, 11),
        ("2026-03-10T08:00", "2026-03-11T08:00", {"expected_per_day": 1}, 1),
        ("2026-03-10T08:00", "2026-03-10T08:59", {}, 0),
        ("2026-03-09", "2026-03-16", {"weekdays": ["mon", "sun"]}, 48),
        ("2026-03-10T06:00", "2026-03-10T06:01", {"due_by": "06:00"}, 24),
        ("2026-03-10", "2026-03-10T06:00", {"due_by": "06:00"}, 0),
        ("2026-03-29", "2026-03-30", {"due_by": "02:30"}, 24),  # a time that the clocks skip
        ("2026-10-25", "2026-10-26", {"due_by": "02:30"}, 24),  # a time that comes twice
        ("2026-03-09", "2026-03-16", {"paused": True}, 0),
        ("2026-11-01", "2026-11-05", {}, 12),  # only what has passed
        ("2026-11-01", "2026-11-05", {"due_by": "13:00"}, 0),
        ("2026-12-01", "2026-12-05", {}, 0),
    ],
)
def test_expected_count(start, end, source, expected):
    now = parse_time("2026-11-01T12:00", STOCKHOLM)
    feed = SourceFile(system="a", name="b", pattern="*", file_type="csv", **{"expected_per_day": 24} | source)
    window = parse_window(start, end, None, now, STOCKHOLM)
    assert expected_counts([feed], window, now, STOCKHOLM) == {"a/b": expected}


@pytest.mark.parametrize(
    ("preset", "hours"),
    [(Preset.YESTERDAY, 23), (Preset.TODAY, 24), (Preset.LAST_7_DAYS, 167), (Preset.LAST_HOUR, 1)],
)
def test_presets_follow_the_wall_clock(preset, hours):
    window = preset.window(datetime(2026, 3, 30, 9, tzinfo=UTC), STOCKHOLM)
    assert window.end - window.start == timedelta(hours=hours)


@pytest.mark.parametrize(
    "words",
    [
        ("2026-03-02", "2026-03-01", None),
        ("soon", None, None),
        (None, "2026-03-01", None),
        ("2026-03-01", None, "2h"),
        (None, None, "0h"),
        (None, None, "99999w"),
    ],
)
def test_a_window_that_makes_no_sense_is_refused(words):
    with pytest.raises(InvalidInput):
        parse_window(*words, datetime(2026, 3, 30, tzinfo=UTC), STOCKHOLM)
