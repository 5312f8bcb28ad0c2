"""Comparing a target's rows, copied into the ledger, with its claims and with a replay."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from dls_core.lake.catalog.sourcefiles import Target
from dls_core.lake.tables.rows import Claim, ClaimState
from dls_core.publishing.methods.base import publish_method
from dls_core.publishing.staging.native_types import conformed, wider
from dls_core.publishing.staging.table_shape import FILE_KEY, PARENT_ID, ROW_ID, TableShape
from dls_core.publishing.targets.base import TargetTables
from dls_core.verifying.ledger import Ledger
from dls_core.verifying.report import Discrepancy
from dls_core.wording import counted

REBUILD = "Rebuild the table."
_MOST_COLUMNS_NAMED = 5


@dataclass(frozen=True)
class CopiedTable:
    name: str
    shape: TableShape
    # Maps each column's name to its name in the ledger.
    columns: Mapping[str, str]


def copy_table(
    ledger: Ledger, name: str, shape: TableShape, schema: pa.Schema, chunks: Iterable[pa.Table]
) -> CopiedTable:
    columns = {
        one: one if one in shape.system_columns else f"c{number}" for number, one in enumerate(schema.names)
    }
    renamed = (conformed(chunk, schema).rename_columns([*columns.values()]) for chunk in chunks)
    ledger.create(name, pa.schema([field.with_name(columns[field.name]) for field in schema]), renamed)
    return CopiedTable(name, shape, columns)


def check_ids(
    ledger: Ledger,
    tables: Sequence[CopiedTable],
    counting: Sequence[Claim],
    claims: Mapping[str, Claim],
    settings: Target,
    *,
    counts: bool,
) -> Iterator[Discrepancy]:
    """Checks a target's file keys, row ids and parent ids against its claims, reading no archived file.

    With `counts`, each file's row count is compared with its claim too.
    """
    method = publish_method(settings.method)
    expected = {claim.file_key: claim.records for claim in counting}
    by_level, top_rows = {one.shape.level: one for one in tables}, dict.fromkeys(expected, 0)
    for table in tables:
        for key, rows, ids in ledger.rows(
            f"select {FILE_KEY}, count(*), count(distinct {ROW_ID}) from {table.name} group by 1"
        ):
            if key not in expected:
                yield _finding(
                    key,
                    table,
                    rows,
                    f"of this file, which {_why_not(claims.get(key))}" if key else "that no worker published",
                )
            elif ids < rows:
                yield _finding(key, table, rows - ids, "of this file doubled")
            if key in expected and not table.shape.parent_level:
                top_rows[key] += ids
        if parent := by_level.get(table.shape.parent_level or ""):
            orphans = f"""select child.{FILE_KEY}, count(*) from {table.name} child
                          anti join {parent.name} parent on parent.{ROW_ID} = child.{PARENT_ID} group by 1"""
            for key, rows in ledger.rows(orphans):
                yield _finding(key, table, rows, "of this file with no parent")
        if not table.shape.parent_level:
            keys = [
                table.columns[one.name] for key in settings.keys if (one := table.shape.column_called(key))
            ]
            for problem, query in method.checks(table.name, keys):
                for key, rows in ledger.rows(f"select {FILE_KEY}, count(*) from ({query}) group by 1"):
                    yield _finding(key, table, rows, f"of this file {problem}")
    for key, records in expected.items() if counts and method.keeps_every_row else ():
        if records and top_rows[key] != records:
            yield Discrepancy(
                key, f"It has {counted(records, 'record')}, and its table has {top_rows[key]:,}. {REBUILD}"
            )


def compare_values(
    ledger: Ledger,
    found: CopiedTable | None,
    built: TableShape | None,
    shadow: TargetTables,
    counting: Sequence[str],
) -> Iterator[Discrepancy]:
    """Compares a table's values with its replay's. A column that one side lacks counts as nulls."""
    shape = built or (found.shape if found else None)
    assert shape is not None
    stored = found.shape.schema if found else pa.schema([])
    fields = []
    for field in (
        one for one in shape.schema if one.name not in shape.file_columns or one.name in stored.names
    ):
        kind = stored.field(field.name).type if field.name in stored.names else field.type
        if wider(kind, field.type) == kind:
            fields.append(field.with_type(kind))
        else:
            yield Discrepancy(
                None,
                f"The column {field.name} of the table {shape.name} is {kind}, and should be {field.type}. "
                + REBUILD,
            )
    schema = pa.schema(fields)
    due = copy_table(ledger, "replayed", shape, schema, shadow.read(built) if built else ())
    found = found or copy_table(ledger, "gone", shape, schema, ())
    both = f"{FILE_KEY}, {ROW_ID}"
    for key, rows in ledger.rows(
        f"select {FILE_KEY}, count(*) from replayed anti join {found.name} using ({both}) group by 1"
    ):
        yield Discrepancy(key, f"The table {shape.name} lacks {counted(rows, 'row')} of this file. {REBUILD}")
    surplus = f"""select {FILE_KEY}, count(*) from {found.name} anti join replayed using ({both})
                  where {FILE_KEY} in (select unnest($keys::text[])) group by 1"""
    for key, rows in ledger.rows(surplus, keys=counting):
        yield _finding(key, found, rows, "of this file that it should not have")
    mistyped = set(shape.schema.names) - set(schema.names)
    names = [one for one in {**found.columns, **due.columns} if one not in (FILE_KEY, ROW_ID, *mistyped)]
    differs = [
        " is distinct from ".join(
            f"{side}.{one.columns[name]}" if name in one.columns else "null"
            for side, one in (("a", found), ("b", due))
        )
        for name in names
    ]
    changed = f"""select {FILE_KEY}, count(*), {", ".join(f"bool_or({test})" for test in differs)}
                  from {found.name} a join replayed b using ({both})
                  where {" or ".join(f"({test})" for test in differs)} group by 1"""
    for key, rows, *flags in ledger.rows(changed) if names else ():
        wrong = [name for name, flag in zip(names, flags, strict=True) if flag]
        listed = ", ".join(wrong[:_MOST_COLUMNS_NAMED]) + ", …" * (len(wrong) > _MOST_COLUMNS_NAMED)
        yield _finding(key, found, rows, f"of this file with other values than it delivered, in {listed}")


def _finding(key: str | None, table: CopiedTable, rows: int, what: str) -> Discrepancy:
    return Discrepancy(key, f"The table {table.shape.name} has {counted(rows, 'row')} {what}. {REBUILD}")


def _why_not(claim: Claim | None) -> str:
    if claim is None:
        return "was never published to it"
    return "is withdrawn" if claim.state == ClaimState.WITHDRAWN else "a newer delivery has replaced"
