"""A target in the lake's own Published zone."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pyarrow as pa
from deltalake import CommitProperties, DeltaTable, write_deltalake

from dls_core.errors import Unavailable
from dls_core.lake.lake import Lake
from dls_core.lake.sql import one_of
from dls_core.lake.tables import delta_files
from dls_core.lake.tables.delta import DeltaFolder, stream
from dls_core.publishing.failures import ErrorType, PublishError
from dls_core.publishing.staging.spool import Spool
from dls_core.publishing.staging.table_shape import (
    FILE_COLUMNS,
    FILE_KEY,
    ROW_ID,
    Column,
    FieldId,
    TableShape,
)
from dls_core.publishing.targets.base import TableChange, kept_of, surviving_rows
from dls_core.publishing.targets.delta_layout import (
    BATCH_ROWS,
    FILE_BYTES,
    KEEPING_THE_LOG,
    MERGE_WRITER,
    WRITER,
    merged_file_bytes,
)
from dls_core.publishing.targets.delta_predicates import Cover, covering_removed_rows, resembling

# Schema metadata records each column's field, so names and rows change in one commit.
_FIELD, _LEVEL = b"dls.field", b"dls.level"
_PROPERTIES = {"delta.checkpointInterval": "20"}
_CHUNK_ROWS = 65_536
_PUBLISHED = "published"

_Rows = Callable[[], Iterator[pa.Table]]


class DeltaTarget:
    name_bytes = 200
    reserved_columns: Collection[str] = ()
    is_atomic = False

    def __init__(
        self,
        lake: Lake,
        name: str,
        scratch: Path,
        partition_by: Sequence[str] = (),
        *,
        zone: str = _PUBLISHED,
        merges: bool = False,
    ) -> None:
        self.name = self.key = name
        # The zone's tables, where one listing serves many targets whose locks are held.
        self.listed_tables: Sequence[str] | None = None
        self._lake = lake
        self._scratch = scratch
        self._partition_by = partition_by
        self._zone = zone
        self._merges = merges
        self._folders: dict[str, DeltaFolder] = {}
        self._versions: dict[str, int] = {}
        self._partitioned: dict[str, list[str]] = {}
        self._column_mapped: set[str] = set()

    def url(self, table: str) -> str:
        return self._folder(table).url

    def table_called(self, name: str) -> str:
        return name

    def shapes(self) -> dict[str, TableShape]:
        shapes = {}
        for name in self._table_names():
            with self._folder(name).latest() as table:
                if table is not None:
                    shape = _shape_of(name, pa.schema(table.schema().to_arrow()))
                    shapes[shape.level], self._versions[name] = shape, table.version()
                    self._partitioned[name] = table.metadata().partition_columns
                    if _maps_columns(table):
                        self._column_mapped.add(name)
        return shapes

    def read(
        self,
        shape: TableShape,
        columns: Sequence[str] | None = None,
        file_keys: Collection[str] | None = None,
        like: pa.Table | None = None,
    ) -> Iterator[pa.Table]:
        conditions = [] if file_keys is None else [one_of(FILE_KEY, file_keys)]
        conditions += resembling(like, shape.schema) if like else []
        return self._read(shape, columns, " and ".join(conditions) or None)

    def prepare(self, changes: Sequence[TableChange]) -> Callable[[], None]:
        for change in changes:
            if change.after.name in self._column_mapped and change.before != change.after:
                raise PublishError(
                    ErrorType.TARGET_REFUSED,
                    f"The columns of {change.after.name} cannot change, because column mapping was turned on "
                    f"for it. Move its folder away, and make it again with `dls rebuild {self.name}`.",
                )
        changes = [
            replace(one, removes_all=True, rebuilds=True)
            if not one.rebuilds and self._awaits_partitions(one.before)
            else one
            for one in changes
        ]
        writes = [self._prepared(change) for change in changes]

        def write() -> None:
            for one in writes:
                one()

        return write

    def destroy_history(self) -> None:
        self.shapes()  # refuses a table that something else wrote
        for name in self._table_names():
            delta_files.destroy_history(self._folder(name))

    def drop(self, table: str) -> None:
        self._lake.store.delete(self._folder(table).key)

    def _read(
        self, shape: TableShape, columns: Sequence[str] | None, predicate: str | None
    ) -> Iterator[pa.Table]:
        folder = self._folder(shape.name)
        with self._naming_missing_files(folder), folder.latest() as table:
            if table is None:
                raise Unavailable(f"The table {folder.url} is no longer there.")
            reader = stream(table, columns, predicate)
        with self._naming_missing_files(folder), folder.reaching():
            yield from _gathered((pa.Table.from_batches([batch]) for batch in reader), _CHUNK_ROWS)

    def _table_names(self) -> list[str]:
        names, children = self.listed_tables, f"{self.name}__"
        if names is None:
            names = self._lake.store.folders(self._zone, prefix=self.name)
        return [name for name in names if name == self.name or name.startswith(children)]

    @contextmanager
    def _naming_missing_files(self, folder: DeltaFolder) -> Iterator[None]:
        try:
            yield
        except Unavailable:
            if not (missing := delta_files.missing_files(folder)):
                raise
            # A partition's folder is named after a value.
            name = missing[0].rpartition("/")[2]
            others = f" and {len(missing) - 1} more" if missing[1:] else ""
            raise PublishError(
                ErrorType.MISSING_DATA_FILE,
                f"The table {folder.url} has lost its data file {name}{others}. "
                f"Rebuild it from Raw Archive with `dls rebuild {self.name}`.",
            ) from None

    def _folder(self, table: str) -> DeltaFolder:
        if self._zone == _PUBLISHED:
            return self._lake.published(table)
        return self._folders.setdefault(table, DeltaFolder(self._lake.store, f"{self._zone}/{table}"))

    def _prepared(self, change: TableChange) -> Callable[[], None]:
        cover = None if change.removes_all or change.converts else covering_removed_rows(change)
        partitions, rows = self._partitions(change), self._rows_to_write(change, cover)
        check_partition_values(partitions, rows())
        return lambda: self._write(change, partitions, rows, cover)

    def _rows_to_write(self, change: TableChange, cover: Cover | None) -> _Rows:
        """Returns the new rows, and those that the write's predicate removes though they stay."""
        if change.rebuilds:
            return lambda: _gathered(change.rows(), BATCH_ROWS)
        kept: Iterable[pa.Table] = ()
        if change.converts:
            kept = surviving_rows(self, change)
        elif change.before and cover and not cover.is_exact:
            kept = kept_of(self._read(change.before, None, cover.predicate), change)
        # Rows that can fail to be read or cast are buffered, so that they fail before any table is written.
        buffered = Spool(self._scratch)
        for chunk in _gathered(chain(kept, change.rows() if change.casts else ()), _CHUNK_ROWS):
            buffered.add(chunk)
        return lambda: _gathered(chain(buffered, () if change.casts else change.rows()), BATCH_ROWS)

    def _awaits_partitions(self, shape: TableShape | None) -> bool:
        """Whether a top table has had no rows to partition yet, so that it can be made again."""
        if not (shape and shape.is_top and self._partition_by) or self._partitioned[shape.name]:
            return False
        return not any(chunk.num_rows for chunk in self.read(shape, [FILE_KEY]))

    def _partitions(self, change: TableChange) -> list[str]:
        """Returns a table's partition columns. Only a top table has any, and only a rebuild changes them."""
        if change.before and not change.rebuilds:
            return [
                name for name in self._partitioned[change.after.name] if name in change.after.schema.names
            ]
        if not change.after.is_top:
            return []
        columns = {name: _column_name(change.after, name) for name in self._partition_by}
        if missing := [name for name, column in columns.items() if column is None]:
            if not any(chunk.num_rows for chunk in change.rows()):  # such as a first file of deletes
                return []
            raise PublishError(
                ErrorType.MISSING_COLUMN,
                f'The file has no field "{missing[0]}", which partition_by names. '
                "Correct the source file's target.",
            )
        return [column for column in columns.values() if column]

    def _write(self, change: TableChange, partitions: list[str], rows: _Rows, cover: Cover | None) -> None:
        folder, chunks = self._folder(change.after.name), rows()
        with (
            nullcontext() if change.removes_all else self._naming_missing_files(folder),
            delta_files.leaving_no_files(folder),
        ):
            # Fetched before the table is locked, since the chunks may be read from it.
            first = list(islice(chunks, 1))
            with _reader(_schema_of(change.after), chain(first, chunks)) as data, folder.latest() as table:
                if (table.version() if table else None) != self._versions.get(change.after.name):
                    raise Unavailable(f"Another writer changed the table {folder.url} during the publish.")
                write_deltalake(
                    table or folder.url,
                    data,
                    **(
                        _change_options(table, change, partitions, cover)
                        if table
                        else self._new_table_options(partitions)
                    ),
                    target_file_size=merged_file_bytes(table, *first) if self._merges else FILE_BYTES,
                    writer_properties=MERGE_WRITER if self._merges else WRITER,
                    # The plan was made for this version of the table and no other.
                    commit_properties=CommitProperties(max_commit_retries=0),
                    post_commithook_properties=KEEPING_THE_LOG,
                )

    def _new_table_options(self, partitions: list[str]) -> dict[str, Any]:
        return {
            "partition_by": partitions or None,
            "configuration": _PROPERTIES,
            "storage_options": self._lake.store.delta_options(),
        }


