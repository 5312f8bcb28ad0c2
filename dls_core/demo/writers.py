"""Records as the bytes that each kind of system would save."""

import csv
import gzip
import io
import json
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq

from dls_core.demo.content import Records


def as_csv(records: Records, delimiter: str = ",", encoding: str = "utf-8") -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(records[0]), delimiter=delimiter)
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue().encode(encoding)


def as_swedish_csv(records: Records) -> bytes:
    """Semicolons, decimal commas and Windows-1252."""
    spelled = [
        {
            name: str(value).replace(".", ",") if isinstance(value, Decimal) else value
            for name, value in row.items()
        }
        for row in records
    ]
    return as_csv(spelled, ";", "cp1252")


def as_gzipped_csv(records: Records) -> bytes:
    return gzip.compress(as_csv(records), mtime=0)


def as_json(records: Records) -> bytes:
    return json.dumps(records, indent=1, ensure_ascii=False, default=float).encode()


def as_json_lines(records: Records) -> bytes:
    return "".join(
        json.dumps(record, ensure_ascii=False, default=float) + "\n" for record in records
    ).encode()


def as_parquet(records: Records) -> bytes:
    file = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(records), file)
    return file.getvalue()
