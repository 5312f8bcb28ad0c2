import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dls_core.actions.contracts import write_contract
from dls_core.contracts.generation import generate
from dls_core.errors import InvalidInput
from dls_core.formats.reading import read_file
from dls_core.profiling.profiler import profile_file
from tests.support.feeds import (
    STEWARD,
    configure,
    drop,
    published_rows,
    published_state,
    register,
    work,
)
from tests.support.lakes import new_lake
from tests.support.parquet import parquet
from tests.support.worker import errors, operations


def contract(lake, path="$", **types):
    fields = [{"name": name, "dataType": data_type} for name, data_type in types.items()]
    document = {"levels": [{"path": path, "fields": fields}]}
    return write_contract(lake, STEWARD, "shop", "orders", document, append=False)


def deliver(lake, name, content):
    drop(lake, f"shop/orders_{name}", content)
    work(lake)


def column(lake, name, table="shop_orders"):
    return sorted(row[name] for row in published_rows(lake, table) if row[name] is not None)


def test_columns_have_the_contracts_types_and_a_field_that_it_lacks_is_text(lake):
    register(lake)
    configure(lake, timezone="Europe/Stockholm")
    contract(lake, n="Integer", big="Integer", d="Decimal", at="Timestamp", on="Date", t="Time", b="Boolean")
    header = "N;big;d;at;on;t;b;extra\n"
    deliver(lake, "a", header + f"7;{10**22 + 1};1 234,5;2026-07-01 10:00;14.03.2026;10:00;FALSE;012\n")
    (row,) = published_rows(lake)
    assert [row[name] for name in header.strip().split(";")] == [
        7, 10**22 + 1, Decimal("1234.5"), datetime(2026, 7, 1, 8, tzinfo=UTC),
        date(2026, 3, 14), "10:00:00", False, "012",
    ]  # fmt: skip


def test_a_value_that_does_not_fit_names_field_row_and_type_and_writes_no_table(lake):
    register(lake, file_type="json")
    contract(lake, "$.lines[]", n="Integer")
    deliver(lake, "a", '{"id": 1, "lines": [{"n": 1}]}')
    before = published_state(lake)
    deliver(lake, "b", '{"id": 2, "lines": [{"n": 1}, {"n": 9.75}]}')

    assert published_state(lake) == before
    assert {one.error_type for one in operations(lake) if one.status == "failed"} == {"ValueDoesNotFit"}
    said = errors(lake)["orders_b"]
    assert all(part in said for part in ('"n"', "$.lines[]", "row 2", "Integer")) and "9.75" not in said


@pytest.mark.slow
def test_a_new_or_wider_contract_types_the_rows_that_are_published(lake):
    register(lake)
    deliver(lake, "a", "n,on\n1,14/03/2026\n2,01/02/2026\n")
    deliver(lake, "b", "n,on\n3,03/15/2026\n4,01/02/2026\n")
    contract(lake, n="Integer", on="Date")
    deliver(lake, "c", "n,on\n5,\n")
    assert column(lake, "n") == [1, 2, 3, 4, 5]
    assert column(lake, "on") == [date(2026, 1, 2), date(2026, 2, 1), date(2026, 3, 14), date(2026, 3, 15)]

    contract(lake, n="Decimal", on="Timestamp")
    deliver(lake, "d", "n,on\n0.5,\n")
    deliver(lake, "e", "n,on\n0.1255,\n")
    assert column(lake, "n") == [Decimal("0.1255"), Decimal("0.5"), 1, 2, 3, 4, 5]
    assert column(lake, "on")[0] == datetime(2026, 1, 2, tzinfo=UTC)

    contract(lake, n="Varchar", on="Timestamp")
    deliver(lake, "f", "n,on\nn/a,\n")
    assert ("n/a" in column(lake, "n"), len(published_rows(lake)), errors(lake)) == (True, 8, {})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("value", "lossy"), [("01321", "Integer"), ("1.5", "Integer"), ("01/02/2026", "Date")]
)
def test_a_contract_that_the_published_rows_would_not_fit_is_refused(lake, value, lossy):
    register(lake)
    deliver(lake, "a", f"id,v\n1,{value}\n")
    with pytest.raises(InvalidInput, match="shop_orders") as raised:
        contract(lake, v=lossy)
    assert value not in str(raised.value)
    deliver(lake, "b", "id,v\n2,x\n")
    assert column(lake, "v") == [value, "x"]


def test_merge_keys_are_compared_as_their_type(lake):
    register(lake, target={"method": "merge", "keys": ["on"]})
    deliver(lake, "a", "on,v\n14.03.2026,old\n")
    contract(lake, on="Date")
    deliver(lake, "b", "on,v\n2026-03-14,new\n")
    assert column(lake, "v") == ["new"]


def test_whole_numbers_join_floats_only_where_no_digit_is_lost(lake):
    register(lake, file_type="parquet")
    contract(lake, n="Decimal")
    for name, values in {"a": [1], "b": [0.1], "c": pa.array([2**53 + 1])}.items():
        deliver(lake, name, parquet(n=values))
    assert (column(lake, "n"), list(errors(lake))) == ([0.1, 1.0], ["orders_c"])


TEXTS = [
    "7",
    "-1.50",
    "1e3",
    str(10**30),
    "0.1234567890123",
    "01321",
    "2026-03-14",
    "14/03/2026",
    "01/02/2026",
]
TEXTS += ["2026-03-14 10:00", "2026-03-14T10:00:00.123456789Z", "10:00", "true", "1,5", "1,234", "x", ""]
SCALARS = st.sampled_from([*TEXTS, 7, 1.5, 10**30, True, None])
NESTED = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("aA"), inner)
)
JSON_FILES = st.lists(st.fixed_dictionaries({"a": NESTED}), min_size=1, max_size=2).map(json.dumps)
CSV_FILES = st.lists(st.tuples(*[st.sampled_from(TEXTS)] * 3), max_size=2).map(
    lambda rows: "id;a;b;c\n" + "".join(f"1;{';'.join(row)}\n" for row in rows)
)


@pytest.mark.slow
@pytest.mark.parametrize(("file_type", "files"), [("csv", CSV_FILES), ("json", JSON_FILES)])
@pytest.mark.parametrize(
    ("publish_to", "examples"),
    [("delta", 20), pytest.param("postgres", 4, marks=pytest.mark.slow)],
    indirect=["publish_to"],
)
def test_a_generated_contract_publishes_every_delivery_it_came_from(
    tmp_path_factory, publish_to, examples, file_type, files
):
    @settings(derandomize=True, max_examples=examples, deadline=None, suppress_health_check=list(HealthCheck))
    @given(contents=st.lists(files, min_size=2, max_size=3))
    def check(contents):
        publish_with_generated_contract(tmp_path_factory.mktemp("generated"), publish_to, file_type, contents)

    check()


def publish_with_generated_contract(folder, publish_to, file_type, contents):
    lake = publish_to(new_lake(folder / "lake"))
    sourcefile = register(lake, file_type=file_type, profile=False, target={"on_duplicate": "publish"})
    profiles = []
    for content in contents:
        (folder / "file").write_text(content)
        profiles.append(profile_file(read_file(folder / "file", folder, file_type=sourcefile.file_type)))
    # One delivery is published before the contract, so that its rows are converted.
    deliver(lake, "first", contents[0])
    write_contract(lake, STEWARD, "shop", "orders", generate(profiles), append=False)
    for number, content in enumerate(contents[1:]):
        drop(lake, f"shop/orders_{number}", content)
    work(lake)
    assert errors(lake) == {}
    assert len(published_rows(lake)) == sum(profile.records for profile in profiles)
