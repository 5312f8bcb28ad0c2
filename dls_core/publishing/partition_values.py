"""Refusing the values that a Delta partition would change, or could not be named after."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from urllib.parse import quote

import pyarrow as pa

from dls_core.publishing.failures import ErrorType, PublishError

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
