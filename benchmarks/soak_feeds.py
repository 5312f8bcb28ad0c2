"""The soak run's deliveries, and the rows that they must leave, worked out without the product's code."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from itertools import groupby
from pathlib import Path
from random import Random

import pyarrow as pa
from deltalake import DeltaTable

TARGETS = {
    "append": {"on_resend": "replace"},
    "overwrite": {"method": "overwrite"},
    "merge": {"method": "merge", "keys": ["id"]},
    "replace_day": {"method": "replace_day"},
    "guarded": {},
}
MONITOR = {
    "name": "weights",
    "table": "soak_guarded__lines__parcels",
    "trigger": "publish",
    "rules": [
        {"name": "lightest", "metric": "min", "columns": "grams", "expect": ">= 0", "strength": "strong"}
    ],
}
# By level: its table's suffix, and the one column of it that the contract makes an integer.
LEVELS = {
    "$": ("", "id"),
    "$.lines[]": ("__lines", "line"),
    "$.lines[].parcels[]": ("__lines__parcels", "grams"),
}
_START = datetime(2025, 1, 1, tzinfo=UTC)
_MERGE_KEYS = 2000


@dataclass(frozen=True, eq=False)
class Delivery:
    feed: str
    path: str
    named_day: date | None
    modified_at: datetime
    records: list[dict]
    # The gate must stop it.
    is_bad: bool = False

    @property
    def business_date(self) -> date:
        return self.named_day or self.modified_at.date()


def plan_deliveries(count: int, dice: Random) -> list[Delivery]:
    """In the order that they are dropped. Many are late, and some paths come again."""
    planned: list[Delivery] = []
    latest: dict[str, dict[str, Delivery]] = defaultdict(dict)
    for number in range(count):
        feed, now = list(TARGETS)[number % len(TARGETS)], _START + timedelta(hours=2 * number)
        records = _records(number, dice)
        if feed != "guarded" and latest[feed] and dice.random() < 0.25:
            earlier = dice.choice([*latest[feed].values()][-10:])
            taken = {record["id"] for record in earlier.records}
            grown = earlier.records + [record for record in records if record["id"] not in taken]
            one = replace(earlier, modified_at=now, records=dice.choice([earlier.records, grown, records]))
        else:
            day = dice.choice([None, (now - timedelta(days=dice.randrange(4))).date()])
            # No two times are the same, so that the order of detection decides nothing.
            late = timedelta(hours=2 * dice.randrange(40), seconds=number + 1)
            is_bad = feed == "guarded" and dice.random() < 0.15
            if is_bad:
                records[0]["lines"][0]["parcels"][0]["grams"] = -1
            one = Delivery(
                feed, f"soak/{feed}_{day or 'any'}_n{number}.json", day, now - late, records, is_bad
            )
        planned.append(one)
        latest[feed][one.path] = one
    return planned


def differences(
    lake: Path, deliveries: list[Delivery], withdrawn: Collection[Delivery]
) -> dict[str, tuple[int, int, int]]:
    """By feed: the rows expected in all three tables, those lost, and those doubled or stray."""
    found = {}
    for feed in TARGETS:
        sent = [one for one in deliveries if one.feed == feed and not one.is_bad]
        expected = _rows_of(_surviving(feed, _new_data(sent, withdrawn)))
        present = _published(lake / "published", f"soak_{feed}")
        found[feed] = (expected.total(), (expected - present).total(), (present - expected).total())
    return found


def _records(number: int, dice: Random) -> list[dict]:
    """The first has a line with a parcel, so that every file has every level."""
    return [
        {
            "id": key,
            "customer": {"delivery": number},
            "lines": [
                {
                    "line": line,
                    "parcels": [
                        {"grams": dice.randrange(9000)} for _ in range(dice.randint(0 if position else 1, 2))
                    ],
                }
                for line in range(dice.randint(0 if position else 1, 3))
            ],
        }
        for position, key in enumerate(dice.sample(range(_MERGE_KEYS), dice.randint(5, 25)))
    ]


def _new_data(deliveries: list[Delivery], withdrawn: Collection[Delivery]) -> list[Delivery]:
    """Oldest first, without repeats, withdrawn files and the versions that a file has outgrown."""
    found = []
    for _, versions in groupby(sorted(deliveries, key=lambda one: one.path), lambda one: one.path):
        kept = _without_repeats([one for one in _without_repeats([*versions]) if one not in withdrawn])
        found += [
            one
            for one, later in zip(kept, [*kept[1:], None], strict=False)
            if not later or later.records[: len(one.records)] != one.records
        ]
    return sorted(found, key=lambda one: (one.business_date, one.modified_at))


def _without_repeats(versions: list[Delivery]) -> list[Delivery]:
    return [next(same) for _, same in groupby(versions, lambda one: one.records)]


def _surviving(feed: str, deliveries: list[Delivery]) -> list[tuple[Delivery, dict]]:
    if feed == "merge":
        return [*{record["id"]: (one, record) for one in deliveries for record in one.records}.values()]
    newest = {
        {"overwrite": None, "replace_day": one.business_date}.get(feed, one.path): one for one in deliveries
    }
    return [(one, record) for one in newest.values() for record in one.records]


def _rows_of(records: list[tuple[Delivery, dict]]) -> Counter:
    """Each row as its own values after those of its ancestors."""
    rows: Counter = Counter()
    for one, record in records:
        top = (Path(one.path).name, one.business_date, record["customer"]["delivery"], record["id"])
        rows[top] += 1
        for line in record["lines"]:
            rows[*top, line["line"]] += 1
            rows.update((*top, line["line"], parcel["grams"]) for parcel in line["parcels"])
    return rows


def _published(folder: Path, table: str) -> Counter:
    """Nothing is cast, so a column that the contract has not typed differs in every row."""
    rows: Counter = Counter()
    by_id: dict[str | None, tuple] = {None: ()}
    for suffix, column in LEVELS.values():
        columns = [column] if suffix else ["_file_name", "_business_date", "customer__delivery", column]
        for row in pa.table(DeltaTable(folder / f"{table}{suffix}").scan()).to_pylist():
            values = (*by_id.get(row.get("_parent_id"), ("orphan",)), *(row[name] for name in columns))
            by_id[row["_row_id"]] = values
            rows[values] += 1
    return rows
