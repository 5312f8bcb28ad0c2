"""An edit of a live feed says what it does to the table, and makes the table again from the archive."""

from datetime import UTC, date, datetime

import pytest

from dls_core.actions.catalog import remove_sourcefile, save_settings, save_sourcefile
from dls_core.actions.edits import NeedsRebuild
from dls_core.config.validation_errors import ValidationErrors
from dls_core.errors import InvalidInput
from dls_core.lake.catalog.settings import Settings
from dls_core.publishing.rebuild_requests import open_rebuilds
from dls_core.verifying.verify import verify
from tests.support.contracts import contract_json
from tests.support.feeds import ADMIN, drop, register, work
from tests.support.holds import deliver, put_contract, table
from tests.support.tables import edit, rebuild
from tests.support.worker import errors


@pytest.fixture(autouse=True)
def verified(lake):
    yield
    assert verify(lake).findings == []


@pytest.fixture
def filled(lake):
    register(lake)
    deliver(lake, "id,v\n1,a\n2,a\n")
    deliver(lake, "id,v\n2,b\n")


def test_a_first_contract_types_the_table_without_another_delivery(lake, filled):
    put_contract(lake, contract_json(id="Integer", v="Varchar"))
    work(lake)
    assert table(lake, "id") == [(1,), (2,), (2,)]


def test_source_files_that_share_a_table_are_each_read_with_their_own_format(lake):
    for name, format in (("uk", "%d/%m/%Y"), ("us", "%m/%d/%Y")):
        register(lake, name=name, options={"date_format": format}, target={"table": "shop_orders"})
    deliver(lake, "day\n03/04/2026\n", "uk_1")
    put_contract(lake, contract_json(day={"dataType": "Date", "format": "%m/%d/%Y"}), ("shop", "us"))
    deliver(lake, "day\n03/04/2026\n", "us_1")
    assert table(lake, "_file_name", "day") == [("uk_1", date(2026, 4, 3)), ("us_1", date(2026, 3, 4))]


def test_a_column_that_goes_back_to_text_has_the_text_as_delivered(lake):
    register(lake)
    put_contract(lake, contract_json(at="Timestamp"))
    deliver(lake, "at\n2026-03-14 00:30\n")
    put_contract(lake, contract_json(at="Varchar"))
    work(lake)
    assert table(lake, "at") == [("2026-03-14 00:30",)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "plan", "rows"),
    [
        ({"target": {"method": "overwrite"}}, "3 → 1 row (2 out)", [("2", "b")]),
        ({"target": {"method": "merge", "keys": ["id"]}}, "3 → 2 rows (1 out)", [("1", "a"), ("2", "b")]),
        ({"options": {"null_values": ["a"]}}, "keeps its 3 rows", [("1", None), ("2", "b"), ("2", None)]),
    ],
)
def test_an_edit_is_shown_and_rebuilds_on_confirmation(lake, filled, changes, plan, rows):
    declared = lake.sourcefiles()
    with pytest.raises(NeedsRebuild) as refused:
        edit(lake, confirmed=False, **changes)
    assert plan in str(refused.value) and (lake.sourcefiles(), open_rebuilds(lake)) == (declared, [])
    edit(lake, **changes)
    work(lake)
    assert table(lake, "id", "v") == rows


def test_an_edit_that_leaves_the_rows_alone_needs_no_rebuild(lake, filled):
    edit(lake, confirmed=False, expected_per_day=4, target={"on_resend": "replace", "on_new_field": "hold"})
    save_settings(lake, ADMIN, Settings(keep_data_in_trusted_for_days=9), 0)
    assert open_rebuilds(lake) == []


def test_the_rows_follow_a_new_table_name_and_a_file_that_arrives_meanwhile_joins_them(lake, filled):
    edit(lake, target={"table": "sales"})
    drop(lake, "shop/orders_x", "id,v\n3,c\n")
    work(lake)
    assert (table(lake, "id"), len(table(lake, "id", name="sales")), errors(lake)) == ([], 4, {})


def test_a_new_time_zone_holds_for_every_row(lake):
    register(lake)
    put_contract(lake, contract_json(at="Timestamp"))
    deliver(lake, "at\n2026-03-14 10:00\n")
    with pytest.raises(NeedsRebuild, match="time zone"):
        save_settings(lake, ADMIN, Settings(timezone="Australia/Brisbane"), 0)
    save_settings(lake, ADMIN, Settings(timezone="Australia/Brisbane"), 0, rebuild=True)
    work(lake)
    assert table(lake, "at") == [(datetime(2026, 3, 14, tzinfo=UTC),)]


@pytest.mark.parametrize(("keys", "cause"), [(["sku"], 'no field "sku"'), (["v"], "same merge key")])
def test_merge_keys_that_an_archived_file_does_not_fit_are_refused(lake, filled, keys, cause):
    with pytest.raises(InvalidInput, match=f"shop/orders_.*{cause}"):
        edit(lake, target={"method": "merge", "keys": keys})
    assert lake.sourcefiles()[0].target.method == "append"


def test_another_source_files_pattern_is_refused(lake):
    twin = register(lake).model_copy(update={"name": "returns", "pattern": "SHOP/orders_*"})
    with pytest.raises(ValidationErrors, match="same pattern"):
        save_sourcefile(lake, ADMIN, twin, 0)


def test_options_can_be_changed_from_now_on(lake, filled):
    (stored,) = lake.sourcefiles()
    options = stored.options.model_copy(update={"skip_last_rows": 1})
    save_sourcefile(lake, ADMIN, stored.model_copy(update={"options": options}), 1, from_now_on=True)
    deliver(lake, "id,v\n3,c\n9,9\n")
    rebuild(lake)
    assert table(lake, "id") == [("1",), ("2",), ("2",), ("3",)]


def test_a_rebuild_keeps_the_rows_of_a_removed_source_file_and_of_an_earlier_file_type(lake, filled):
    edit(lake, confirmed=False, file_type="json")
    deliver(lake, '[{"id": 3, "v": "c"}]')
    remove_sourcefile(lake, ADMIN, "shop/orders")
    rebuild(lake)
    assert len(table(lake, "id")) == 4
