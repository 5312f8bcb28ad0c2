"""The names that databases and other tools give to our types."""

import re
from functools import lru_cache

from dls_core.errors import InvalidInput
from dls_core.profiling.profile import DataType

_NAMES = {
    DataType.VARCHAR: "varchar string text char nvarchar nchar varchar2 nvarchar2 character charactervarying",
    DataType.INTEGER: "integer int bigint smallint tinyint long short int2 int4 int8 int16 int32 int64",
    DataType.DECIMAL: "decimal numeric number float double real doubleprecision float4 float8",
    DataType.TIMESTAMP: "timestamp datetime datetime2 datetimeoffset timestamptz timestampltz timestampntz "
    "datetimetz timestampwithtimezone timestampwithouttimezone timestampwithlocaltimezone "
    "datetimewithtimezone datetimewithouttimezone",
    DataType.DATE: "date",
    DataType.TIME: "time timetz timewithtimezone timewithouttimezone",
    DataType.BOOLEAN: "boolean bool",
    DataType.UNKNOWN: "unknown",
}
_TYPES = {name: data_type for data_type, names in _NAMES.items() for name in names.split()}
_LENGTH_AND_GAPS = re.compile(r"\([\w\s,]*\)|[\s_]")


@lru_cache(maxsize=1024)
def type_named(name: str) -> DataType:
    """Ignores case and length, so `nvarchar(50)` is Varchar. Serves contracts and foreign profiles alike."""
    found = _TYPES.get(_LENGTH_AND_GAPS.sub("", name).lower())
    if found is None:
        raise InvalidInput(f"{name[:80]!r} is not a known type; use {', '.join(DataType)}")
    return found
