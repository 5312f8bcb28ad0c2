"""What a contract tells the profiler."""

from collections.abc import Mapping

from dls_core.contracts.contract import Contract
from dls_core.profiling.profile import FieldHint


def hints_of(contract: Contract | None) -> Mapping[tuple[str, str], FieldHint]:
    """The profiler's hints from a contract, by level path and field name."""
    if contract is None:
        return {}
    return {
        key: FieldHint(field.format, field.exclude_from_profiling, field.data_type)
        for key, field in contract.keyed_fields()
    }
