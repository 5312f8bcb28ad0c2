from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from dls_core.errors import InvalidInput
from dls_core.trace.window import Preset, parse_window

STOCKHOLM = ZoneInfo("Europe/Stockholm")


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
