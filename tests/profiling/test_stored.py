from dataclasses import replace
from datetime import UTC, datetime, timedelta

from dls_core.lake.tables.rows import ProfileRow
from dls_core.profiling.stored import StoredProfile, from_rows, to_rows

NOON = datetime(2026, 3, 14, 12, tzinfo=UTC)


def test_the_newest_profile_of_a_file_comes_back(lake, profile):
    old = StoredProfile("key", "shop", "orders", "a.json", NOON, NOON, profile('{"gone": 1}'))
    content = '{"z": 1.5, "a": "01/02/2026", "none": [], "lines": [{"n": 1}, {"n": "x"}]}'
    new = replace(old, profiled_at=NOON + timedelta(seconds=1), profile=profile(content))
    lake.profiles.append([*to_rows(new)[::-1], *to_rows(old), *to_rows(new)])
    assert from_rows(lake.profiles.rows()) == [new]


def test_another_pipeline_fills_only_the_basic_columns(lake):
    delivery = ("key", "shop", "orders", "a.csv", "csv", NOON, NOON.date(), NOON)
    names = {"a": "BIGINT", "b": "varchar(20)", "c": "TIMESTAMP(6) WITH TIME ZONE", "d": "GEOMETRY"}
    lake.profiles.append([ProfileRow(*delivery, "$", *named, kinds="[") for named in names.items()])
    (stored,) = from_rows(lake.profiles.rows())
    assert [f.type for f in stored.profile.levels[0].fields] == ["Integer", "Varchar", "Timestamp", "Unknown"]
    assert "GEOMETRY" in stored.profile.notes[0]
