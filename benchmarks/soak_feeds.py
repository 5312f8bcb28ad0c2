"""The soak run's deliveries, and the rows that they must leave, worked out without the product's code."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

import pyarrow as pa
from deltalake import DeltaTable

TARGETS = {
    "append": {"on_resend": "replace"},
    "overwrite": {"method": "overwrite"},
    "merge": {"method": "merge", "keys": ["id"]},
}
_FIRST_SECOND = 1_767_225_600
_MERGE_KEYS = 3000


@dataclass(frozen=True)
class Delivery:
    method: str
    path: str
    modified_at: int
    records: list[dict]


def plan_deliveries(count: int, dice: Random) -> list[Delivery]:
    """In the order that they are dropped. Some are late, and some paths come again."""
    planned: list[Delivery] = []
    by_path: dict[str, list[Delivery]] = defaultdict(list)
    for number in range(count):
        method = list(TARGETS)[number % 3]
        at = _FIRST_SECOND + 100 * number
        one = Delivery(
            method, f"soak/{method}_{number}.json", at - dice.randrange(5000), _records(number, dice)
        )
        if method == "append" and planned and dice.random() < 0.25:
            earlier = dice.choice(by_path[dice.choice(planned[::3][-30:]).path])
            records = dice.choice([earlier.records, one.records])
            one = replace(one, path=earlier.path, modified_at=at, records=records)
        planned.append(one)
        by_path[one.path].append(one)
    return planned


def differences(lake: Path, deliveries: list[Delivery]) -> dict[str, tuple[int, int, int]]:
    """By method: the rows expected in all three tables, those lost, and those doubled or stray."""
    found = {}
    for method in TARGETS:
        expected = _rows_of(_surviving(method, [one for one in deliveries if one.method == method]))
        present = _published(lake / "published", f"soak_{method}")
        found[method] = (expected.total(), (expected - present).total(), (present - expected).total())
    return found


def _records(number: int, dice: Random) -> list[dict]:
    return [
        {
            "id": key,
            "customer": {"delivery": number},
            "lines": [
                {
                    "line": line,
                    "parcels": [{"grams": dice.randrange(9000)} for _ in range(dice.randint(0, 2))],
                }
                for line in range(dice.randint(0 if position else 1, 3))
            ],
        }
        for position, key in enumerate(dice.sample(range(_MERGE_KEYS), dice.randint(5, 25)))
    ]


def _surviving(method: str, deliveries: list[Delivery]) -> list[dict]:
    ordered = sorted(deliveries, key=lambda one: (one.modified_at, one.path))
    if method == "overwrite":
        return ordered[-1].records
    if method == "merge":
        return list({record["id"]: record for one in ordered for record in one.records}.values())
    return [record for one in {one.path: one for one in ordered}.values() for record in one.records]


def _rows_of(records: list[dict]) -> Counter:
    """Each row as its own values after those of its ancestors."""
    rows: Counter = Counter()
    for record in records:
        rows[top := (record["id"], record["customer"]["delivery"])] += 1
        for line in record["lines"]:
            rows[*top, line["line"]] += 1
            rows.update((*top, line["line"], parcel["grams"]) for parcel in line["parcels"])
    return rows


def _published(folder: Path, table: str) -> Counter:
    rows: Counter = Counter()
    by_id: dict[str | None, tuple] = {None: ()}
    for suffix, columns in (
        ("", ["id", "customer__delivery"]),
        ("__lines", ["line"]),
        ("__lines__parcels", ["grams"]),
    ):
        for row in pa.table(DeltaTable(folder / f"{table}{suffix}").scan()).to_pylist():
            values = (*by_id.get(row.get("_parent_id"), ("orphan",)), *(int(row[name]) for name in columns))
            by_id[row["_row_id"]] = values
            rows[values] += 1
    return rows
