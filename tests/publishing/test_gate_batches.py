"""Files that the gate judges together fare exactly as they do one at a time."""

import json
from collections import Counter
from datetime import UTC, datetime, timedelta
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dls_core.lake.catalog.documents import Change, Kind
from dls_core.lake.queue.commands import Command
from dls_core.lake.tables.meta_table import MetaTable
from dls_core.publishing import publisher
from dls_core.quality.engines.duckdb_engine import DuckDbEngine
from dls_core.quality.library import rule_key
from dls_core.quality.monitors.monitor import Monitor
from dls_core.quality.rules.rule import Rule
from dls_core.quality.runs.problem_rows import read_problem_rows
from dls_core.quality.runs.stored_runs import runs_from
from dls_core.verifying.verify import verify
from tests.support.alerts import Clock
from tests.support.contracts import contract_of
from tests.support.faults import Killed, impatient
from tests.support.feeds import drop, published_rows, register, work
from tests.support.lakes import new_lake
from tests.support.worker import detect, errors, events, operations, send

pytestmark = pytest.mark.slow
in_the_lake = pytest.mark.parametrize("publish_to", ["delta"], indirect=True)

ZERO, STRONG = {"expect": "= 0"}, {"strength": "strong"}
UNIQUE = {"metric": "duplicate_count", "columns": "id", **ZERO, **STRONG}
STEADY = {"metric": "row_count", "baseline": "previous", "orange": 30, "red": 150, **STRONG}
RULES = [
    UNIQUE | {"keep_rows": True},
    STEADY,
    {"metric": "row_count", "baseline": "day_1", "orange": 40},
    {"metric": "null_percent", "columns": "amount", "expect": "< 20", "keep_rows": True},
    {"metric": "distinct_count", "columns": ["id", "kind"], "expect": "> 2"},
    {"metric": "min", "columns": "amount", "expect": ">= 0", **STRONG},
    {"metric": "avg", "columns": "amount", "baseline": "previous", "orange": 50},
    {"metric": "sum", "columns": "amount", "expected_value": 150, "tolerance_percent": 80},
    {"metric": "invalid_count", "columns": "kind", "values": ["a", "b"], "keep_rows": True, **ZERO},
    {"metric": "invalid_percent", "columns": "at", "between": ["$[yyyy-mm-dd hh24:mi]", None], **ZERO},
    {"metric": "freshness", "columns": "at", "expect": "< 20"},
    {"metric": "freshness", "expect": "< 1"},
    {"metric": "group_count", "columns": "kind", "baseline": "previous", "expect": ">= -2"},
    {"metric": "max", "columns": "extra", "expect": "< 2"},
]
OF_TAGS = [
    {"metric": "invalid_count", "columns": "value", "regex": "[a-z]", **ZERO, **STRONG},
    {"metric": "group_count", "columns": "value", "expect": "< 5"},
    {"metric": "row_count", "expect": "> 0"},
]


@pytest.fixture
def lake(tmp_path, publish_to):
    return publish_to(new_lake(tmp_path / "lake", Clock(datetime(2026, 3, 2, 8, tzinfo=UTC))))


def guard(lake, table, rules):
    connection = lake.sourcefiles()[0].target.connection
    named = [Rule(name=f"rule {number}", **rule) for number, rule in enumerate(rules)]
    monitor = Monitor(
        name=table, table=table, connection=connection, trigger="publish", rules=[one.name for one in named]
    )
    changes = [Change(Kind.RULE, rule_key(table, rule.name, connection), rule) for rule in named]
    lake.catalog.write([*changes, Change(Kind.MONITOR, table, monitor)], "test")


def some_records(dice, now):
    tags = dice.choice([[], ["t"], ["t", "u"]])
    records = [
        {
            "key": number,
            "id": number,
            "amount": dice.randrange(10_000) / 100,
            "kind": dice.choice("ab"),
            "at": (now + timedelta(minutes=dice.randrange(-90, 600))).isoformat(),
            "tags": tags,
        }
        for number in dice.sample(range(30), dice.randrange(3, 6))
    ]
    faults = [{"id": records[1]["id"]}, {"amount": -1}, {"amount": None}, {"amount": "some"}, {"kind": "c"}]
    faults += [{"kind": None}, {"tags": ["T"]}, {"tags": [*"abcd"]}, {"extra": 3}, {"key": None}]
    if dice.random() < 0.45:
        records[0] |= dice.choice(faults)
    return dice.choice(
        [records] * 12 + [[], [one | {"key": n, "id": n} for n, one in enumerate(records * 4)]]
    )


