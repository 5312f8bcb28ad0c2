"""Maps other systems' type names to our data types, and finds the widest of several types."""

import re
from collections.abc import Iterable
from functools import lru_cache

from dls_core.profiling.profile import DataType

_NAMES = {
    DataType.VARCHAR: "varchar, string, text, char, nvarchar, nchar, varchar2, nvarchar2, character, "
    "character varying, uuid",
    DataType.INTEGER: "integer, int, bigint, smallint, tinyint, long, short, hugeint, int2, int4, int8, "
    "int16, int32, int64",
    DataType.DECIMAL: "decimal, numeric, number, float, double, real, double precision, float4, float8, "
    "float32, float64",
    DataType.TIMESTAMP: "timestamp, datetime, datetime2, datetimeoffset, timestamptz, timestampntz, "
    "timestampltz, timestamp tz, timestamp ntz, timestamp ltz, datetimetz",
    DataType.DATE: "date",
    DataType.TIME: "time, timetz",
    DataType.BOOLEAN: "boolean, bool",
    DataType.UNKNOWN: "unknown, null",
}
_TYPES = {name: data_type for data_type, names in _NAMES.items() for name in names.split(", ")}
_LENGTH_OR_ZONE = re.compile(r"\([^()]*\)|\bwith(out)?\s+(local\s+)?time\s*zone\s*$")


@lru_cache(maxsize=1024)
def type_named(name: str) -> DataType | None:
    """The data type for a name such as `varchar(20)`, or None. Ignores case, length and time zone."""
    return _TYPES.get(" ".join(_LENGTH_OR_ZONE.sub(" ", name.lower().replace("_", " ")).split()))


_WIDER = {DataType.INTEGER: DataType.DECIMAL, DataType.DATE: DataType.TIMESTAMP}


def widest(types: Iterable[DataType]) -> DataType:
    """The type among these that holds all the others' values, or else Varchar. Unknown is ignored."""
    voters = set(types) - {DataType.UNKNOWN}
    if not voters:
        return DataType.UNKNOWN
    holders = (wide for wide in voters if all(wide in (other, _WIDER.get(other)) for other in voters))
    return next(holders, DataType.VARCHAR)
