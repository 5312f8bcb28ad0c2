"""Accepting deviations, by registering a contract version that allows them."""

from collections.abc import Iterable

from dls_core.actions.contracts import error_reply, write_contract
from dls_core.auth.roles import Actor
from dls_core.contracts.deviations import Deviation, accepting
from dls_core.contracts.registry.base import Reply
from dls_core.contracts.registry.catalog import registry_for
from dls_core.contracts.validation.results import Checked
from dls_core.errors import DlsError, NotFound
from dls_core.lake.lake import Lake


def accept_deviations(lake: Lake, actor: Actor, source: Checked, deviations: Iterable[Deviation]) -> Reply:
    """Widens a contract to allow the deviations. Refused if it has changed since they were found."""
    try:
        current = registry_for(lake).get(source.system, source.sourcefile)
    except DlsError as error:
        return error_reply(error)
    if current is None:
        return error_reply(NotFound(f"{source.key} has no contract any more. Generate one in Data Profiler."))
    wider = accepting(current, deviations).model_copy(update={"version": source.contract_version})
    return write_contract(lake, actor, source.system, source.sourcefile, wider, append=False)
