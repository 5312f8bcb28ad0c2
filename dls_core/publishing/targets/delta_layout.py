"""How a Delta target's data files are written, and how large they get."""

import pyarrow as pa
import pyarrow.compute as pc
from deltalake import DeltaTable, PostCommitHookProperties, WriterProperties
from pyarrow import parquet

FILE_BYTES = 64 * 2**20
# The writer queues a fixed number of batches and holds a whole row group, so both bound its memory.
BATCH_ROWS = 8192
# A small dictionary is given up early for a column of distinct values, which halves the time of a write.
WRITER = WriterProperties(max_row_group_size=131_072, compression="SNAPPY", dictionary_page_size_limit=2**16)
# With a row group for each batch, the writer knows a file's size and does not guess it, so files come out
# even. The search for a key can also skip most of a file.
MERGE_WRITER = WriterProperties(
    max_row_group_size=BATCH_ROWS, compression="SNAPPY", dictionary_page_size_limit=2**13
)
# deltalake would cut the log at 30 days, whatever `keep_history_days` says. Maintenance cuts it instead.
KEEPING_THE_LOG = PostCommitHookProperties(cleanup_expired_logs=False)
# Replacing one row rewrites its whole data file.
_MERGED_FILE_ROWS = 100_000


def merged_file_bytes(table: DeltaTable | None, rows: pa.Table | None = None) -> int:
    """The size of a data file under `merge`, going by the first rows to write, or else by the table's."""
    if rows and len(rows) >= BATCH_ROWS:
        sample = pa.MockOutputStream()
        limit = MERGE_WRITER.dictionary_page_size_limit
        parquet.write_table(rows.slice(0, BATCH_ROWS), sample, dictionary_pagesize_limit=limit)
        return min(FILE_BYTES, sample.size() * _MERGED_FILE_ROWS // BATCH_ROWS)
    if table is None:
        return FILE_BYTES
    files = pa.table(table.get_add_actions()).select(["size_bytes", "num_records"])
    files = files.filter(pc.field("num_records") > 0).sort_by([("num_records", "descending")])
    if not files:
        return FILE_BYTES
    # In the fullest file, the footer counts least.
    size, count = (int(column[0].as_py()) for column in files.columns)
    return min(FILE_BYTES, size * _MERGED_FILE_ROWS // count)