def is_published_here(table: DeltaTable) -> bool:
    """Whether a publish made the table, and not something else."""
    return any(field.name == ROW_ID and _LEVEL.decode() in field.metadata for field in table.schema().fields)


def _maps_columns(table: DeltaTable) -> bool:
    return table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none"


def _change_options(
    table: DeltaTable, change: TableChange, partitions: list[str], cover: Cover | None
) -> dict[str, Any]:
    whole = change.removes_all or change.converts
    # Under column mapping, deltalake refuses any schema_mode, even for the same schema.
    keeps_schema = _maps_columns(table) or (not whole and change.before == change.after)
    predicate = None
    if not whole and (change.removed_files or cover):
        # deltalake rewrites the data files that hold a matching row, and wants the new rows to match too.
        files = one_of(FILE_KEY, change.removed_files | change.added_files)
        predicate = f"{files} or ({cover.predicate})" if cover else files
    return {
        "mode": "overwrite" if whole or predicate else "append",
        "predicate": predicate,
        "schema_mode": None if keeps_schema else "overwrite" if whole else "merge",
        "partition_by": partitions if whole else partitions or None,
    }


@contextmanager
def _reader(schema: pa.Schema, chunks: Iterator[pa.Table]) -> Iterator[pa.RecordBatchReader]:
    """Wraps chunks as a reader for deltalake's writer, re-raising their errors in place of the writer's."""
    failures: list[BaseException] = []

    def batches() -> Iterator[pa.RecordBatch]:
        try:
            # The writer asks from one of deltalake's own threads, where no Delta table can be read.
            while (chunk := thread.submit(next, chunks, None).result()) is not None:
                yield from chunk.to_batches(BATCH_ROWS)
        except BaseException as error:
            failures.append(error)
            raise

    with ThreadPoolExecutor(1) as thread:
        try:
            yield pa.RecordBatchReader.from_batches(schema, batches())
        except Exception:
            if failures:
                raise failures[0] from None
            raise


