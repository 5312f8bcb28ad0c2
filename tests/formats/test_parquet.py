import io
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dls_core.errors import UnreadableFile
from dls_core.formats.levels.level import PARENT, Origin
from tests.support.levels import column, level_at, values


def parquet(table, **options):
    content = io.BytesIO()
    pq.write_table(table, content, **options)
    return content.getvalue()


def test_types_are_kept(read):
    table = pa.table(
        {"n": [Decimal("1.50")], "day": [date(2026, 3, 14)], "s": pa.array(["01"]).dictionary_encode()}
    )
    parsed = read(parquet(table))
    assert values(parsed) == {"$": table.to_pydict()}
    assert [field.origin for field in parsed.levels[0].fields] == [
        Origin.NATIVE,
        Origin.NATIVE,
        Origin.STRING,
    ]


def test_a_map_is_an_array_of_keys_and_values(read):
    table = pa.table({"m": pa.array([None, [("a", 1), ("a", 2)]], pa.map_(pa.string(), pa.int8()))})
    parsed = read(parquet(table))
    assert values(parsed) == {"$": {}, "$.m[]": {"key": ["a", "a"], "value": [1, 2]}}
    assert column(level_at(parsed, "$.m[]"), PARENT) == [1, 1]


def test_repeated_column_names_survive(read):
    assert values(read(parquet(pa.table([[1], [2]], names=["a", "a"])))) == {"$": {"a": [1], "a_2": [2]}}


def test_a_file_without_rows_has_its_fields(read):
    table = pa.schema({"a": pa.int8(), "b": pa.list_(pa.string())}).empty_table()
    assert values(read(parquet(table))) == {"$": {"a": []}, "$.b[]": {"value": []}}


def test_spark_timestamps_do_not_wrap_around(read):
    table = pa.table({"until": [datetime(9999, 12, 31)]})
    assert values(read(parquet(table, use_deprecated_int96_timestamps=True))) == {"$": table.to_pydict()}


def test_nested_parts_as_json(read):
    part = {"n": Decimal("0.10000000000000000001"), "day": date(2026, 3, 14), "f": [0.1, float("nan")]}
    root = read(parquet(pa.table({"part": [part, None]})), nested_as_json=True).levels[0]
    assert column(root, root.nested_json[0].column) == [
        '{"n":0.10000000000000000001,"day":"2026-03-14","f":[0.1,"nan"]}',
        None,
    ]


def test_another_format_is_not_called_damaged(read):
    with pytest.raises(UnreadableFile, match="is not Parquet"):
        read(b"store,visits\n1,20\n", "x.parquet")


def test_a_damaged_file_is_refused(read):
    content = parquet(pa.table({"a": range(1000)}))
    for damaged in (content[:-20], content[:4] + bytes(200) + content[204:]):
        with pytest.raises(UnreadableFile, match="cut off, damaged"):
            read(damaged, "x.parquet")
