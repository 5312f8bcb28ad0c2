"""What is particular to monitors on PostgreSQL and Spark. test_metrics.py runs on both too."""

import re
import socket
from datetime import UTC, datetime

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from dls_core.actions.quality import run_now, save_monitor, save_rule
from dls_core.errors import NotFound, Unavailable
from dls_core.quality.measuring.tables import TableName, connection_faults, list_tables, open_table
from dls_core.quality.monitors.monitor import Monitor
from dls_core.quality.rules.rule import Rule
from tests.support.feeds import STEWARD
from tests.support.measuring import Measurer, rule, sql
from tests.support.pages import shown_text
from tests.support.postgres import PASSWORD
from tests.support.spark import SPARK_MARKS

ORDERS = {"id": [1, 2, 3], "note": ["hush-1", "5%", "x"]}


def test_tables_are_listed_and_found_with_their_schema(server_store, lake):
    table = server_store(ORDERS)
    assert list_tables(lake) == [TableName("sales.orders", "warehouse")]
    with open_table(lake, "Sales.ORDERS", "warehouse") as same:
        assert [(each.name, each.type) for each in same.columns] == [("id", "integer"), ("note", "text")]
    for name in ("sales.gone", "gone.orders", "orders", "parquet./data/own", "pg_catalog.pg_class"):
        with pytest.raises(NotFound, match="no table"), open_table(lake, name, "warehouse"):
            pass
    (counted,) = table.measure(rule("null_count", "note"))
    assert table.values(sql(counted.sql), sql("select count(*) from sales.orders where note like '5%'")) == [
        0,
        1,
    ]


def test_errors_quote_no_value_and_the_other_rules_run(server_store, capfd, caplog):
    causes = {
        "select sum(cast(note as int)) from sales.orders": "cannot be converted",
        "select count(to_number(note, '9')) from sales.orders": "The query failed|cannot be converted",
        "select sum(1 / (id - 1)) from sales.orders": "divides by zero",
        "select missing from sales.orders": "missing",
        "select count(*) from sales.gone": "gone",
        "select id from sales.orders": "more than one row",
        "select 1, 1": "2 columns",
        "delete from sales.orders": "one SELECT",
        "select version()": "not allowed",
    }
    *failed, last = server_store(ORDERS).measure(*map(sql, causes), rule("row_count"))
    for measurement, cause in zip(failed, causes.values(), strict=True):
        assert re.search(cause, measurement.error)
    assert "hush" not in f"{failed} {capfd.readouterr()} {caplog.text}"
    assert last.value == 3


def test_time_is_limited(server_store, monkeypatch):
    monkeypatch.setenv("DLS_QUALITY__SQL_SECONDS", "0.5")
    table = server_store(ORDERS)
    endless = {
        "postgres": "select count(*) from generate_series(1, 1000000) a, generate_series(1, 1000000) b",
        "spark": "select max(hash(id)) from range(1000000000000)",
    }
    slow, fine = table.measure(sql(endless[table.dialect]), rule("row_count"))
    assert "longer than 0.5 s" in slow.error
    assert fine.value == 3


def test_flags_come_from_a_list_and_end_with_their_rule(server_store):
    table = server_store({"at": [datetime(2026, 3, 14, 12, tzinfo=UTC)]})
    zone, other = {
        "postgres": ("timezone", "statement_timeout"),
        "spark": ("spark.sql.session.timeZone", "spark.sql.runSQLOnFiles"),
    }[table.dialect]
    flags = [(f"SET {zone} = 'Asia/Tokyo'",), (), (f"set {other} = 0",), (f"{zone} = Mars",)]
    hour = "select extract(hour from t.at) from ${tableName} t"
    flagged, plain, barred, wrong = table.measure(*(sql(hour, flags=each) for each in flags))
    assert (flagged.value, plain.value) == (21, 12)
    assert "not allowed" in barred.error
    assert zone in wrong.error


def test_size_and_last_write(server_store):
    table = server_store(ORDERS)
    size, written = table.measure(rule("table_size"), rule("freshness"), at=datetime.now(UTC))
    (part,) = table.measure(rule("table_size"), range="id=9")
    assert size.value > 0
    if table.dialect == "spark":
        assert (round(written.value), part.value) == (0, 0)
    else:
        assert "Give freshness a column" in written.error
        assert "not of a range" in part.error


def test_a_saved_monitor_gives_the_same_verdicts_on_every_engine(server_store, lake):
    server_store(ORDERS)
    write_deltalake(lake.published("orders").url, pa.table(ORDERS))
    rules = [
        Rule(name="rows", metric="row_count", expect="= 3"),
        Rule(name="total", metric="sum", columns=("id",), expect="< 5", red="> 9"),
        Rule(
            name="notes", metric="invalid_count", columns=("note",), regex="x", expect="= 0", keep_rows=True
        ),
        Rule(name="own", metric="sql", sql="select max(id) from ${tableName}", expect="= 3"),
        Rule(name="words", metric="avg", columns=("note",), expect="> 0"),
    ]
    for table, connection in [("orders", None), ("sales.orders", "warehouse")]:
        for each in rules:
            save_rule(lake, STEWARD, table, each, 0, connection)
        names = tuple(each.name for each in rules)
        monitor = Monitor(name=table, table=table, connection=connection, trigger="manual", rules=names)
        save_monitor(lake, STEWARD, monitor, 0)
        verdicts = [result.verdict for result in run_now(lake, STEWARD, table).results]
        assert verdicts == ["pass", "orange", "red", "pass", "error"]