def all_about(lake, side):
    """What was stored for one source file, without what has to differ between two."""
    table, keys = f"shop_{side}", [one.file_key for one in events(lake) if one.sourcefile == side]
    runs = [run for run in runs_from(lake.quality_results.rows()) if side in run.monitor.name][::-1]
    names = {one.file_key: f"{one.file_name}@{one.detected_at}" for one in events(lake)}
    names |= {run.run_id: f"run {number}" for number, run in enumerate(runs)} | {side: "feed"}

    def plain(one):
        text = repr(one)
        for name, common in names.items():
            text = text.replace(name, common)
        return text

    alerts = [one for one in lake.alerts.rows("topic = 'quality'") if side in one.subject]
    kept = [read_problem_rows(lake, run, n) for run in runs for n in range(len(run.results))]
    return {
        "runs": [*map(plain, runs)],
        "problem rows": [sorted(map(plain, rows.to_pylist())) for rows in kept if rows],
        "alerts": [
            plain([one.change, one.severity, one.title, one.detail, one.link, sorted(map(plain, one.causes))])
            for one in sorted(alerts, key=lambda one: one.sequence)
        ],
        "operations": sorted(
            plain([one.file_key, one.target_table, one.status, one.rows_inserted, one.error])
            for one in operations(lake)
            if one.file_key in keys
        ),
        "rows": sorted(
            plain(row) for name in (table, f"{table}__tags") for row in published_rows(lake, name)
        ),
    }


@pytest.mark.parametrize(
    ("publish_to", "seed", "target"),
    [
        ("delta", 1, {"on_resend": "replace"}),
        ("delta", 2, {"method": "merge", "keys": "key", "on_missing_field": "publish"}),
        ("delta", 3, {"method": "replace_day"}),
        ("postgres", 4, {}),
    ],
    indirect=["publish_to"],
)
def test_runs_alerts_and_tables_are_the_same(lake, monkeypatch, seed, target):
    monkeypatch.setenv("DLS_QUALITY__MAX_GROUPS", "3")
    judged_together, sizes, dice = publisher.judged_together, [], Random(seed)

    def grouped(lake, target, guards, staged):
        alone = target.name == "shop_right"
        for group in ([file] for file in staged) if alone else judged_together(lake, target, guards, staged):
            sizes.append(len(group))
            yield group

    monkeypatch.setattr(publisher, "judged_together", grouped)
    for side in ("left", "right"):
        register(lake, name=side, file_type="json", target=target)
        guard(lake, f"shop_{side}", RULES)
        guard(lake, f"shop_{side}__tags", OF_TAGS)
    for _ in range(3):
        # Names come again, and days come in any order, so some files are resent and some are late.
        for number in dice.sample(range(24), 8):
            content = json.dumps(some_records(dice, lake.clock()))
            for side in ("left", "right"):
                drop(lake, f"shop/{side}_{number}", content, lake.clock() - timedelta(number % 15))
            if dice.random() < 0.4:
                detect(lake)
                lake.clock.advance(minutes=20)
        detect(lake)
        lake.clock.advance(minutes=1)
        work(lake)
        lake.clock.advance(days=1)

    together, alone = all_about(lake, "left"), all_about(lake, "right")
    for part in alone:
        assert together[part] == alone[part] != [], part
    assert max(sizes) >= 4
    assert {row.held_back for row in lake.quality_results.rows()} == {True, False}


def deliver(lake, files):
    for number, ids in files.items():
        drop(lake, f"shop/orders_{number}.csv", "\n".join(map(str, ["id", *ids])), lake.clock())


def ids(lake):
    return sorted(int(row["id"]) for row in published_rows(lake))


def guarded_table(lake, *rules):
    register(lake)
    guard(lake, "shop_orders", rules)
    deliver(lake, {0: [0, 100]})
    work(lake)


