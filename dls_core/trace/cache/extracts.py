"""Small extracts of the cached tables, which reach back as far as a question needs without the full rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, datetime

import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from dls_core.lake.clock import Clock
from dls_core.lake.sql import literal, one_of
from dls_core.lake.tables.rows import WITHDRAWN, Step
from dls_core.trace.cache.cached_table import KEEP_UNUSED_DAYS_FOR, CachedTable, is_recent
from dls_core.trace.cache.given_files import GivenFiles, LeftOut
from dls_core.trace.cache.loading import DayLoader
from dls_core.trace.cache.snapshots import DayFiles
from dls_core.trace.cache.tables import FULL_URLS
from dls_core.trace.statuses import Status, statuses_of

_NO_KEYS = pa.chunked_array([], pa.string())


@dataclass(frozen=True)
class ExtractSpec:
    # SQL for the extract's columns and its rows. The condition may read `given`, a table of file keys,
    # if the columns have `file_number`.
    columns: str
    where: str = "true"
    # Shortcuts for a day that is not cached, which leave out what the extract has no use for: columns of the
    # event table, and then a filter that also gets the given keys.
    unread: tuple[str, ...] = ()
    needed: Callable[[pa.Table, pa.ChunkedArray], pa.Table] = lambda events, _: events


def _of_unpublished_files(events: pa.Table, _: pa.ChunkedArray) -> pa.Table:
    steps, keys = pc.ascii_lower(pc.ascii_trim_whitespace(events["step"])), events["file_key"]
    published = keys.filter(pc.and_(pc.equal(steps, Step.PUBLISHED.value), pc.not_equal(events["url"], "")))
    withdrawn = keys.filter(pc.equal(steps, WITHDRAWN))
    return events.filter(pc.or_(pc.invert(pc.is_in(keys, published)), pc.is_in(keys, withdrawn)))


def _of_unfinished_operations(events: pa.Table, file_keys: pa.ChunkedArray) -> pa.Table:
    ids, outcomes = events["publish_id"], statuses_of(events["status"])
    skipped = ids.filter(pc.equal(outcomes, Status.SKIPPED.value))
    return events.filter(pc.or_(pc.is_in(ids, skipped), pc.is_in(events["file_key"], file_keys)))


UNPUBLISHED_FILES = ExtractSpec(
    f"""file_key, system, sourcefile, source, file_name, file_type, size_bytes, detected_at, moved_at,
        furthest, error, error_at, profile_error, landing_url, {", ".join(FULL_URLS.values())}, published_url,
        {", ".join(f"{step}_at" for step in Step)}, hash(file_key) as file_number""",
    "published_at is null",
    needed=_of_unpublished_files,
)
# An operation has a row for each day on which it has events. On a cached day each is judged just once,
# perhaps before its file is known, so all that are not published are kept.
UNPUBLISHED_OPERATIONS = ExtractSpec(
    """publish_id, publish_number, file_key, file_number, error_type, started_at, event_at, outcome, is_final,
        has_failed""",
    f"outcome <> {literal(Status.PUBLISHED)} or file_key in (from given)",
    unread=(
        "system",
        "sourcefile",
        "source_level",
        "target_table",
        "target_method",
        "normalization",
        "error",
    ),
    needed=_of_unfinished_operations,
)
ARRIVALS = ExtractSpec(
    """day, source, detected_at, coalesce(landing_url, file_name) as path,
        hash(file_key) as file_number, published_at is not null as published,
        published_at is null and (error is not null or withdrawn_at is not null) as stopped,
        published_at, withdrawn_at,
        hash(file_key, source, detected_at, coalesce(landing_url, file_name), published_at, withdrawn_at,
            error is null) as row_hash""",
    "reached > 0",
)

_YEAR_FIRST = r"(?:19|20)\d\d[-_.]?[01]\d[-_.]?[0-3]\d"
_YEAR_LAST = r"[0-3]\d[-_.]?[0-3]\d[-_.]?(?:19|20)\d\d"
# Matches a file name up to the end of its date. What follows is a time, or a suffix such as _v2.
_DATED_NAME = literal(rf"^((?:.*?\D)??(?:{_YEAR_FIRST}|{_YEAR_LAST}))(?:\d{{4}}|\d{{6}})?(?:\D|$)")
# A published file has no key here and its names are hashes, so that a million take little memory.
FILE_NAMES = ExtractSpec(
    f"""detected_at, if(landing_url is null, null, hash(landing_url)) as path,
        if(regexp_matches(file_name, {_DATED_NAME}),
            hash(source, regexp_extract(file_name, {_DATED_NAME}, 1)), null) as dated_name,
        if(published_at is null, file_key, null) as file_key,
        if(published_at is null, source, null) as source""",
    unread=("file_type", "size_bytes", "error"),
)


@dataclass(frozen=True, eq=False)
class DayExtract:
    """One day of an extract. It never changes, so its identity can key what is worked out from it."""

    day: date
    rows: pa.Table
    files: DayFiles
    left_out: LeftOut = field(default_factory=LeftOut)
    # If it came from the cached table: that day's revision, and the hash of each row's key.
    revision: int = 0
    keys: pa.ChunkedArray | None = None


class Extract:
    """Arrow tables that an `ExtractSpec` makes from each day of a cached table's events."""

    def __init__(
        self, db: DuckDBPyConnection, source: CachedTable, spec: ExtractSpec, loader: DayLoader, clock: Clock
    ) -> None:
        self._db, self._source, self._spec, self._loader, self._clock = db, source, spec, loader, clock
        self._days: dict[date, DayExtract] = {}
        self._used_at: dict[date, datetime] = {}
        with db.cursor() as cursor:
            self.no_rows = cursor.sql(
                f"select {spec.columns} from {source.spec.name} limit 0"
            ).to_arrow_table()

    def rows(self, since: date, given: GivenFiles | None = None) -> pa.Table:
        return pa.concat_tables([self.no_rows, *(one.rows for one in self.days(since, given))])

    def days(self, since: date, given: GivenFiles | None = None) -> list[DayExtract]:
        """Returns the days from `since` on, oldest first."""
        with self._source.events.latest() as snapshot:
            wanted = {day: files for day, files in snapshot.files_by_day.items() if day >= since}
        self._used_at |= dict.fromkeys(wanted, self._clock())
        found: dict[date, DayExtract] = {}

        def usable(day: date) -> DayExtract | None:
            known = self._days.get(day)
            return None if known and given and known.left_out.has_any(given) else known

        def is_current(day: date) -> bool:
            if (known := usable(day)) and known.files == wanted[day]:
                found[day] = known
            return day in found

        def is_cached(day: date) -> bool:
            known = self._days.get(day)
            # A day that changed once will change again, so cache it whole and then read only its new commits.
            is_changing = is_recent(day, self._clock()) or (known and known.files != wanted[day])
            return bool(self._source.holds(day) or (snapshot.plain and is_changing))

        def load(first: date) -> None:
            if not (days := [day for day in groups.get(first, [first]) if not is_current(day)]):
                return
            if first not in groups and is_cached(first):
                loaded = {first: self._from_cache(first, usable(first), given)}
            else:
                loaded = self._from_events(days, given)
            found.update(loaded)
            self._days.update(loaded)

        stale = [day for day in wanted if not is_current(day)]
        small = self._source.events.small_days([day for day in stale if not is_cached(day)])
        groups = {days[0]: days for days in small}
        later = {day for days in groups.values() for day in days[1:]}
        self._loader.load([day for day in stale if day not in later], load)
        return [found[day] for day in sorted(found)]

    def evict(self) -> None:
        unused_since = self._clock() - KEEP_UNUSED_DAYS_FOR
        for day, used_at in self._used_at.copy().items():
            if used_at < unused_since:
                self._days.pop(day, None)

    def _from_cache(self, day: date, known: DayExtract | None, given: GivenFiles | None) -> DayExtract:
        """Extracts a cached day's rows: only those that were written since `known`, if possible."""
        table, spec = self._source.spec, self._spec
        with self._source.reading(day.__eq__) as (db, states):
            if day not in states:  # deleted meanwhile
                return DayExtract(day, self.no_rows, DayFiles())
            state = states[day]
            known = known if known and known.revision >= state.loaded else None
            newer = f"revision > {known.revision}" if known else spec.where
            of_day = f"from {self._source.daily_rows} where {one_of('day', [day])}"
            query = f"""select {spec.columns}, hash({table.key}) as row_key, {spec.where} as is_kept
                {of_day} and ({newer})"""
            rows = self._select(db, query, given)
            left_out = known.left_out if known else LeftOut()
            if given and known:
                left_out = left_out.plus(rows["file_number"].filter(pc.invert(rows["is_kept"])))
            elif given:
                others = self._select(db, f"select file_number {of_day} and not ({spec.where})", given)
                left_out = left_out.plus(others["file_number"])
        columns = [*self.no_rows.column_names, "row_key"]
        kept = rows.filter(rows["is_kept"]).select(columns)
        if known:
            before = known.rows.append_column("row_key", known.keys)
            kept = pa.concat_tables([before.filter(pc.invert(pc.is_in(known.keys, rows["row_key"]))), kept])
        kept = kept.combine_chunks()
        return DayExtract(
            day, kept.drop_columns("row_key"), state.files, left_out, state.revision, kept["row_key"]
        )

    def _from_events(self, days: list[date], given: GivenFiles | None) -> dict[date, DayExtract]:
        table, spec = self._source.spec, self._spec
        schema = self._source.events.schema
        columns = [name for name in schema.names if name not in spec.unread]
        files, events = self._source.events.read_days(days, columns=columns)
        for name in spec.unread:
            events = events.append_column(name, pa.nulls(len(events), schema.field(name).type))

        def of_day(rows: pa.Table, column: str, day: date) -> pa.Table:
            return rows.filter(pc.equal(rows[column], day)) if len(days) > 1 else rows

        keys, left_out = given.keys if given else _NO_KEYS, {day: LeftOut() for day in days}
        reduced = pa.concat_tables(
            table.reduce(spec.needed(of_day(events, "day", day), keys)) for day in days
        )
        with self._db.cursor() as db, table.selecting(db, reduced) as whole:
            query = f"select {spec.columns}, day as row_day from ({whole}) where {spec.where}"
            rows = self._select(db, query, given)
            if given:
                db.register("events", events.select(["day", "file_key"]))
                query = """select day, hash(file_key) as file_number from events
                    anti join given using (file_key)"""
                others = db.sql(query).to_arrow_table()
                left_out = {day: LeftOut().plus(of_day(others, "day", day)["file_number"]) for day in days}
        parts = {day: of_day(rows, "row_day", day).drop_columns("row_day") for day in days}
        return {day: DayExtract(day, parts[day].combine_chunks(), files[day], left_out[day]) for day in days}

    def _select(self, db: DuckDBPyConnection, query: str, given: GivenFiles | None) -> pa.Table:
        if given:
            db.register("given", pa.table({"file_key": given.keys}))
        return db.sql(query).to_arrow_table()
