"""The unpublished files of all time, and their operations, without the history around them."""

from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime
from functools import partial

from duckdb import DuckDBPyConnection

from dls_core.trace.mirroring.event_days import Mark, Snapshot
from dls_core.trace.mirroring.folded_table import FoldedTable, on_days, run_on, transaction
from dls_core.trace.mirroring.folds import OPERATIONS
from dls_core.trace.mirroring.resends import Resends
from dls_core.trace.statuses import Status

# The keys of the unpublished files that were skipped, whenever that was.
SKIPPED_LEFTOVERS = f"""
    with parts as (from leftover_operations)
    select file_key from ({OPERATIONS.merge}) where outcome = '{Status.SKIPPED}' and file_key is not null"""


class Leftovers:
    """Keeps `leftover_files`, `resent_files` and `leftover_operations`, which has a row for each day."""

    def __init__(self, db: DuckDBPyConnection, files: FoldedTable, operations: FoldedTable) -> None:
        self._db = db
        self._files, self._operations = files, operations
        self._resends = Resends(db)
        self._first_day = date.max
        self._kept = {
            files: "published_at is null",
            operations: f"outcome = '{Status.SKIPPED}' or file_key in (select file_key from leftover_files)",
        }
        self._marks: dict[FoldedTable, dict[date, Mark]] = {table: {} for table in self._kept}
        for table in self._kept:
            db.execute(f"create table leftover_{table.fold.table} as from {table.fold.table} limit 0")

    def catch_up(self, now: datetime, since: date) -> None:
        if since < self._first_day:
            # Older files may have operations on days that were sifted without them.
            self._db.execute("delete from leftover_operations")
            self._marks[self._operations], self._first_day = {}, since
        for table in self._kept:
            self._follow(table, now)
        self._resends.catch_up()

    def _follow(self, table: FoldedTable, now: datetime) -> None:
        marks = self._marks[table]
        with table.events.latest() as snapshot:
            days = (day for day in {*snapshot.marks, *marks} if day >= self._first_day)
            latest = {day: snapshot.marks.get(day, Mark()) for day in days}
            changed = {day: mark for day, mark in latest.items() if mark != marks.get(day)}
            # A day that changed once will change again, so it is held and then costs only its commits.
            held = [day for day in changed if day in table.days or (day in marks and snapshot.plain)]
            if held:
                table.catch_up(snapshot, held, now)
                self._copy(table, held)
            with ThreadPoolExecutor(2) as sifters:
                list(sifters.map(partial(self._sift, table, snapshot), changed.keys() - held))
            marks |= changed

    def _copy(self, table: FoldedTable, days: list[date]) -> None:
        name, kept = table.fold.table, self._kept[table]
        with transaction(self._db):
            self._db.execute(f"delete from leftover_{name} where {on_days(days)}")
            self._db.execute(f"insert into leftover_{name} from {name} where {on_days(days)} and ({kept})")
        for day in days if table is self._files else ():
            self._resends.note_day(self._db, day, f"from {name} where {on_days([day])}")

    def _sift(self, table: FoldedTable, snapshot: Snapshot, day: date) -> None:
        fold, kept = table.fold, self._kept[table]
        folded = fold.of_day(day, snapshot.whole_day(day))
        with self._db.cursor() as db, transaction(db):
            db.execute(f"delete from leftover_{fold.table} where day = ?", [day])
            run_on(db, folded, f"insert into leftover_{fold.table} from ({fold.rows}) where {kept}")
            if table is self._files:
                db.register("folded", folded)
                self._resends.note_day(db, day, fold.rows)
