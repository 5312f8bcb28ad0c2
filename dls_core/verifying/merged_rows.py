"""Under `merge`: each key once, from the newest delivery that had it, with all of its child rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from dls_core.errors import PermanentError
from dls_core.lake.lake import Lake
from dls_core.lake.sourcefiles import Normalization, SourceFile
from dls_core.profiling.does_not_fit import DoesNotFit
from dls_core.publishing.shapes import TableShape
from dls_core.publishing.shared_tables import types_in_force
from dls_core.publishing.spool import Spool
from dls_core.verifying.archived_rows import DELIVERED, delivered_rows, parse_archived
from dls_core.verifying.ledger import Ledger
from dls_core.verifying.report import Finding
from dls_core.verifying.target_rows import PUBLISH_AGAIN
from dls_core.wording import counted

# A file that is under way, or could not be read again, competes with the keys that it has in the table.
_EXPECTED = """
create or replace table expected as
with recursive contenders as (
    select level, key, row_id, rank from delivered join compared using (file_key) where parent_id is null
    union all
    select level, key, row_id, rank from found anti join compared using (file_key) join files using (file_key)
    where key is not null and standing in ('held', 'changing')
), kept as (
    select row_id from contenders qualify rank = max(rank) over (partition by level, key)
    union all
    select child.row_id from delivered child join kept on kept.row_id = child.parent_id
)
from delivered semi join kept using (row_id) semi join compared using (file_key)
"""


class MergedRows:
    """Keeps what it has read, so that a second look, under the target's lock, is brief."""

    def __init__(
        self,
        lake: Lake,
        ledger: Ledger,
        sourcefiles: Sequence[SourceFile],
        scratch: Path,
        advance: Callable[[], None],
    ) -> None:
        self._lake, self._ledger, self._scratch, self._advance = lake, ledger, scratch, advance
        self._sourcefiles = {(one.system, one.name): one for one in sourcefiles}
        self._keys = sourcefiles[0].target.keys
        self._key_columns: object = None

    def check(self, shapes: Mapping[str, TableShape], *, with_children: bool) -> Iterator[Finding]:
        """Leaves the files that it could read in `compared`."""
        ledger = self._ledger
        self._read_new_files(shapes)
        ledger.run(
            """create or replace table compared as select file_key, rank from files
               where standing = 'held' and (records = 0 or file_key in (select file_key from delivered))"""
        )
        ledger.run(_EXPECTED)
        names = {level.lower(): shape.name for level, shape in shapes.items()}
        missing = """select file_key, level, count(*) from expected anti join found using (row_id, level)
                     where parent_id is null or ? group by all"""
        for key, level, count in ledger.rows(missing, with_children):
            table = (
                f"The table {names[level]}" if level in names else f"The table for {level}, which is gone,"
            )
            yield Finding(key, f"{table} lacks {counted(count, 'row')} of this file. {PUBLISH_AGAIN}")
        surplus = """select file_key, table_name, count(*) from found
                     semi join compared using (file_key) anti join expected using (row_id, level)
                     where parent_id is null or ? group by all"""
        for key, table, count in ledger.rows(surplus, with_children):
            yield Finding(
                key,
                f"The table {table} has {counted(count, 'row')} of this file that should have been replaced.",
            )
        repeated = """select file_key, table_name, count(*) from (
                          select distinct table_name, file_key, row_id, key from found where key is not null
                      ) semi join (
                          select table_name, key from found group by all having count(distinct row_id) > 1
                      ) using (table_name, key) group by all"""
        for key, table, count in ledger.rows(repeated):
            yield Finding(
                key,
                f"The table {table} has {counted(count, 'row')} of this file whose merge key is not unique.",
            )
        gone = """select distinct file_key, target_table from published
                  semi join (from files where standing = 'held') using (file_key)
                  anti join compared using (file_key)
                  where rows_inserted > 0 and not list_contains(?::varchar[], target_table)"""
        for key, table in ledger.rows(gone, [shape.name for shape in shapes.values()]):
            yield Finding(key, f"The table {table} is gone. {PUBLISH_AGAIN}")

    def _read_new_files(self, shapes: Mapping[str, TableShape]) -> None:
        tops = [shape for shape in shapes.values() if shape.parent_level is None]
        key_columns = [shape.column_called(name) for shape in tops for name in self._keys]
        if key_columns != self._key_columns:
            self._key_columns = key_columns
            self._ledger.create("delivered", DELIVERED)
        self._ledger.run(
            """create or replace table unread as
               select file_key, raw_key, files.sha256, records, system, sourcefile, normalization
               from files join deliveries using (file_key) anti join delivered using (file_key)
               where standing = 'held' and records > 0 and raw_key is not null"""
        )
        self._ledger.add("delivered", self._rows_of_unread(shapes))

    def _rows_of_unread(self, shapes: Mapping[str, TableShape]) -> Iterator[pa.Table]:
        types = {name: types_in_force(self._lake, one) for name, one in self._sourcefiles.items()}
        for key, raw_key, sha256, records, system, name, normalization in self._ledger.rows("from unread"):
            self._advance()
            if (current := self._sourcefiles.get((system, name))) is None:
                continue
            target = current.target.model_copy(update={"normalization": Normalization(normalization)})
            sourcefile = current.model_copy(update={"target": target})
            with TemporaryDirectory(dir=self._scratch) as folder:
                whole = Spool(Path(folder))
                try:
                    parsed = parse_archived(self._lake.store, sourcefile, raw_key, sha256, Path(folder))
                    for chunk in delivered_rows(key, parsed, sourcefile, types.get((system, name)), shapes):
                        whole.add(chunk)
                except (PermanentError, DoesNotFit, pa.ArrowInvalid, pa.ArrowNotImplementedError):
                    continue
                # Other reading options than it was published with can make it another file.
                if parsed.records == records:
                    yield from whole
