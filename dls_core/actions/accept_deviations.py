"""Accepting deviations, by registering a contract version that allows them."""

from collections.abc import Iterable

from dls_core.actions.contracts import write_contract
from dls_core.auth.roles import Actor
from dls_core.contracts.deviations import Deviation, accepting
from dls_core.contracts.registry.catalog import registry_for
from dls_core.contracts.registry.replies import Written
from dls_core.contracts.validation.results import Checked
from dls_core.errors import NotFound
from dls_core.lake.lake import Lake


def accept_deviations(lake: Lake, actor: Actor, source: Checked, deviations: Iterable[Deviation]) -> Written:
    """Widens a contract to allow the deviations. Raises `Conflict` if it changed since they were found."""
    current = registry_for(lake).get(source.system, source.sourcefile)
    if current is None:
        raise NotFound(f"{source.key} has no contract any more. Generate one in Data Profiler.")
    wider = accepting(current, deviations).model_copy(update={"version": source.contract_version})
    return write_contract(lake, actor, source.system, source.sourcefile, wider, append=False)
