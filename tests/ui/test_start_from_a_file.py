"""Each kind of feed is set up on the Sources page alone, and reaches its table."""

import io
import json
import zipfile

import pytest

from tests.support.contracts import contract_of
from tests.support.feeds import drop, published_rows, register, work
from tests.support.holds import put_contract
from tests.support.pages import errors_of, shown_text

SWEDISH = "id;customer;amount\n007;Åsa;1,50\n008;Bo;22,25\n"


@pytest.fixture
def start(lake, open_page):
    def started(name, content):
        app = open_page(lake, "sources").button("start_from_file").click().run()
        app = upload(app.file_uploader[0], name, content)
        app.text_input("sourcefile_system").set_value("shop")
        return app

    return started


@pytest.fixture
def edit(lake, open_page, monkeypatch):
    monkeypatch.setattr("dls_core.ui.sources.sourcefile_list.paged_table", lambda *_, **__: {"shop/orders"})
    return lambda: open_page(lake, "sources").button("edit_sourcefile").click().run()


def upload(uploader, name, content):
    return uploader.upload(name, content.encode() if isinstance(content, str) else content).run()


def click(app, words):
    return next(one for one in app.button if words in one.label.replace("\\", "")).click().run()


def saved(app, lake, *columns):
    app.button("save_sourcefile").click().run()
    assert not errors_of(app) and not app.exception
    return rows(lake, *columns)


def rows(lake, *columns):
    work(lake)
    return sorted(tuple(row[name] for name in columns) for row in published_rows(lake))


@pytest.mark.slow
def test_the_encoding_in_view_is_kept_and_utf8_is_still_read(lake, start):
    app = start("orders_1.csv", SWEDISH.encode("cp1252"))
    assert app.radio("trial_encoding").value == "cp1252" and "would be held" not in shown_text(app)
    assert saved(app, lake, "customer") == [("Bo",), ("Åsa",)]
    drop(lake, "orders_2.csv", "id;customer;amount\n009;Örjan;1,00\n")
    assert ("Örjan",) in rows(lake, "customer")


def test_another_encoding_is_chosen_for_a_stored_source_file(lake, edit):
    register(lake)
    content = SWEDISH.encode("cp1252")
    app = upload(edit().file_uploader("trial_file"), "orders_1.csv", content)
    other = app.radio("trial_encoding").options[1].partition(":")[0].replace("\\", "")
    name = "Åsa".encode("cp1252").decode(other)
    app.radio("trial_encoding").set_value(other).run()
    assert name != "Åsa" and name in app.dataframe[-1].value["customer"].tolist()
    assert saved(app, lake) == []
    drop(lake, "shop/orders_1.csv", content)
    assert (name,) in rows(lake, "customer")


def test_one_click_settles_a_doubt(lake, start):
    app = start("orders_1.csv", "id,name,weight\nno,text,kg\n1,a,5\n2,b,6\n3,c,7\n4,d,8\n")
    assert "would be held" in shown_text(app)
    assert "would be held" not in shown_text(click(app, "leave it out"))
    assert saved(app, lake, "id") == [("1",), ("2",), ("3",), ("4",)]


@pytest.mark.slow
def test_fixed_width_text_gets_its_widths_and_column_names(lake, start):
    app = start("orders_1.txt", "0001  Ada      10.50\n0002  Grace     7.25\n0003  Bo      110.00\n")
    click(app, "It is fixed-width")
    app.text_input("sourcefile_columns").set_value('id, "name, first", amount').run()
    assert "would be held" not in shown_text(app)
    assert saved(app, lake, "id", "amount") == [("0001", "10.50"), ("0002", "7.25"), ("0003", "110.00")]


@pytest.mark.slow
def test_a_file_without_a_header_is_offered_names(lake, start):
    app = start("orders_1.csv", "1,2026-03-01,5\n2,2026-03-02,6\n")
    app.checkbox("sourcefile_header").uncheck().run()
    assert click(app, "Name the columns").text_input("sourcefile_columns").value.count(",") == 2
    app.text_input("sourcefile_columns").set_value("id, id, n").run()
    assert "Column names: give each column a name of its own" in shown_text(app)
    app.text_input("sourcefile_columns").set_value("id, day, n")
    assert saved(app, lake, "id", "n") == [("1", "5"), ("2", "6")]


@pytest.mark.slow
def test_a_trailer_is_proposed_and_then_checks_every_file(lake, start):
    app = start("orders_1.txt", "id|name|day|amount\n1|a|x|10.50\n2|b|y|7.25\nT|2|17.75\n")
    text = shown_text(click(app, "It is a trailer"))
    assert "The trailer against the 2 rows: the count and the sum of amount agree." in text
    assert saved(app, lake, "id") == [("1",), ("2",)]
    drop(lake, "orders_2.txt", "id|name|day|amount\n3|c|x|1.00\nT|2|3.00\n")
    assert rows(lake, "id") == [("1",), ("2",)]


