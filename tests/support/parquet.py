"""Parquet deliveries."""

import io

import pyarrow as pa
import pyarrow.parquet as pq


def parquet(**columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file)
    return file.getvalue()
