"""Reading a merged file's row ids and keys from Raw Archive again, since only it knows what was lost."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import pyarrow as pa

from dls_core.errors import PermanentError
from dls_core.formats.levels import ParsedFile
from dls_core.holds.feed import Feed
from dls_core.lake.sourcefiles import SourceFile
from dls_core.lake.store import ObjectStore
from dls_core.pipeline.archive_step import checksum_of
from dls_core.pipeline.trusted_step import parse
from dls_core.profiling.conversion import Converter
from dls_core.profiling.moments import today
from dls_core.publishing.contract_types import ContractTypes
from dls_core.publishing.flatten import FlatTable, flat_rows, flat_tables
from dls_core.publishing.native_types import storable, widened
from dls_core.publishing.shapes import FieldId, TableShape
from dls_core.verifying.target_rows import key_text

DELIVERED = pa.schema([(name, pa.string()) for name in ("level", "file_key", "row_id", "parent_id", "key")])


def parse_archived(
    store: ObjectStore, sourcefile: SourceFile, raw_key: str, sha256: str, folder: Path
) -> ParsedFile:
    (folder / "raw").mkdir()
    copy = folder / "raw" / raw_key.rpartition("/")[2]
    store.download(raw_key, copy)
    if checksum_of(copy) != sha256:
        raise PermanentError("The archived copy differs from its checksum.")
    return parse(copy, Feed(sourcefile), folder)


def delivered_rows(
    file_key: str,
    parsed: ParsedFile,
    sourcefile: SourceFile,
    types: ContractTypes | None,
    shapes: Mapping[str, TableShape],
) -> Iterator[pa.Table]:
    """Keys are given the type that they have in the table. Raises `PermanentError` if they cannot be."""
    normalization = sourcefile.target.normalization
    keys = {
        flat.level.path: [_key(name, flat, parsed, types, shapes) for name in sourcefile.target.keys]
        for flat in flat_tables(parsed, normalization)
        if flat.parent_level is None and flat.level.records
    }
    for some in flat_rows(parsed, normalization, file_key):
        count = len(some.row_ids)
        nulls = pa.nulls(count, pa.string())
        values = [convert(some.values[field]) for field, convert in keys.get(some.level, ())]
        columns = [
            pa.repeat(some.level.lower(), count),
            pa.repeat(file_key, count),
            some.row_ids,
            nulls if some.parent_ids is None else some.parent_ids,
            key_text(values) if values else nulls,
        ]
        yield pa.table(columns, schema=DELIVERED)


def _key(
    name: str,
    flat: FlatTable,
    parsed: ParsedFile,
    types: ContractTypes | None,
    shapes: Mapping[str, TableShape],
) -> tuple[FieldId, Converter]:
    alike = (shape for level, shape in shapes.items() if level.lower() == flat.level.path.lower())
    shape = shapes.get(flat.level.path) or next(alike, None)
    column = shape.column_called(name) if shape else None
    fields = [field for field in flat.fields if column and _folded(field.id) == _folded(column.field)]
    if column is None or not fields:
        raise PermanentError(f'The file or its table has no merge key "{name}".')
    field = next((field for field in fields if field.id == column.field), fields[0])
    convert: Converter = storable
    # Until the next publish converts it, a table from before its contract is still text.
    if types and column.type != pa.string():
        level = next(level for level in parsed.levels if level.path == field.id.level)
        chunks = level.column(field.field.column)
        convert = types.converter(
            field.id, chunks, field.field.origin, types.formats(parsed).get(field.id), today()
        )
    return field.id, lambda values: widened(convert(values), column.type)


def _folded(field: FieldId) -> tuple[str, str]:
    return field.level.lower(), field.name.lower()