def test_the_members_of_an_archive_are_offered(lake, start):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("loans_1.csv", "id,amount\n1,5\n")
        archive.writestr("loans_2.csv", "id,amount\n2,6\n")
        archive.writestr("branches.csv", "code,city\nA,Lund\n")
    text = shown_text(app := click(start("orders_1.zip", packed.getvalue()), "members loans*.csv"))
    assert "members: loans_1.csv, loans_2.csv" in text and "left out: The member branches.csv" in text
    assert saved(app, lake, "id") == [("1",), ("2",)]


@pytest.mark.slow
def test_a_json_envelope_is_proposed_and_a_map_declared(lake, start):
    app = start("orders_1.json", '{"page": 1, "data": [{"id": 1, "rates": {"EUR": 2}}, {"id": 2}]}')
    assert not [one for one in app.text_input if one.key == "sourcefile_widths"]
    click(app, "Read the records at $.data[]").session_state["sourcefile_maps"] = ["$.rates"]
    assert saved(app, lake, "id") == [("1",), ("2",)]
    assert [row["key"] for row in published_rows(lake, "shop_orders__rates")] == ["EUR"]


@pytest.mark.slow
def test_keys_that_are_data_are_proposed_as_a_map(lake, start):
    rates = {f"2026-{month:02}-{day:02}": day for month in range(1, 13) for day in range(1, 29)}
    app = click(start("orders_1.json", json.dumps([{"id": 1, "rates": rates}])), "set maps to $.rates")
    assert saved(app, lake, "id") == [("1",)]
    assert {row["key"] for row in published_rows(lake, "shop_orders__rates")} == {*rates}


@pytest.mark.slow
def test_a_marker_is_checked_and_sent_with_the_file(lake, start):
    app = start("orders_1.csv", "id\n1\n2\n")
    app.text_input("sourcefile_marker").set_value("{stem}.done")
    app.text_input("sourcefile_marker_totals").set_value(r"rows=(?P<count>\d+)").run()
    app.text_area("sourcefile_marker_text").set_value("rows=3").run()
    assert "orders_1.done counts 3 records, but the file has 2" in shown_text(app)
    upload(app.file_uploader("trial_marker_file"), "orders_1.done", "rows=2".encode("utf-16"))
    assert "The marker against the 2 rows: the count agrees." in shown_text(app)
    assert saved(app, lake, "id") == [("1",), ("2",)]


@pytest.mark.slow
def test_a_change_feed_is_proposed_and_not_assumed(lake, start):
    app = start("orders_1.csv", "op,seq,id,city\nI,1,1,Lund\nI,2,2,Ystad\nU,10,1,Kalmar\nD,4,2,\n")
    assert app.selectbox("sourcefile_method").value == "append"
    assert app.multiselect("sourcefile_keys").options == ["op", "seq", "id", "city"]
    click(app, "Merge on id, by seq, and delete where op is D")
    assert "Rows that delete their key: 1 of 4." in shown_text(app)
    assert "merge needs keys" in shown_text(app.multiselect("sourcefile_keys").set_value([]).run())
    app.multiselect("sourcefile_keys").set_value(["id"])
    assert saved(app, lake, "id", "city") == [("1", "Kalmar")]
    app.run().button("add_sourcefile").click().run()
    assert (app.text_input("sourcefile_name").value, app.selectbox("sourcefile_method").value) == (
        "",
        "append",
    )


@pytest.mark.slow
def test_rejected_rows_are_counted_under_the_contract(lake, edit):
    register(lake)
    put_contract(lake, contract_of(id="Integer", n="Integer"))
    content = "id,n\n1,5\n2,x\n3,7,8\n4,9\n5,10\n"
    app = upload(edit().file_uploader("trial_file"), "orders_1.csv", content)
    assert "It would stop" in shown_text(app) and "2 of 5 rows do not fit" in shown_text(app)
    app.text_input("sourcefile_max_rejected").set_value("40%").run()
    assert "2 of 5 rows would be rejected" in shown_text(app)
    assert saved(app, lake) == []
    drop(lake, "shop/orders_1.csv", content)
    assert rows(lake, "id") == [(1,), (4,), (5,)]


def test_saving_keeps_every_option(lake, edit):
    options = {"member": "a*", "columns": ["id", 'a, "b"', "op"], "widths": [1, 2, 3], "maps": ["$.r"]}
    options |= {"trailer": "T\\\t(?P<count>\\d+)", "record_path": "$.data[]"}
    target = {"method": "merge", "keys": ["id"], "sequence_by": "seq", "max_rejected": "0.1%"}
    target |= {"delete_when": {"op": ["D", "X"], "gone": [True]}, "keep_history_days": 0}
    before = register(lake, options=options, target=target, marker="_OK", marker_totals=r"(?P<count>\d+)")
    app = edit()
    app.text_input("sourcefile_owner").set_value("Ada")
    saved(app, lake)
    assert lake.sourcefiles() == [before.model_copy(update={"owner": "Ada"})]


def test_a_lag_warns_of_a_name_without_a_date(lake, edit):
    register(lake, date_lag_days=1)
    drop(lake, "shop/orders_14032026.csv", "id\n1\n")
    work(lake)
    app = edit()
    assert "No date is found in **shop/orders_14032026.csv**" in shown_text(app)
    assert "No date" not in shown_text(app.text_input("sourcefile_date_in_name").set_value("%d%m%Y").run())
