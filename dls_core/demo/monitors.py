"""The sample business's monitors: one that guards each delivery, and two that run every night."""

from datetime import datetime, time, timedelta
from typing import Any

from dls_core.demo.feeds import TIME_ZONE
from dls_core.lake.catalog.documents import Change, Kind
from dls_core.lake.lake import Lake
from dls_core.quality.baselines.backfill import backfill, rules_with_a_past
from dls_core.quality.library import all_monitors, rule_key
from dls_core.quality.monitors.monitor import Monitor
from dls_core.quality.rules.rule import Rule
from dls_core.quality.runs.run import RunKind
from dls_core.quality.runs.running import evaluate, record

_NIGHTLY_AT = time(3)
_NIGHTLY = f"{_NIGHTLY_AT.minute} {_NIGHTLY_AT.hour} * * *"


def _rule(name: str, metric: str, **more: Any) -> Rule:
    return Rule.model_validate({"name": name, "metric": metric} | more)


_RULES = {
    Monitor(name="returns_gate", table="shop_returns", trigger="publish"): (
        _rule("has rows", "row_count", expect="> 0", strength="strong"),
        _rule(
            "refunds are positive",
            "invalid_count",
            columns="refund",
            between=(0, None),
            expect="= 0",
            strength="strong",
            keep_rows=True,
        ),
    ),
    Monitor(name="sales_nightly", table="stores_sales", trigger=_NIGHTLY, range="sold_on=$[yyyy-mm-dd-1]"): (
        _rule("volume", "row_count", baseline="avg_7d", orange="20%", red="50%"),
        _rule("usual basket", "avg", columns="amount", baseline="dynamic"),
        _rule("receipts are unique", "duplicate_count", columns="receipt_no", expect="= 0", keep_rows=True),
    ),
    Monitor(name="orders_nightly", table="shop_orders", trigger=_NIGHTLY): (
        _rule("orders are unique", "duplicate_count", columns="order_id", expect="= 0", strength="strong"),
        _rule(
            "known status",
            "invalid_count",
            columns="status",
            values=["new", "paid", "cancelled"],
            expect="= 0",
        ),
        _rule(
            "no line without an order",
            "sql",
            sql="select count(*) from shop_orders__lines\n"
            "where _parent_id not in (select _row_id from ${tableName})",
            figure=True,
            expect="= 0",
        ),
    ),
}


def register_monitors(lake: Lake, author: str) -> None:
    changes = []
    for monitor, rules in _RULES.items():
        changes += [Change(Kind.RULE, rule_key(monitor.table, rule.name), rule) for rule in rules]
        named = monitor.model_copy(update={"rules": tuple(rule.name for rule in rules)})
        changes.append(Change(Kind.MONITOR, monitor.name, named))
    lake.catalog.write(changes, author)


def run_past_nights(lake: Lake, since: datetime) -> None:
    """Backfills the nightly monitors' history, since the scheduler runs no slot from before a monitor
    existed.
    """
    now = lake.clock().astimezone(TIME_ZONE)
    first = since.astimezone(TIME_ZONE).date() + timedelta(days=1)
    last = now.date() - timedelta(days=now.time() < _NIGHTLY_AT)
    for monitor in all_monitors(lake):
        if monitor.trigger == _NIGHTLY:
            if first < last and rules_with_a_past(lake, monitor):
                backfill(lake, monitor, first, last - timedelta(days=1), lambda _done, _total: None)
            at = datetime.combine(last, _NIGHTLY_AT, TIME_ZONE)
            record(lake, [evaluate(lake, monitor, RunKind.MANUAL, at)])
