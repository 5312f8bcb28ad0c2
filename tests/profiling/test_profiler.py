import csv
import random
import re
from collections import Counter
from decimal import Decimal

import pyarrow as pa
import pytest

from dls_core.errors import UnreadableFile
from dls_core.formats.reading import read_file
from dls_core.profiling import columns
from dls_core.profiling.profile import FieldHint, TopValue
from dls_core.profiling.profiler import profile_file
from dls_core.profiling.statistics import value_counts


def types(profile):
    return {(level.path, field.name): field.type for level in profile.levels for field in level.fields}


def test_a_field_first_seen_late(profile):
    late = profile('{"a":1}\n' * 149_999 + '{"a":1,"b":2.5}\n').levels[0].fields[1]
    assert (late.name, late.type, late.count, late.nulls) == ("b", "Decimal", 1, 149_999)


def test_json_names_and_their_hints_are_case_sensitive(profile):
    found = profile('{"x": 1, "X": "a"}', hints={("$", "x"): FieldHint(hidden=True)})
    assert [(f.name, f.type, f.min) for f in found.levels[0].fields] == [
        ("x", "Integer", None),
        ("X", "Varchar", "a"),
    ]


def test_a_header_only_file(profile):
    assert types(profile("a,b\n")) == {("$", "a"): "Unknown", ("$", "b"): "Unknown"}


def test_one_xml_child_or_two(profile):
    one, two = (profile(f"<o>{'<l><n>1</n></l>' * count}</o>") for count in (1, 2))
    assert types(one) == types(two) == {("$.l[]", "n"): "Integer"}


def test_a_hidden_field_keeps_no_value(profile):
    found = profile("id,SSN\n1,4711\n2,secret\n", hints={("$", "ssn"): FieldHint(hidden=True)})
    assert found.levels[0].fields[1].distinct == 2
    assert not re.search("4711|secret", repr(found))


@pytest.mark.parametrize("as_parquet", [False, True])
def test_many_different_values_are_estimated(field, as_parquet):
    values = [*range(250_000), *[7] * 999, -1]
    found = field(pa.table({"x": values}) if as_parquet else values)
    assert (found.min, found.max, found.count, found.distinct_is_estimate) == ("-1", "249999", 251_000, True)
    assert found.distinct == pytest.approx(250_001, rel=0.02)
    assert found.top_values == (TopValue("7", 1000),)


def test_distinct_is_exact_up_to_its_limit(field):
    found = field(list(range(100_000)))
    assert (found.distinct, found.distinct_is_estimate) == (100_000, False)


@pytest.mark.parametrize("exact_distinct", [100_000, 20])
def test_chunk_size_never_changes_the_result(profile, monkeypatch, exact_distinct):
    monkeypatch.setattr(value_counts, "EXACT_DISTINCT", exact_distinct)
    draw = random.Random(1).randrange
    rows = [f"{draw(-99, 999)};{draw(50)},{draw(99)};{draw(1, 13)}/3/2026;{draw(90)};" for _ in range(300)]
    content = "\n".join(["a;b;c;d;e.f", *rows, "1; ;14/3/2026;many;true"])
    whole = profile(content)
    monkeypatch.setattr(columns, "PIECE_ROWS", 7)
    monkeypatch.setenv("DLS_MAX_MEMORY_BYTES", "300")
    assert profile(content) == whole
    assert list(types(whole).values()) == ["Integer", "Decimal", "Date", "Varchar", "Boolean"]


def test_public_delimited_files_agree_with_a_plain_reading(shared_data, tmp_path):
    checked = Counter()
    for path in sorted(shared_data.rglob("*.csv")):
        with path.open(newline="", encoding="utf-8-sig") as file:
            _, *rows = filter(None, csv.reader(file))
        fields = profile_file(read_file(path, tmp_path)).levels[0].fields
        for found, cells in zip(fields, zip(*rows, strict=True), strict=True):
            data_type, values = plain_reading([cell for cell in cells if cell.strip()])
            assert (found.count, found.type) == (len(values), data_type), (path, found.name)
            if values:
                read = Decimal if data_type in ("Integer", "Decimal") else str
                expected = min(values), max(values), len(set(values))
                assert (read(found.min), read(found.max), found.distinct) == expected, (path, found.name)
            checked[data_type] += 1
    assert all(checked[data_type] for data_type in ("Integer", "Decimal", "Date", "Timestamp", "Varchar"))


def plain_reading(cells):
    def all_are(pattern):
        return all(re.fullmatch(pattern, cell) for cell in cells)

    if not cells:
        return "Unknown", []
    if all_are(r"-?(0|[1-9]\d*)?(\.\d+)?(?<=\d)([eE][-+]?\d+)?"):
        return "Integer" if all_are(r"-?\d+") else "Decimal", list(map(Decimal, cells))
    if all_are(r"\d{4}-\d\d-\d\d"):
        return "Date", cells
    if all_are(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d"):
        return "Timestamp", [cell.replace(" ", "T") for cell in cells]
    return "Varchar", cells


@pytest.mark.slow
def test_every_value_of_the_public_files_is_counted(shared_data, tmp_path):
    paths = [
        path for suffix in ("json", "xml", "xlsx", "parquet") for path in shared_data.rglob(f"*.{suffix}")
    ]
    for path in paths:
        if path.name == "empty.xlsx":
            with pytest.raises(UnreadableFile):
                read_file(path, tmp_path)
            continue
        for level in profile_file(read_file(path, tmp_path)).levels:
            for found in level.fields:
                assert sum(kind.count for kind in found.kinds) + found.nulls == level.records, (
                    path,
                    found.name,
                )


def test_the_command_takes_reading_options(dls, tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("day;n\n01/02/2026;n/a\n")
    assert "date_format" in dls("profile", path).err
    found = dls("profile", path, "--json", "--date-format", "%d/%m/%Y", "--null-value", "n/a").json
    assert [(f["type"], f["min"]) for f in found["levels"][0]["fields"]] == [
        ("Date", "2026-02-01"),
        ("Unknown", None),
    ]


@pytest.mark.parametrize(
    ("words", "cause"),
    [((), "cannot be read"), (("--decimal", "x"), "--decimal"), (("--file-type", "doc"), "--file-type")],
)
def test_the_command_names_a_mistake(dls, tmp_path, words, cause):
    outcome = dls("profile", tmp_path / "absent.csv", *words)
    assert outcome.exit_code == 2
    assert cause in outcome.err
