from dataclasses import dataclass
from datetime import date

from dls_core.lake.tables.distinct import DistinctValues
from dls_core.lake.tables.meta_table import MetaTable


@dataclass
class Row:
    day: date
    name: str | None


def test_it_follows_the_table_and_reads_only_changed_days(lake):
    table = MetaTable(lake.store, "names", Row, "day")
    table.create()
    names = DistinctValues(table, "name", "name <> 'no'")
    assert names.current() == set()
    table.append([Row(date(2026, 1, 1), name) for name in ("a", "no", None)] + [Row(date(2026, 1, 2), "b")])
    assert names.current() == {"a", "b"}
    for old in (lake.store.root / "meta/names/day=2026-01-01").iterdir():
        old.unlink()
    table.append([Row(date(2026, 1, 3), "c")])
    table.update({"name": "d"}, "day = '2026-01-02'")
    assert names.current() == {"a", "c", "d"}
