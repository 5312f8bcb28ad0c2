"""The rows that a target has, against the files that it should hold."""

from collections.abc import Iterator, Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from dls_core.publishing.native_types import widened
from dls_core.publishing.shapes import FILE_KEY, PARENT_ID, ROW_ID, TableShape
from dls_core.publishing.target import TargetTables
from dls_core.verifying.ledger import Ledger
from dls_core.verifying.report import Finding
from dls_core.wording import counted

_FOUND = pa.schema(
    [(name, pa.string()) for name in ("table_name", "level", "file_key", "row_id", "parent_id", "key")]
)
PUBLISH_AGAIN = "Publish the file again."


def read_rows(
    ledger: Ledger, target: TargetTables, shapes: Mapping[str, TableShape], keys: Sequence[str]
) -> None:
    """Fills `found` with each row's ids and merge key."""
    ledger.create(
        "found", _FOUND, (chunk for shape in shapes.values() for chunk in _ids(target, shape, keys))
    )


def key_text(columns: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(*(widened(values, pa.string()) for values in columns), "\0")


def check_ownership(ledger: Ledger) -> Iterator[Finding]:
    """Under any method, a row is there once and comes from a file that the target should hold."""
    strays = """select file_key, table_name, standing, count(*) from found left join files using (file_key)
                where standing is null or standing in ('unpublished', 'replaced') group by all"""
    for key, table, standing, count in ledger.rows(strays):
        why = {
            None: "that no worker published there. Something else wrote to the table.",
            "unpublished": f"of this file, which is not traced as published. {PUBLISH_AGAIN}",
            "replaced": "of this file, which is a duplicate or was replaced by a newer delivery.",
        }[standing]
        yield Finding(key, f"The table {table} has {counted(count, 'row')} {why}")
    doubled = """select file_key, table_name, count(*) - count(distinct row_id) as extra
                 from found semi join files using (file_key) group by all having extra > 0"""
    for key, table, count in ledger.rows(doubled):
        yield Finding(
            key, f"The table {table} has {counted(count, 'row')} of this file doubled. {PUBLISH_AGAIN}"
        )


def check_parents(ledger: Ledger) -> Iterator[Finding]:
    orphans = """select file_key, table_name, count(*) from found child
                 semi join (from files where standing = 'held') using (file_key)
                 anti join found parent on parent.row_id = child.parent_id
                 where parent_id is not null group by all"""
    for key, table, count in ledger.rows(orphans):
        yield Finding(
            key, f"The table {table} has {counted(count, 'row')} of this file with no parent. {PUBLISH_AGAIN}"
        )


def check_counts(ledger: Ledger) -> Iterator[Finding]:
    """A file that was not merged has, in each table, as many different rows as the trace says."""
    differing = """
        with expected as (
            select file_key, target_table as table_name, sum(rows_inserted) as wanted
            from published group by all
        ), counted as (
            select file_key, table_name, count(distinct row_id) as present from found group by all
        )
        select file_key, table_name, coalesce(wanted, 0), coalesce(present, 0)
        from expected full join counted using (file_key, table_name)
        semi join (from files where standing = 'held' and effect != 'merges') using (file_key)
        where coalesce(wanted, 0) != coalesce(present, 0)"""
    for key, table, wanted, present in ledger.rows(differing):
        if present < wanted:
            yield Finding(
                key,
                f"The table {table} lacks {counted(wanted - present, 'row')} of this file. {PUBLISH_AGAIN}",
            )
        else:
            yield Finding(
                key, f"The table {table} has {counted(present - wanted, 'row')} too many. {PUBLISH_AGAIN}"
            )
    repeated = """select file_key from files where standing = 'held' and records > 0 and effect != 'merges'
                  qualify row_number() over (partition by landing_path, sha256 order by rank) > 1"""
    for (key,) in ledger.rows(repeated):
        yield Finding(key, f"Its rows were added, though its path had brought them before. {PUBLISH_AGAIN}")


def _ids(target: TargetTables, shape: TableShape, keys: Sequence[str]) -> Iterator[pa.Table]:
    named = [] if shape.parent_level else [shape.column_called(key) for key in keys]
    key_columns = [column.name for column in named if column] if all(named) else []
    for chunk in target.read(shape, [*dict.fromkeys(key_columns), *shape.system_columns]):
        nulls = pa.nulls(chunk.num_rows, pa.string())
        columns = [
            pa.repeat(shape.name, chunk.num_rows),
            pa.repeat(shape.level.lower(), chunk.num_rows),
            chunk[FILE_KEY],
            chunk[ROW_ID],
            chunk[PARENT_ID].fill_null("") if shape.parent_level else nulls,
            key_text([chunk[name] for name in key_columns]) if key_columns else nulls,
        ]
        yield pa.table(columns, schema=_FOUND)
