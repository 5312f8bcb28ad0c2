"""The unpublished files of all time, and their operations, without the history around them."""

from datetime import date, datetime

from duckdb import DuckDBPyConnection

from dls_core.trace.event_days import Mark
from dls_core.trace.folded_table import FoldedTable, run_on, transaction
from dls_core.trace.folds import OPERATIONS
from dls_core.trace.statuses import Status

# The keys of the unpublished files that were skipped, whenever that was.
SKIPPED_LEFTOVERS = f"""
    with parts as (from leftover_operations)
    select file_key from ({OPERATIONS.merge}) where outcome = '{Status.SKIPPED}' and file_key is not null"""


class Leftovers:
    """Keeps the tables `leftover_files` and `leftover_operations`. The latter has a row for each day."""

    def __init__(self, db: DuckDBPyConnection, files: FoldedTable, operations: FoldedTable) -> None:
        self._db = db
        self._kept = {
            files: "published_at is null",
            operations: f"outcome = '{Status.SKIPPED}' or file_key in (select file_key from leftover_files)",
        }
        self._marks: dict[FoldedTable, dict[date, Mark]] = {table: {} for table in self._kept}
        for table in self._kept:
            db.execute(f"create table leftover_{table.fold.table} as from {table.fold.table} limit 0")

    def catch_up(self, now: datetime) -> None:
        for table in self._kept:
            self._follow(table, now)

    def _follow(self, table: FoldedTable, now: datetime) -> None:
        name, kept, marks = table.fold.table, self._kept[table], self._marks[table]
        with table.events.latest() as snapshot:
            for day in {*snapshot.marks, *marks}:
                mark = snapshot.marks.get(day, Mark())
                if mark == marks.get(day):
                    continue
                # A day that changed once will change again, so it is held and then costs only its commits.
                held = day in table.days or (day in marks and snapshot.plain)
                if held:
                    table.catch_up(snapshot, [day], now)
                with transaction(self._db):
                    self._db.execute(f"delete from leftover_{name} where day = ?", [day])
                    if held:
                        copy = f"insert into leftover_{name} from {name} where day = ? and ({kept})"
                        self._db.execute(copy, [day])
                    else:
                        sift = f"insert into leftover_{name} from ({table.fold.rows}) where {kept}"
                        run_on(self._db, table.fold.of_day(day, snapshot.whole_day(day)), sift)
                marks[day] = mark
