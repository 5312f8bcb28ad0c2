"""Twenty rules on a Parquet file, against one DuckDB query written for the same values, and against Soda."""

import json
import math
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import sqlglot.dialects.duckdb  # noqa: F401 (sqlglot would import it while the clock runs)
from harness import Result, faster, in_turn, measure, within
from order_tables import write_flat
from peers import DLS, peer_python, whole_process

from dls_core.actions.standalone_rules import check_path

AT = datetime(2026, 2, 1, tzinfo=UTC)
EMAIL = r"[^@]+@[^@]+\.\w+"
# The metric, its columns, its other keys, and the same value in SQL.
CHECKS = [
    ("row_count", [], {}, "count(*)"),
    *(("null_count", [name], {}, f"count(*) - count({name})") for name in ("id", "customer", "email")),
    ("null_percent", ["note"], {}, "100 * (count(*) - count(note)) / count(*)"),
    ("duplicate_count", ["id"], {}, "count(id) - count(distinct id)"),
    ("duplicate_count", ["customer", "items"], {}, "count(*) - count(distinct (customer, items))"),
    *(("distinct_count", [name], {}, f"count(distinct {name})") for name in ("customer", "status")),
    *((metric, ["amount"], {}, f"{metric}(amount)") for metric in ("min", "max", "avg", "sum")),
    ("sum", ["price"], {}, "sum(price)"),
    ("max", ["items"], {}, "max(items)"),
    ("invalid_count", ["status"], {"values": ["new", "paid"]}, "count_if(status not in ('new', 'paid'))"),
    ("invalid_count", ["items"], {"between": [1, 18]}, "count_if(items not between 1 and 18)"),
    ("invalid_count", ["amount"], {"between": [0, 900]}, "count_if(amount not between 0 and 900)"),
    ("invalid_count", ["email"], {"regex": EMAIL}, f"count_if(not regexp_full_match(email, '{EMAIL}'))"),
    ("freshness", ["placed"], {}, f"({AT.timestamp()} - epoch(max(placed))) / 3600"),
]


def results(folder: Path) -> Iterator[Result]:
    soda, table = peer_python("soda"), write_flat(folder / "orders.parquet")
    rules, contract = folder / "rules.yaml", folder / "contract.yaml"
    rules.write_text(json.dumps({"rules": _rules()}, indent=1))
    contract.write_text(json.dumps(_soda_contract(), indent=1))

    ours, query = in_turn(
        partial(measure, by_rules, rules, table), partial(measure, by_one_query, table), rounds=7
    )
    _check(ours.answer, query.answer)
    yield within("Checks, 20 rules on 2,000,000 rows, against one fused query", ours, query, 1.2)

    ours, theirs = in_turn(
        partial(whole_process, DLS, "quality", "check", rules, table, "--at", AT.isoformat(), "--json"),
        partial(
            whole_process, soda, Path(__file__).with_name("with_soda.py"), contract, table, AT.isoformat()
        ),
        rounds=5,
    )
    _check([one["value"] for one in ours.answer["results"]], query.answer)
    _check([theirs.answer[str(number)] for number in range(len(CHECKS))], query.answer)
    yield faster("Checks, 20 rules, whole process, against Soda", ours, theirs, 1)


def by_rules(rules: Path, table: Path) -> list[Any]:
    """What `dls quality check` does."""
    return [result.measurement.value for result in check_path(rules, table, AT)]


def by_one_query(table: Path) -> tuple[Any, ...]:
    with duckdb.connect() as db:
        db.execute("set enable_progress_bar = false")
        return db.sql(f"select {', '.join(check[-1] for check in CHECKS)} from '{table}'").fetchall()[0]


def _rules() -> list[dict[str, Any]]:
    return [
        {"name": f"rule_{number}", "metric": metric, "columns": columns, "expect": ">= 0", **more}
        for number, (metric, columns, more, _) in enumerate(CHECKS)
    ]


def _soda_contract() -> dict[str, Any]:
    on_table, by_column = [], {}
    for number, (metric, columns, more, sql) in enumerate(CHECKS):
        kind, keys = _soda_check(metric, columns, more, sql)
        keys["threshold"] = {"must_be_greater_than_or_equal": 0, **keys.get("threshold", {})}
        check = {kind: {"name": str(number), "qualifier": str(number), **keys}}
        is_on_column = len(columns) == 1 and kind not in ("metric", "freshness")
        (by_column.setdefault(columns[0], []) if is_on_column else on_table).append(check)
    listed = [{"name": name, "checks": checks} for name, checks in by_column.items()]
    return {"dataset": "bench/main/orders", "checks": on_table, "columns": listed}


def _soda_check(
    metric: str, columns: list[str], more: dict[str, Any], sql: str
) -> tuple[str, dict[str, Any]]:
    match metric, more:
        case "row_count", _:
            return metric, {}
        case "null_count" | "null_percent", _:
            return "missing", {"threshold": {"metric": metric.removeprefix("null_")}}
        case "duplicate_count", _:
            return "duplicate", {"columns": columns} if len(columns) > 1 else {}
        case "distinct_count", _:
            return "metric", {"expression": sql}
        case "freshness", _:
            return metric, {"column": columns[0], "threshold": {"unit": "hour"}}
        case "invalid_count", {"values": values}:
            return "invalid", {"valid_values": values}
        case "invalid_count", {"between": [low, high]}:
            return "invalid", {"valid_min": low, "valid_max": high}
        case "invalid_count", {"regex": regex}:
            return "invalid", {"valid_format": {"name": "email", "regex": f"^{regex}$"}}
    return "aggregate", {"function": metric}


def _check(values: list[Any], expected: tuple[Any, ...]) -> None:
    for check, value, right in zip(CHECKS, values, expected, strict=True):
        assert math.isclose(value, right), (check, value, right)
