import json
from datetime import date, timedelta
from uuid import UUID

import pytest

from dls_core.formats.findings import DoubtKind
from dls_core.formats.request import KnownShape


def lines(records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


def word(number):
    return "".join("ghijklmnop"[int(digit)] for digit in str(number))


def days(count):
    return [str(date(2020, 1, 1) + timedelta(days=number)) for number in range(count)]


MAPS = {
    "ids that hold lists": [{"id": n, "by_user": {f"u{n}": [{"v": 1}]}} for n in range(150)],
    "ids that hold numbers": [{"id": n, "by_user": {f"u{n}": 1}} for n in range(150)],
    "names that hold objects": [{"users": {word(n): {"age": n} for n in range(100)}}],
    "dates": [{"rates": dict.fromkeys(days(90), 1)}],
    "uuids": [{"id": n, "seen": {str(UUID(int=n)): True}} for n in range(60)],
    "addresses": [{"votes": {f"{word(n)}@example.com": 1 for n in range(60)}}],
    "thousands of ids as columns": [{"id": n, f"user_{n}": 1} for n in range(2000)],
    "thousands of dates as columns": [{"id": n, **dict.fromkeys(days(1500), 1)} for n in range(3)],
}
RECORDS = {
    "wide": [{f"col_{n}": n for n in range(1500)}] * 3,
    "one wide record": [{f"col_{n}": n for n in range(300)}],
    "years as columns": [{"country": "SE", **{str(year): 1 for year in range(1950, 2026)}}],
    "a month of days": [{"id": 1, "by_day": {str(day): 1 for day in range(1, 32)}}],
    "sparse": [{"id": n, f"field_{n}": 1} for n in range(300)],
    "sparse and nested": [{"id": n, "answers": {f"q{n % 80}": 1}} for n in range(400)],
    "sparse words": [{"id": n, "attributes": {word(n): 1}} for n in range(300)],
    "many like parts": [{f"sensor_{n}": {"min": 1, "max": 2} for n in range(60)}] * 3,
}


@pytest.mark.parametrize("kind", MAPS)
def test_keys_that_are_data_are_a_doubt_until_the_feed_has_shown_them(read, kind):
    parsed = read(lines(MAPS[kind]))
    (doubt,) = parsed.doubts
    assert (doubt.kind, parsed.records) == (DoubtKind.NAMES, len(MAPS[kind]))
    assert "are maps whose keys are data" in doubt.message
    assert doubt.example not in doubt.message
    known = KnownShape({level.path: tuple(field.name for field in level.fields) for level in parsed.levels})
    assert not read(lines(MAPS[kind]), known=known).doubts
    assert bool(read(lines(MAPS[kind]), nested_as_json=True).doubts) == kind.endswith("as columns")


@pytest.mark.parametrize("kind", RECORDS)
def test_wide_and_sparse_records_are_no_doubt(read, kind):
    assert not read(lines(RECORDS[kind])).doubts
