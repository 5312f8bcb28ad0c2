"""The type that holds the values of several."""

from collections.abc import Iterable

from dls_core.profiling.profile import DataType

_WIDER = {DataType.INTEGER: DataType.DECIMAL, DataType.DATE: DataType.TIMESTAMP}


def widest(types: Iterable[DataType]) -> DataType:
    """Unknown does not vote. Where none of the types can hold the others' values, Varchar."""
    voters = set(types) - {DataType.UNKNOWN}
    if not voters:
        return DataType.UNKNOWN
    holders = (wide for wide in voters if all(wide in (other, _WIDER.get(other)) for other in voters))
    return next(holders, DataType.VARCHAR)