def _column_name(shape: TableShape, typed: str) -> str | None:
    if column := shape.column_called(typed):
        return column.name
    return typed.lower() if typed.lower() in shape.file_columns else None


def _gathered(chunks: Iterator[pa.Table], rows: int) -> Iterator[pa.Table]:
    """Combines small chunks into larger ones, of at least `rows` rows but for the last."""
    held: list[pa.Table] = []
    count = 0
    for chunk in chunks:
        held.append(chunk)
        count += chunk.num_rows
        if count >= rows:
            yield pa.concat_tables(held).combine_chunks()
            held, count = [], 0
    if count:
        yield pa.concat_tables(held).combine_chunks()


def _schema_of(shape: TableShape) -> pa.Schema:
    notes = {column.name: {_FIELD: json.dumps(column.field)} for column in shape.columns}
    notes[ROW_ID] = {_LEVEL: json.dumps([shape.level, shape.parent_level])}
    return pa.schema([field.with_metadata(notes.get(field.name, {})) for field in shape.schema])


def _shape_of(name: str, schema: pa.Schema) -> TableShape:
    notes = {field.name: field.metadata or {} for field in schema}
    if _LEVEL not in notes.get(ROW_ID, {}):
        raise PublishError(
            ErrorType.FOREIGN_TABLE,
            f"The table {name} was written by something else. Give the source file another target table.",
        )
    level, parent_level = json.loads(notes[ROW_ID][_LEVEL])
    # A delivered field with a system column's name has metadata, unlike the system column.
    plain = {field.name: field.type for field in schema if _FIELD not in notes[field.name]}
    names_file = not parent_level and FILE_COLUMNS.items() <= plain.items()
    system = TableShape(name, level, parent_level, (), names_file).schema.names
    columns = [
        # A column that someone added by hand is kept, as the field of that name.
        Column(f.name, FieldId(*json.loads(notes[f.name].get(_FIELD, json.dumps([level, f.name])))), f.type)
        for f in schema
        if f.name not in system
    ]
    return TableShape(name, level, parent_level, tuple(columns), names_file)


_NAME_BYTES = 255
_READ_AS_NULL = {"": "an empty text", "__HIVE_DEFAULT_PARTITION__": "Hive's word for null"}


def check_partition_values(columns: Sequence[str], chunks: Iterable[pa.Table]) -> None:
    for chunk in chunks if columns else ():
        for name in columns:
            if problem := _problem(name, chunk[name].unique().drop_null()):
                raise PublishError(
                    ErrorType.VALUE_DOES_NOT_FIT,
                    f'Column "{name}" has {problem}. Have the source correct it, '
                    "or take the column out of partition_by and rebuild the table.",
                )


def _problem(column: str, values: pa.Array) -> str | None:
    if pa.types.is_binary(values.type):
        return "bytes, which a partition would change" if len(values) else None
    for text in values.cast(pa.string()).to_pylist():
        if text in _READ_AS_NULL:
            return f"{_READ_AS_NULL[text]}, which a partition would turn into null"
        # A folder's name has a float without an exponent.
        written = f"{Decimal(text):f}" if pa.types.is_floating(values.type) else text
        if len(quote(f"{column}={written}", safe="=")) > _NAME_BYTES:
            return "a value that is too long to name a partition"
    return None
