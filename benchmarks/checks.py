"""Twenty rules on a Parquet file of 2,000,000 rows, against one DuckDB query written for the same values."""

import math
import statistics
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import duckdb

from dls_core.quality.ranges import Range
from dls_core.quality.rules import Rule
from dls_core.quality.tables import open_path

AT = datetime(2026, 2, 1, tzinfo=UTC)
EMAIL = r"[^@]+@[^@]+\.\w+"
ROWS = """
    select range as id, hash(range) % 200000 as customer,
           ['new', 'paid', 'sent', 'lost'][(hash(range + 1) % 4)::int + 1] as status,
           hash(range + 2) % 100000 / 100 as amount, (hash(range + 3) % 20)::int as items,
           'u' || hash(range) % 500000 || '@example.com' as email,
           case when range % 17 > 0 then 'n' || range % 1000 end as note,
           timestamp '2026-01-01' + to_seconds(range) as placed, (range % 1000 / 10)::decimal(9, 2) as price
    from range(2000000)"""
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


def main():
    seconds = {by_rules: [], by_one_query: []}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "orders.parquet"
        duckdb.sql(ROWS).write_parquet(str(path))
        for _ in range(7):
            answers = []
            for way, taken in seconds.items():
                start = time.perf_counter()
                answers.append(way(path))
                taken.append(time.perf_counter() - start)
            assert all(math.isclose(*pair) for pair in zip(*answers, strict=True))
    rules, query = map(statistics.median, seconds.values())
    print(f"{len(CHECKS)} rules {rules:.2f} s, one query {query:.2f} s, ratio {rules / query:.2f}")


def by_rules(path):
    rules = [
        Rule(name=metric, metric=metric, columns=columns, expect=">= 0", **more)
        for metric, columns, more, _ in CHECKS
    ]
    with open_path(path) as table:
        return [measurement.value for measurement in table.measure(rules, Range(), AT, UTC)]


def by_one_query(path):
    with duckdb.connect() as db:
        return db.sql(f"select {', '.join(check[-1] for check in CHECKS)} from '{path}'").fetchall()[0]


if __name__ == "__main__":
    main()
