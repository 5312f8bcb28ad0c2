"""Which contract the Documentation page shows. In the URL: contract and version."""

from collections.abc import Sequence

import streamlit as st

from dls_core.contracts.registry.base import ContractVersion, Registry
from dls_core.lake.catalog.sourcefiles import sourcefile_key
from dls_core.ui.text import as_markdown
from dls_core.ui.url_state import choice_in_url, set_in_url
from dls_core.ui.visit import Visit


def choose_sourcefile(visit: Visit, registry: Registry) -> str:
    """Draws the source file picker and returns the chosen key, or "" if there are no source files."""
    configured = {source.key for source in visit.lake.sourcefiles()}
    listed = registry.versions()
    with_contract = configured if listed is None else {sourcefile_key(*source) for source in listed}
    keys = sorted(configured | with_contract, key=lambda key: (key not in with_contract, key))
    # An unknown name stays selected, so that a link never shows a different contract than it names.
    if (asked := st.query_params.get("contract")) and asked not in keys:
        keys.append(asked)
    if not keys:
        return ""
    carried = st.query_params.get("sourcefile", "")
    st.session_state["contract"] = asked or (carried if carried in keys else keys[0])
    return st.selectbox("Source file", keys, key="contract", on_change=_show_newest)


def choose_version(history: Sequence[ContractVersion]) -> ContractVersion:
    versions, newest = {one.version: one for one in reversed(history)}, history[-1].version
    asked = st.query_params.get("version")
    if asked and asked not in map(str, versions):
        st.caption(f":red[There is no version {as_markdown(asked)}.]")
    number: int = st.selectbox(
        "Version",
        format_func=lambda number: f"{number} (in force)" if number == newest else str(number),
        **choice_in_url("version", versions, newest),
    )
    return versions[number]


def _show_newest() -> None:
    set_in_url("contract", [st.session_state["contract"]])
    set_in_url("version", [])
