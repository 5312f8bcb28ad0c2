"""Writing to a target and reading it, without the pipeline."""

import pyarrow as pa

from dls_core.publishing.staging.table_shape import Column, FieldId, TableShape
from dls_core.publishing.targets.base import TableChange

TABLE = "shop_orders"


def shape_with(data, names_file=False):
    columns = (Column(field.name, FieldId("rows", field.name), field.type) for field in pa.table(data).schema)
    return TableShape(TABLE, "rows", None, tuple(columns), names_file)


def rows_of(shape, data, file_key="first"):
    count = pa.table(data).num_rows
    ids = {"_file_key": [file_key] * count, "_row_id": [f"{file_key}:{row}" for row in range(count)]}
    return pa.table(data | ids, shape.schema)


def put(target, data, shape=None, file_key="first", **how):
    shape = shape or shape_with(data)
    rows = rows_of(shape, data, file_key)
    change = TableChange(
        target.shapes().get("rows"), shape, lambda: iter([rows]), frozenset([file_key]), **how
    )
    target.prepare([change])()


def stored_rows(target, *columns):
    chunks = target.read(target.shapes()["rows"], columns)
    return sorted(tuple(row[name] for name in columns) for chunk in chunks for row in chunk.to_pylist())
