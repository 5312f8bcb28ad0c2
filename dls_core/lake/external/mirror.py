"""A local copy of an external table in the public table's shape, which follows its commits.

Everything that reads the trace then works on any layout of theirs, and a bucket is read once for each commit.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import date, timedelta
from pathlib import Path
from typing import Any, Self, cast

import duckdb
import pyarrow as pa
from deltalake import DeltaTable, write_deltalake
from deltalake.exceptions import DeltaError
from duckdb import DuckDBPyConnection
from pydantic import BaseModel, ValidationError

from dls_core.config.environment import read_environment
from dls_core.errors import NotAllowed, NotFound, Unavailable
from dls_core.lake.back_ends import bucket_store
from dls_core.lake.external.data_files import Span, covering, data_files
from dls_core.lake.external.mapping import ExternalTable
from dls_core.lake.external.translation import ROW_DAY, Translation
from dls_core.lake.sql import literal, one_of, quoted
from dls_core.lake.storage.folder import FolderStore
from dls_core.lake.tables.delta import DeltaFolder, stream
from dls_core.lake.tables.meta_table import MetaTable, Row, row_schema

# A reader in another process may still be on one of these.
_KEPT_VERSIONS = 10
_LONGEST_COPY_SECONDS = 900
# Past either of these, a commit's days are written anew.
_MOST_FILES_OF_A_DAY, _MOST_CHANGED_ROWS = 40, 20_000
_CHANGES = """
    create table changes as
    select * exclude (_copies), unnest(repeat([sign(_copies)], abs(_copies)::bigint)) as _sign
    from (select {columns}, sum(_copy) as _copies
          from (select *, 1 as _copy from new_rows union all select *, -1 from old_rows)
          group by all having _copies <> 0)"""


class _State(BaseModel):
    """What the mirror was last copied from."""

    # The mapping, and their table's id and schema.
    layout: str = ""
    version: int = -1
    # Which commit had that number, since a table that is restored from a backup repeats its versions.
    commit: str | None = None
    # Checksums of their data files, by the first day that each may have rows of.
    data_files: dict[date, str] = {}
    # Checksums of the mirror's rows, by `row_day`. Empty for a day that was changed row by row.
    rows: dict[date, str] = {}
    unplaced_rows: int = 0


def external_folder(address: str) -> DeltaFolder:
    """The Delta table at an address in a folder or a bucket. Nothing is read yet."""
    parent, _, name = address.rpartition("/")
    if not address.startswith("s3://"):
        return DeltaFolder(FolderStore(Path(parent or "/")), name)
    if parent == "s3:/":
        parent, name = address, ""
    return DeltaFolder(bucket_store(parent, read_environment()), name)


@contextmanager
def opened(folder: DeltaFolder) -> Iterator[DeltaTable]:
    with folder.latest() as table:
        if table is None:
            raise Unavailable(
                f"There is no Delta table at {folder.url}. Give the folder that holds its _delta_log."
            )
        yield table


def schema_of(table: DeltaTable) -> pa.Schema:
    return pa.schema(table.schema().to_arrow())


@contextmanager
def engine(address: str, timezone: str = "UTC", scratch: Path | None = None) -> Iterator[DuckDBPyConnection]:
    """A DuckDB to read the table at `address` with."""
    settings = {
        "temp_directory": str(scratch or ""),
        "memory_limit": "1GB",
        "preserve_insertion_order": False,
    }
    with duckdb.connect(config={**settings, "autoinstall_known_extensions": False}) as db:  # type: ignore[dict-item]
        try:
            db.execute(f"set timezone = {literal(timezone)}")
            yield db
        except duckdb.Error as error:  # its text may quote a value
            raise Unavailable(
                f"The table {address} could not be read ({type(error).__name__}). "
                "Check that its files are there, and its mapping."
            ) from None


def check_mapping(mapping: ExternalTable) -> None:
    """Raises `Unavailable` if the table is not there, or the mapping does not fit its columns or times."""
    with opened(external_folder(mapping.table)) as theirs, engine(mapping.table) as db:
        translation = Translation(mapping, schema_of(theirs), row_schema(mapping.row))
        has_rows = False
        for batch in stream(theirs, translation.their_names):
            db.register("theirs", pa.table(batch))
            if db.sql(f"select 1 from ({translation.typed}) where {ROW_DAY} is not null limit 1").fetchall():
                return
            has_rows |= batch.num_rows > 0
    if has_rows:
        raise _no_row_placed(mapping)


def _no_row_placed(mapping: ExternalTable) -> Unavailable:
    return Unavailable(
        f"No row of {mapping.table} has both a key and a readable time in {mapping.time_column}. If its "
        f"times do not begin with the year, set external.{mapping.name}.time_format, such as %d/%m/%Y %H:%M."
    )


class Mirror(MetaTable[Row]):
    """Stands in for a public table. Each read first catches up with the external one."""

    def __init__(
        self, store: FolderStore, name: str, mapping: ExternalTable, files: MetaTable[Any] | None = None
    ) -> None:
        """`files` is the trace of files, which fills in what publishes and profiles lack."""
        super().__init__(store, name, mapping.row)
        self.mapping = mapping
        self._theirs = external_folder(mapping.table)
        self._store = store
        self._files = files
        # In the order of `Translation.public`.
        day = pa.field("day", pa.date32())
        self._stored = pa.schema(
            [*(one for one in self.schema if one.name != "day"), day, day.with_name(ROW_DAY)]
        )
        self._state_key = f"meta/{name}.json"

    @contextmanager
    def latest(self) -> Iterator[DeltaTable]:
        self._catch_up()
        with super().latest() as table:
            yield table

    def reopened(self) -> Self:
        return type(self)(self._store, self.name, self.mapping, self._files)

    def unplaced_rows(self) -> int:
        """How many of their rows are left out, for lack of a key or a readable time."""
        self._catch_up()
        return self._state().unplaced_rows

    def _commit(self, write: object) -> None:
        raise NotAllowed(f"The table {self.mapping.table} belongs to another pipeline, and is only read.")

    def _catch_up(self) -> None:
        with opened(self._theirs) as theirs:
            if self._is_current(theirs, self._state()):
                return
        self._store.root.mkdir(mode=0o700, parents=True, exist_ok=True)  # profiles hold sample values
        self._store.make_folder("meta")
        with self._store.lock(self.name, _LONGEST_COPY_SECONDS), opened(self._theirs) as theirs:
            if not self._is_current(theirs, state := self._state()):
                self._copy(theirs, state if state.layout == self._layout(theirs) else _State())

    def _is_current(self, theirs: DeltaTable, state: _State) -> bool:
        is_latest = state.version == theirs.version() and self._still_has_commit(state)
        return is_latest and state.layout == self._layout(theirs)

    def _still_has_commit(self, state: _State) -> bool:
        return state.commit == self._theirs.commit_id(state.version)

    def _layout(self, theirs: DeltaTable) -> str:
        # What was filled in from the trace of files is stale once that trace is another.
        mappings = [one.mapping.model_dump_json() for one in (self, self._files) if isinstance(one, Mirror)]
        return _checksum([*mappings, str(theirs.metadata().id), theirs.schema().to_json()])

    def _state(self) -> _State:
        with suppress(NotFound, ValidationError):
            if self._store.stat(self._state_key):
                return _State.model_validate_json(self._store.read(self._state_key))
        return _State()

    def _copy(self, theirs: DeltaTable, old: _State) -> None:
        translation = Translation(self.mapping, schema_of(theirs), self.schema)
        time = translation.columns[self.mapping.time_column]
        new = old.model_copy(update={"layout": self._layout(theirs), "version": theirs.version()})
        new.commit = self._theirs.commit_id(new.version)
        files = data_files(theirs, None if self.mapping.time_format else time)
        new.data_files = _by_first_day(files, time)
        touched = {day for day, _ in old.data_files.items() ^ new.data_files.items()}
        if touched or not old.layout:
            since = min(touched) if old.layout else date.min
            with (
                self._store.scratch() as scratch,
                engine(self.mapping.table, self.mapping.timezone, scratch) as db,
            ):
                # Otherwise what a row becomes depends on other rows.
                by_row = since > date.min and not translation.looked_up and self._still_has_commit(old)
                if by_row and (crowded := self._crowded_days()):
                    since = min(since, *crowded)
                if by_row and not crowded and self._find_changes(db, theirs, translation, files, old.version):
                    self._copy_changes(db, translation, new)
                else:
                    self._copy_days(db, theirs, translation, since, old, new)
        self._store.write(self._state_key, new.model_dump_json().encode())

    def _crowded_days(self) -> list[date]:
        """The days with so many data files that reading them slows down."""
        with self.folder.latest() as table:
            files = Counter(
                uri.split("/")[-2].partition("=")[2] for uri in (table.file_uris() if table else ())
            )
        return [date.fromisoformat(day) for day, count in files.items() if count > _MOST_FILES_OF_A_DAY]

    def _find_changes(
        self,
        db: DuckDBPyConnection,
        theirs: DeltaTable,
        translation: Translation,
        files: Mapping[str, Span],
        version: int,
    ) -> bool:
        """Fills the table `changes` with their rows that came (`_sign` 1) and went (-1) since a version.

        Returns False if there are many, or if that version can no longer be read.
        """
        time, names = translation.columns[self.mapping.time_column], translation.their_names
        try:
            before = DeltaTable(self._theirs.url, version, self._theirs.store.delta_options())
            spans = {span for _, span in files.items() ^ data_files(before, time).items()}
            if not (touched := covering(spans, time)):
                return False
            db.register("new_rows", theirs.scan(names, touched))
            db.register("old_rows", before.scan(names, touched))
            db.execute(_CHANGES.format(columns=", ".join(map(quoted, names))))
        except (DeltaError, OSError, duckdb.Error):
            return False
        return bool(db.sql("select count(*) from changes").fetchall()[0][0] <= _MOST_CHANGED_ROWS)

    def _copy_changes(self, db: DuckDBPyConnection, translation: Translation, new: _State) -> None:
        """Appends the rows that `changes` add. If they also remove rows, it replaces those files' rows."""
        rows = {}
        for sign in (1, -1):
            db.execute(f"create or replace view theirs as from changes where _sign = {sign}")
            db.execute(f"create or replace table typed as {translation.typed}")
            ((unplaced,),) = db.execute(f"delete from typed where {ROW_DAY} is null").fetchall()
            new.unplaced_rows = max(0, new.unplaced_rows + sign * unplaced)
            rows[sign] = db.sql(translation.public).to_arrow_table().cast(self._stored)
        db.register("came", rows[1])
        db.register("went", rows[-1])
        added = db.sql("from came except all from went").to_arrow_table()
        removed = db.sql("from went except all from came").to_arrow_table()
        days = {*added[ROW_DAY].unique().to_pylist(), *removed[ROW_DAY].unique().to_pylist()}
        new.rows = new.rows | dict.fromkeys(days, "")
        if removed.num_rows:
            keys = {*added["file_key"].to_pylist(), *removed["file_key"].to_pylist()}
            where = f"{one_of(ROW_DAY, days)} and {one_of('file_key', keys)}"
            with self.folder.latest() as table:
                db.register("kept", stream(cast(DeltaTable, table), self._stored.names, where).read_all())
            db.register("added", added)
            db.register("removed", removed)
            replacing = db.sql("(from kept except all from removed) union all from added").to_arrow_table()
            self._write(replacing.to_reader(), where)
        elif added.num_rows:
            self._write(added.to_reader(), append=True)

    def _copy_days(
        self,
        db: DuckDBPyConnection,
        theirs: DeltaTable,
        translation: Translation,
        since: date,
        old: _State,
        new: _State,
    ) -> None:
        """Reads their rows from the first day that a commit touched, and rewrites the days that differ."""
        unplaced = self._translate(db, theirs, translation, since)
        new.unplaced_rows = unplaced if since == date.min else max(unplaced, old.unplaced_rows)
        checksums = f"select {ROW_DAY}, count(*) || '/' || sum(hash(public)) from public group by all"
        new.rows = {day: checksum for day, checksum in old.rows.items() if day < since}
        new.rows |= dict(db.execute(checksums).fetchall())
        changed = {day for day, _ in old.rows.items() ^ new.rows.items()}
        if changed or not old.layout:
            days = one_of(ROW_DAY, changed) if old.layout else None
            self._write(db.sql(f"from public where {days or 'true'}").to_arrow_reader(100_000), days)

    def _translate(
        self, db: DuckDBPyConnection, theirs: DeltaTable, translation: Translation, since: date
    ) -> int:
        """Fills the table `public` with the rows from `since` on, and counts the rows that have no day."""
        time = translation.columns[self.mapping.time_column]
        recent = None
        if since > date.min:
            recent = f"{quoted(time.name)} >= {literal(since - _margin(time))} or {quoted(time.name)} is null"
        db.register("theirs", stream(theirs, translation.their_names, recent))
        db.execute(f"create table typed as {translation.typed}")
        ((unplaced, total),) = db.sql(f"select count(*) - count({ROW_DAY}), count(*) from typed").fetchall()
        if since == date.min and unplaced == total > 0:
            raise _no_row_placed(self.mapping)
        db.execute(f"delete from typed where {ROW_DAY} is null or {ROW_DAY} < $since", {"since": since})
        if translation.looked_up:
            self._look_up_files(db, translation.looked_up, since)
        db.execute(f"create table public as {translation.public}; drop table typed")
        return int(unplaced)

    def _look_up_files(self, db: DuckDBPyConnection, columns: list[str], since: date) -> None:
        values = ", ".join(f"min({name}) as {name}" for name in columns)
        with self._files.latest() if self._files else self.folder.latest() as files:
            if files is None or (not self._files and since == date.min):
                db.register("events", self.schema.empty_table())
            else:
                earlier = None if self._files else f"{ROW_DAY} < {literal(since)}"
                db.register("events", stream(files, ["file_key", *columns], earlier))
            db.execute(
                f"""create table known_files as
                    select file_key, {values} from events semi join typed using (file_key) group by all"""
            )

    def _write(self, rows: pa.RecordBatchReader, where: str | None = None, *, append: bool = False) -> None:
        # Without its state, a mirror that a crash left half way is copied anew.
        self._store.delete(self._state_key)
        how: dict[str, Any] = {"mode": "append"} if append else {"mode": "overwrite", "predicate": where}
        with self.folder.latest() as table:
            write_deltalake(
                table or self.folder.url,
                rows.cast(self._stored),
                **how,
                partition_by=["day", ROW_DAY],
                configuration={
                    "delta.checkpointInterval": "20",
                    "delta.logRetentionDuration": "interval 1 hour",
                },
            )
            if table and table.version() % _KEPT_VERSIONS == 0:
                kept = list(range(table.version() - _KEPT_VERSIONS, table.version() + 1))
                table.vacuum(0, dry_run=False, enforce_retention_duration=False, keep_versions=kept)


def _by_first_day(files: Mapping[str, Span], time: pa.Field) -> dict[date, str]:
    """Checksums of data files by the first UTC day that they may have rows of."""
    by_day = defaultdict(list)
    for name, span in files.items():
        by_day[span[0] - _margin(time) if span else date.min].append(name)
    return {day: _checksum(sorted(names)) for day, names in by_day.items()}


def _margin(time: pa.Field) -> timedelta:
    """How far a row's UTC day can lie from the date that its time shows."""
    return timedelta(0 if pa.types.is_timestamp(time.type) and time.type.tz else 1)


def _checksum(texts: list[str]) -> str:
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()[:32]
