"""What registering a contract does to tables that have rows: before it is written, and afterwards."""

from collections.abc import Sequence

import streamlit as st

from dls_core.actions.edits import TableEdit, contract_edits
from dls_core.contracts.contract import Contract
from dls_core.errors import InvalidInput
from dls_core.ui.forecasts import draw_edits, rebuilt_tables
from dls_core.ui.text import as_markdown, as_message
from dls_core.ui.visit import Visit

# The rebuilds, or why the contract would be refused.
Effects = Sequence[TableEdit] | InvalidInput


def effects_of(visit: Visit, sourcefile: str, contract: Contract) -> Effects:
    """Slow, since it replays archived files."""
    try:
        with st.spinner("Trying the contract on the table's files"):
            return contract_edits(visit.lake, sourcefile, contract)
    except InvalidInput as error:
        return error


def draw_effects(effects: Effects) -> str | None:
    """Returns why the contract cannot be registered, if so."""
    if isinstance(effects, InvalidInput):
        st.error(as_message(effects), icon=":material/error:")
        return "This contract would be refused. The message above says why."
    if effects:
        draw_edits(effects)
    return None


def being_typed(effects: Effects) -> str:
    """A sentence to append to the receipt, as Markdown. Empty when no table is rebuilt."""
    if isinstance(effects, InvalidInput) or not effects:
        return ""
    return f" A worker is typing {as_markdown(rebuilt_tables(effects))}; Sources shows its progress."
