"""A cache of all unpublished files and their operations, without the rest of the history."""

from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime
from functools import partial

import pyarrow as pa
from duckdb import DuckDBPyConnection

from dls_core.lake.sql import literal, one_of
from dls_core.trace.cache.event_days import DayFiles, Snapshot
from dls_core.trace.cache.folded_table import FoldedTable, run_on, transaction
from dls_core.trace.cache.folds import OPERATIONS
from dls_core.trace.statuses import Status

_YEAR_FIRST = r"(?:19|20)\d\d[-_.]?[01]\d[-_.]?[0-3]\d"
_YEAR_LAST = r"[0-3]\d[-_.]?[0-3]\d[-_.]?(?:19|20)\d\d"
# Matches a file name up to the end of its date. What follows is a time, or a suffix such as _v2.
_DATED_NAME = rf"^((?:.*?\D)??(?:{_YEAR_FIRST}|{_YEAR_LAST}))(?:\d{{4}}|\d{{6}})?(?:\D|$)"
# Hashes, so that a million published files take 24 MB.
_NAMES = f"""detected_at, if(landing_url is null, null, hash(landing_url)) as path,
    list_transform([regexp_extract(file_name, {literal(_DATED_NAME)}, 1)],
        lambda name: if(name <> '', hash(source, name), null))[1] as dated_name"""

_RESENT = f"""
    with unpublished as (select file_key, source, day, {_NAMES} from unpublished_files)
    select file_key, source, true, old.dated_name is not null, old.day as day, new.day as later_day
    from unpublished old join published new on old.path = new.path and new.detected_at > old.detected_at
    union
    select file_key, source, false, true, old.day, new.day
    from unpublished old join published new
        on old.dated_name = new.dated_name and new.detected_at > old.detected_at"""


class Resends:
    """Maintains `resent_files`: unpublished files whose path or dated name was published later."""

    def __init__(self, db: DuckDBPyConnection) -> None:
        self._db = db
        self._published: dict[date, pa.Table] = {}
        self._changed: set[date] = set()
        db.execute(
            """create table resent_files
               (file_key text, source text, same_path bool, is_dated bool, day date, later_day date)"""
        )

    def note_day(self, db: DuckDBPyConnection, day: date, files: str) -> None:
        """Records the names of a day's published files. The query `files` selects all of that day's files."""
        query = f"select day, {_NAMES} from ({files}) where published_at is not null"
        self._published[day] = db.sql(query).to_arrow_table()
        self._changed.add(day)

    def catch_up(self) -> None:
        """Matches again only the pairs of which one file lies in a changed day, which is usually today."""
        if not self._changed:
            return
        first = min(self._changed)
        changed = f"{one_of('day', self._changed)} or {one_of('later_day', self._changed)}"
        with self._db.cursor() as db, transaction(db):
            later = [names for day, names in self._published.items() if day >= first]
            db.register("published", pa.concat_tables(later))
            db.execute(f"delete from resent_files where {changed}")
            db.execute(f"insert into resent_files from ({_RESENT}) where {changed}")
        self._changed = set()


# Selects the keys of the unpublished files that were ever skipped.
SKIPPED_FILES = f"""
    with parts as (from unpublished_operations)
    select file_key from ({OPERATIONS.merge})
    where outcome = {literal(Status.SKIPPED)} and file_key is not null"""


class UnpublishedFiles:
    """Maintains the tables `unpublished_files`, `resent_files` and `unpublished_operations`.

    An operation has a row for each day on which it has events.
    """

    def __init__(self, db: DuckDBPyConnection, files: FoldedTable, operations: FoldedTable) -> None:
        self._db = db
        self._files, self._operations = files, operations
        self._resends = Resends(db)
        self._first_day = date.max
        self._kept = {
            files: "published_at is null",
            operations: f"outcome = {literal(Status.SKIPPED)} "
            "or file_key in (select file_key from unpublished_files)",
        }
        self._files_by_day: dict[FoldedTable, dict[date, DayFiles]] = {table: {} for table in self._kept}
        for table in self._kept:
            db.execute(f"create table unpublished_{table.fold.table} as from {table.fold.table} limit 0")

    def catch_up(self, now: datetime, since: date) -> None:
        if since < self._first_day:
            # Older files may have operations on days that were already filtered without them.
            self._db.execute("delete from unpublished_operations")
            self._files_by_day[self._operations], self._first_day = {}, since
        for table in self._kept:
            self._follow(table, now)
        self._resends.catch_up()

    def _follow(self, table: FoldedTable, now: datetime) -> None:
        files_by_day = self._files_by_day[table]
        with table.events.latest() as snapshot:
            days = (day for day in {*snapshot.files_by_day, *files_by_day} if day >= self._first_day)
            latest = {day: snapshot.files_by_day.get(day, DayFiles()) for day in days}
            changed = {
                day: day_files for day, day_files in latest.items() if day_files != files_by_day.get(day)
            }
            # A day that changed once will change again, so cache it whole and then read only its new commits.
            held = [day for day in changed if day in table.days or (day in files_by_day and snapshot.plain)]
            if held:
                table.catch_up(snapshot, held, now)
                self._copy(table, held)
            with ThreadPoolExecutor(2) as sifters:
                list(sifters.map(partial(self._sift, table, snapshot), changed.keys() - held))
            files_by_day |= changed

    def _copy(self, table: FoldedTable, days: list[date]) -> None:
        name, kept = table.fold.table, self._kept[table]
        with transaction(self._db):
            self._db.execute(f"delete from unpublished_{name} where {one_of('day', days)}")
            self._db.execute(
                f"insert into unpublished_{name} from {name} where {one_of('day', days)} and ({kept})"
            )
        for day in days if table is self._files else ():
            self._resends.note_day(self._db, day, f"from {name} where {one_of('day', [day])}")

    def _sift(self, table: FoldedTable, snapshot: Snapshot, day: date) -> None:
        fold, kept = table.fold, self._kept[table]
        folded = fold.of_day(day, snapshot.whole_day(day))
        with self._db.cursor() as db, transaction(db):
            db.execute(f"delete from unpublished_{fold.table} where day = $day", {"day": day})
            insert = f"insert into unpublished_{fold.table} by name from ({fold.rows}) where {kept}"
            run_on(db, folded, insert)
            if table is self._files:
                db.register("folded", folded)
                self._resends.note_day(db, day, fold.rows)
