"""The types of a table that several source files publish to."""

from collections.abc import Iterable

from dls_core.contracts.appending import appended, with_fields
from dls_core.contracts.contract import Contract
from dls_core.contracts.matching import ignores_case
from dls_core.contracts.registry import registry_for
from dls_core.lake.lake import Lake
from dls_core.lake.sourcefiles import SourceFile
from dls_core.publishing.contract_types import ContractTypes


def types_in_force(lake: Lake, sourcefile: SourceFile) -> ContractTypes | None:
    """None while no source file of its table has a contract."""
    own = registry_for(lake).get(sourcefile.system, sourcefile.name)
    contract = widened_for_table(lake, sourcefile, own)
    return ContractTypes(sourcefile, contract, lake.settings().tz) if contract else None


def widened_for_table(lake: Lake, sourcefile: SourceFile, own: Contract | None) -> Contract | None:
    """A column has the widest type of its table's contracts, or each publish would convert it anew."""
    for other in _contracts_beside(lake, sourcefile):
        own = appended(own, _without_formats(other), ignore_case=ignores_case(sourcefile.file_type))
    return own


def _contracts_beside(lake: Lake, sourcefile: SourceFile) -> Iterable[Contract]:
    target, key = sourcefile.target_key, sourcefile.key
    others = [
        (one.system, one.name) for one in lake.sourcefiles() if one.target_key == target and one.key != key
    ]
    return registry_for(lake).many(others).values() if others else ()


def _without_formats(contract: Contract) -> Contract:
    """How one source spells its dates and numbers says nothing of another."""
    fields = {key: field.model_copy(update={"format": None}) for key, field in contract.keyed_fields()}
    return with_fields(contract, fields, {})
