"""Data Quality. In the URL: table, connection and tab; run=ID; and file_key=KEY for a file's runs or rows."""

import streamlit as st

from dls_core.ui.quality.quality_overview import draw_overview
from dls_core.ui.quality.quality_tabs import draw_table
from dls_core.ui.visit import current_visit

visit = current_visit()
if table := st.query_params.get("table"):
    draw_table(visit, table, st.query_params.get("connection") or None)
else:
    draw_overview(visit)
