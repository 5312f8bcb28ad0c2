"""Showing which existing tables a new contract version rebuilds, before and after it is registered."""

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
    """Returns the rebuilds that a contract needs, or why it is refused. Slow: it replays archived files."""
    try:
        with st.spinner("Trying the contract on the table's files"):
            return contract_edits(visit.lake, sourcefile, contract)
    except InvalidInput as error:
        return error


def draw_effects(effects: Effects) -> str | None:
    """Draws the rebuilds or the error. Returns why the contract cannot be registered, or None."""
    if isinstance(effects, InvalidInput):
        st.error(as_message(effects), icon=":material/error:")
        return "This contract would be refused. The message above says why."
    if effects:
        draw_edits(effects)
    return None


def being_typed(effects: Effects) -> str:
    """Returns a Markdown sentence for the receipt that names the tables being rebuilt, or "" if none is."""
    if isinstance(effects, InvalidInput) or not effects:
        return ""
    return f" A worker is typing {as_markdown(rebuilt_tables(effects))}; Sources shows its progress."