@pytest.mark.slow
@pytest.mark.parametrize("listens", [False, True])
@pytest.mark.parametrize(
    ("kind", "url"),
    [
        ("postgres", "postgresql://dls:hush@127.0.0.1:{port}/lake?connect_timeout=2"),
        pytest.param("spark", "sc://127.0.0.1:{port}/;user_id=hush", marks=SPARK_MARKS),
    ],
    ids=["postgres", "spark"],
)
@pytest.mark.filterwarnings("ignore:.RETRIES_EXCEEDED")
def test_a_server_that_refuses_or_stays_silent_is_down(lake, monkeypatch, request, kind, url, listens):
    if kind == "spark":
        request.getfixturevalue("spark_url")
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listens:
            silent.listen()
        monkeypatch.setenv("DLS_CONNECTIONS__WAREHOUSE__TYPE", kind)
        monkeypatch.setenv("DLS_CONNECTIONS__WAREHOUSE__URL", url.format(port=silent.getsockname()[1]))
        with pytest.raises(Unavailable, match="does not answer") as down, open_table(lake, "t", "warehouse"):
            pass
    assert "hush" not in str(down.value)
    assert "127.0.0.1" not in str(down.value)


def test_the_page_shows_a_server_as_down_and_rules_run_when_it_is_back(postgres, lake, open_page):
    postgres.run("create table orders as select 1 as id")
    with open_table(lake, "orders", "warehouse") as table:
        postgres.server.stop()
        try:
            with pytest.raises(Unavailable):
                Measurer(table).count(None)
            assert "The connection warehouse is down" in shown_text(open_page(lake, "quality"))
        finally:
            postgres.server.start()
    assert connection_faults() == {}
    with open_table(lake, "orders", "warehouse") as table:
        assert Measurer(table).count(None) == 1


def test_postgres_own_types(postgres, lake):
    postgres.run(
        """create type mood as enum ('new', 'paid'); create domain price as numeric(9, 2);
        create table "Odd.Names" (m mood, u uuid, c char(4), p price, j jsonb, a int[], d date, n numeric);
        insert into "Odd.Names" values ('new', gen_random_uuid(), 'ab', 1.5, '{}', '{1}', 'infinity', 'NaN'),
                                       ('paid', null, 'ab', 2, null, null, '2026-03-14', 1)"""
    )
    with open_table(lake, "public.odd.names", "warehouse") as opened:
        table = Measurer(opened)
        assert [each.type for each in opened.columns][2:6] == ["text", "decimal(9, 2)", "jsonb", "integer[]"]
        assert table.values(
            rule("invalid_count", "m", values=("new", "other")),
            rule("invalid_count", "u", format="uuid"),
            rule("invalid_count", "c", regex="ab"),
            rule("sum", "p"),
            rule("null_count", "j"),
            rule("invalid_count", "n", between=(0, None)),
        ) == [1, 0, 0, 3.5, 1, 1]
        assert [table.count("m=paid"), table.count("m=other")] == [1, 0]
        assert "NaN" in table.error(rule("min", "n"))
        assert "infinity" in table.error(rule("freshness", "d"))
        rows = table.problem_rows(rule("duplicate_count", "c"))
        assert (sorted(rows["d"]), set(rows["a"])) == (["2026-03-14", "infinity"], {"{1}", None})


def test_postgres_is_only_read_and_keeps_its_own_tables_to_itself(postgres, lake):
    postgres.run(
        """create table orders as select 1 as id; create sequence numbers;
        create view drawing as select nextval('numbers') as n"""
    )
    causes = {
        "select n from drawing": "would write",
        "select count(*) from pg_settings": "only tables",
        "select count(*) from information_schema.tables": "only tables",
        "select length(('jit'::text).current_setting)": "only tables",
        "select length(t.current_setting) from unnest(array['jit']) t": "only tables",
    }
    with open_table(lake, "orders", "warehouse") as table:
        for measurement, cause in zip(
            Measurer(table).measure(*map(sql, causes)), causes.values(), strict=True
        ):
            assert cause in measurement.error
    assert postgres.run("select is_called from numbers") == [(False,)]


def test_postgres_needs_only_usage_and_select(postgres, lake, monkeypatch):
    reader = f"reader_{postgres.name}"
    postgres.run(
        f"""create role {reader} login password '{PASSWORD}'; create schema sales;
        create table sales.orders (id int) partition by list (id); create table sales.wages (id int);
        create table sales.orders_1 partition of sales.orders default; insert into sales.orders values (1);
        grant usage on schema sales to {reader}; grant select on sales.orders to {reader}"""
    )
    monkeypatch.setenv("DLS_CONNECTIONS__WAREHOUSE__URL", postgres.server.url(postgres.name, reader))
    assert list_tables(lake) == [TableName("sales.orders", "warehouse")]
    with open_table(lake, "sales.orders", "warehouse") as opened:
        table = Measurer(opened)
        assert table.values(rule("row_count"), rule("table_size"), sql("select id from ${tableName}")) == [
            1,
            8192,
            1,
        ]
        assert "may not read" in table.error(sql("select count(*) from sales.wages"))