@in_the_lake
def test_a_batch_costs_one_query_and_one_commit_of_each_table(lake, monkeypatch):
    register(lake)
    guard(lake, "shop_orders", [UNIQUE, STEADY])
    deliver(lake, {n: [n, n if n % 10 == 5 else 100 + n] for n in range(1, 31)})
    done = Counter()
    for owner, name in ((DuckDbEngine, "select"), (MetaTable, "append"), (MetaTable, "read")):
        real = getattr(owner, name)

        def counted(self, *given, real=real, name=name, **more):
            done[name, getattr(self, "name", None)] += 1
            return real(self, *given, **more)

        monkeypatch.setattr(owner, name, counted)
    work(lake)
    assert (len(ids(lake)), sorted(errors(lake))) == (54, [f"orders_{n}.csv" for n in (15, 25, 5)])
    assert done["select", None] == done["append", "claims"] == done["append", "quality_results"] == 1
    assert max(done.values()) < 15


@pytest.mark.parametrize(
    ("publish_to", "table"),
    [("delta", "quality_results"), ("delta", "alerts"), ("postgres", "quality_results")],
    indirect=["publish_to"],
)
def test_a_worker_killed_before_a_record_judges_the_batch_again(lake, table):
    guarded_table(lake, UNIQUE, STEADY)
    deliver(lake, {1: [1, 101], 2: [2, 2], 3: [3, 103]})
    append = MetaTable.append

    def append_or_die(self, rows):
        if self.name == table:
            raise Killed
        append(self, rows)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):
        patch.setattr(MetaTable, "append", append_or_die)
        work(impatient(lake))
    work(impatient(lake))
    assert (ids(lake), list(errors(lake))) == ([0, 1, 3, 100, 101, 103], ["orders_2.csv"])
    judged = {(row.file_name, row.held_back) for row in lake.quality_results.rows()}
    assert judged == {(f"orders_{n}.csv", n == 2) for n in range(4)}
    assert [one.title for one in lake.alerts.rows("topic = 'quality' and severity = 'critical'")] == [
        "shop_orders on shop_orders blocked a delivery"
    ]
    assert verify(lake).findings == []


@in_the_lake
def test_publish_anyway_lets_only_its_own_files_of_a_batch_through(lake):
    guarded_table(lake, UNIQUE)
    deliver(lake, {1: [1, 1], 2: [2, 2], 3: [3, 3]})
    work(lake)
    send(lake, Command.PUBLISH_ANYWAY, "orders_1.csv")
    send(lake, Command.RESTART, "orders_2.csv")
    send(lake, Command.PUBLISH_ANYWAY, "orders_3.csv")
    work(lake)
    assert (ids(lake), list(errors(lake))) == ([0, 1, 1, 3, 3, 100], ["orders_2.csv"])


@in_the_lake
def test_a_query_that_fails_on_one_file_fails_no_other(lake):
    register(lake, file_type="parquet")
    guard(lake, "shop_orders", [{"metric": "sum", "columns": "amount", "expect": "> 0", **STRONG}])
    for number, amount in enumerate([1, 2, 9 * 10**37, 4]):
        rows = pa.table({"id": [number] * 2, "amount": pa.array([amount] * 2, pa.decimal128(38, 0))})
        pq.write_table(rows, drop(lake, f"shop/orders_{number}.parquet", ""))
    work(lake)
    assert (ids(lake), list(errors(lake))) == ([0, 0, 1, 1, 3, 3], ["orders_2.parquet"])
    assert "too large" in errors(lake)["orders_2.parquet"]


@in_the_lake
def test_table_size_is_that_of_each_file(lake):
    guarded_table(lake, {"metric": "table_size", "expect": "< 5000", **STRONG})
    deliver(lake, {1: [1], 2: range(1000, 3000), 3: [3]})
    work(lake)
    assert (ids(lake), list(errors(lake))) == ([0, 1, 3, 100], ["orders_2.csv"])


@in_the_lake
def test_a_column_that_only_looks_hidden_is_measured_once_its_table_exists(lake):
    register(lake)
    hidden = {"dataType": "Varchar", "excludeFromProfiling": True}
    contract = contract_of(id="Integer", pin=hidden, pins="Integer")
    contract = contract.model_copy(update={"system": "shop", "sourcefile": "orders", "version": 1})
    lake.catalog.write([Change(Kind.CONTRACT, "shop/orders", contract)], "test")
    guard(lake, "shop_orders", [{"metric": "max", "columns": "pins", "baseline": "previous", "red": 50}])
    for number in range(3):
        drop(lake, f"shop/orders_{number}.csv", f"id,pin,pins\n{number},x,4\n", lake.clock())
    work(lake)
    verdicts = [run.verdict for run in runs_from(lake.quality_results.rows())]
    assert verdicts[::-1] == ["error", "no_baseline", "pass"]
