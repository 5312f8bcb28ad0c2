"""Applying one change to a PostgreSQL table. It is never dropped, so its grants, indexes and views stay."""

from collections.abc import Iterable, Sequence

import pyarrow as pa

from dls_core.lake.sql import quoted
from dls_core.publishing.staging.table_shape import FILE_KEY, PARENT_ID, ROW_ID, TableShape
from dls_core.publishing.targets.base import TableChange
from dls_core.publishing.targets.postgres.stored_tables import StoredTable, comments_for
from dls_core.publishing.targets.postgres.transaction import Database
from dls_core.publishing.targets.postgres.values import as_array, as_csv, sql_type

IDS_AT_ONCE = 100_000
# Dropped columns count towards PostgreSQL's limit for good. Past a quarter of it, they are reused instead.
_MOST_COLUMNS, _MOST_DROPPED = 1600, 400
_INDEXED = """
select array(select attname::text from unnest(indkey) with ordinality as key (attnum, position)
             join pg_attribute a on a.attrelid = indrelid and a.attnum = key.attnum order by position)
from pg_index where indrelid = %s::regclass and indisvalid and indpred is null
"""


def write_change(
    database: Database, name: str, stored: StoredTable | None, change: TableChange, keys: Sequence[str]
) -> None:
    """Creates or alters a table and writes its rows. Changing a column's type needs `removes_all`."""
    shape = change.after
    if stored is None:
        _create(database, name, shape)
    else:
        _alter(database, stored, change)
        _delete(database, name, change)
    _comment(database, name, comments_for(shape, stored))
    _load(database, name, shape, change.rows())
    # After the rows, which is quicker for a new table.
    if stored is None:
        database.execute(f"alter table {name} add primary key ({ROW_ID})")
    _index(database, name, shape, keys)


def retyped_columns(stored: StoredTable, shape: TableShape) -> list[pa.Field]:
    known = (column for column in shape.schema if column.name in stored.columns)
    return [column for column in known if stored.columns[column.name].sql_type != sql_type(column.type)]


def _create(database: Database, name: str, shape: TableShape) -> None:
    data = [f"{quoted(column.name)} {sql_type(column.type)}" for column in shape.columns]
    ids = [f'{column} text collate "C" not null' for column in shape.system_columns]
    file = [f"{column} {sql_type(kind)}" for column, kind in shape.file_columns.items()]
    database.execute(f"create table {name} ({', '.join([*data, *ids, *file])})")


def _alter(database: Database, stored: StoredTable, change: TableChange) -> None:
    shape, wanted = change.after, set(change.after.schema.names)
    new = [column for column in shape.schema if column.name not in stored.columns]
    # A column that an overwriting file lacks stays, empty, if anything depends on it.
    spare = [
        one.name for one in stored.columns.values() if one.name not in wanted and one.note and not one.is_used
    ]
    retyped = retyped_columns(stored, shape)
    if not spare or _can_drop(database, stored, len(spare), len(new)):
        steps = [f"drop column {quoted(name)}" for name in spare]
    else:
        reused, new = new[: len(spare)], new[len(spare) :]
        for name, column in zip(spare, reused, strict=False):
            database.execute(f"alter table {stored.sql_name} rename {quoted(name)} to {quoted(column.name)}")
        steps = [
            f"alter {quoted(one.name)} drop {what}" for one in reused for what in ("default", "not null")
        ]
        retyped += reused
    steps += [f"add column {quoted(column.name)} {sql_type(column.type)}" for column in new]
    if retyped:
        database.execute(f"delete from {stored.sql_name}")
        steps += [f"alter column {quoted(one.name)} type {sql_type(one.type)} using null" for one in retyped]
    if steps:
        database.execute(f"alter table {stored.sql_name} {', '.join(steps)}")


def _can_drop(database: Database, stored: StoredTable, spare: int, new: int) -> bool:
    count = "select relnatts from pg_class where oid = %s::regclass"
    ((ever,),) = database.execute(count, [stored.sql_name]).fetchall()
    return ever - len(stored.columns) + spare <= _MOST_DROPPED and ever + new <= _MOST_COLUMNS


def _delete(database: Database, name: str, change: TableChange) -> None:
    if change.removes_all:
        # Not TRUNCATE, which would lock readers out until the commit.
        database.execute(f"delete from {name}")
        return
    delete = f"delete from {name.replace('%', '%%')} where"
    if change.removed_files:
        database.execute(f"{delete} {FILE_KEY} = any(%s)", [list(change.removed_files)])
    if change.removed_rows:
        for start in range(0, change.removed_rows.num_rows, IDS_AT_ONCE):
            ids = as_array(change.removed_rows[ROW_ID].slice(start, IDS_AT_ONCE))
            database.execute(f"{delete} {ROW_ID} = any(%s::text[])", [ids])


def _comment(database: Database, name: str, comments: dict[str, str]) -> None:
    from psycopg.sql import quote

    statements = [
        f"comment on column {name}.{quoted(column)} is {quote(text, database)}"
        for column, text in comments.items()
    ]
    if statements:
        database.execute("; ".join(statements))


def _load(database: Database, name: str, shape: TableShape, chunks: Iterable[pa.Table]) -> None:
    columns = ", ".join(map(quoted, shape.schema.names))
    with database.cursor().copy(f"copy {name} ({columns}) from stdin (format csv)") as copy:
        for chunk in chunks:
            for block in as_csv(chunk):
                copy.write(block)


def _index(database: Database, name: str, shape: TableShape, keys: Sequence[str]) -> None:
    """Creates any missing indexes: on the file key and, under `merge`, on the keys or the parent id."""
    wanted = [[FILE_KEY]]
    if keys and shape.parent_level:
        wanted.append([PARENT_ID])
    elif named := [column.name for key in keys if (column := shape.column_called(key))]:
        wanted.append(named)
    existing = [columns for (columns,) in database.execute(_INDEXED, [name])]
    for columns in wanted:
        if not any(index[: len(columns)] == columns for index in existing):
            listed = ", ".join(map(quoted, columns))
            # Without statistics, the planner would scan the table until autovacuum has been round.
            database.execute(f"create index on {name} ({listed}); analyze {name} ({listed})")
