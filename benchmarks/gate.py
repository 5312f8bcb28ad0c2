"""Small CSV files behind a monitor on `publish`, against the same files unguarded."""

import shutil
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import Measured, Result, in_turn, within
from loading import check_ids, settle
from peers import DLS, whole_process
from small_files import lake_with, write_orders

from dls_core.lake.catalog.documents import Change, Kind
from dls_core.lake.lake import Lake
from dls_core.quality.library import rule_key
from dls_core.quality.monitors.monitor import PUBLISH, Monitor
from dls_core.quality.rules.rule import Rule

_FILES, _ROWS_EACH = 200, 200
_DECLARED: dict[str, dict[str, object]] = {
    "has rows": {"metric": "row_count", "expect": "> 0"},
    "steady size": {"metric": "row_count", "baseline": "previous", "orange": 20, "red": 50},
    "has a customer": {"metric": "null_count", "columns": "customer", "expect": "= 0"},
    "unique id": {"metric": "duplicate_count", "columns": "id", "expect": "= 0"},
    "known status": {
        "metric": "invalid_count",
        "columns": "status",
        "values": ["new", "paid", "sent"],
        "expect": "= 0",
        "keep_rows": True,
    },
    "zip code": {"metric": "invalid_percent", "columns": "zip", "regex": "[0-9]{5}", "expect": "< 1"},
    "no refunds": {"metric": "min", "columns": "amount", "expect": ">= 0"},
    "every status": {"metric": "group_count", "columns": "status", "expect": "> 10"},
}
RULES = [
    Rule.model_validate({"name": name, "strength": "strong", **rule}) for name, rule in _DECLARED.items()
]


def results(folder: Path) -> Iterator[Result]:
    guarded, plain = in_turn(*(partial(_by_worker, folder / "lake", one) for one in (True, False)), rounds=5)
    workload = (
        f"{_FILES} small files behind {len(RULES)} rules on `publish`, whole process, against unguarded"
    )
    yield within(workload, guarded, plain, 1.5)


def guard(lake: Lake, table: str) -> Monitor:
    monitor = Monitor(name=table, table=table, trigger=PUBLISH, rules=tuple(rule.name for rule in RULES))
    rules = [Change(Kind.RULE, rule_key(table, rule.name), rule) for rule in RULES]
    lake.catalog.write([*rules, Change(Kind.MONITOR, monitor.name, monitor)], "bench")
    return monitor


def _by_worker(folder: Path, is_guarded: bool) -> Measured:
    lake = lake_with(folder, "orders")
    if is_guarded:
        guard(lake, "shop_orders")
    write_orders(folder / "landing", _FILES, _ROWS_EACH)
    settle()
    measured = whole_process(DLS, "worker", "--once", "--json", "--lake", folder)
    check_ids(Path(lake.published("shop_orders").url), _FILES * _ROWS_EACH)
    verdicts = Counter(lake.quality_results.read(columns=["verdict"])["verdict"].to_pylist())
    assert verdicts == ({"pass": _FILES * len(RULES) - 1, "no_baseline": 1} if is_guarded else {})
    shutil.rmtree(folder)
    return measured
