"""The label, widget key and widget state of each field of a source file."""

import csv
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import streamlit as st

Values = dict[str, object]

LABELS = {
    "system": "System",
    "name": "Source file",
    "pattern": "File pattern",
    "file_type": "File type",
    "expected_per_day": "Files expected per day",
    "weekdays": "Weekdays",
    "days_of_month": "Days of the month",
    "holidays": "Holidays",
    "date_lag_days": "Days from that date until it is due",
    "paused_until": "Due again from",
    "pause_reason": "Reason for the pause",
    "owner": "Owner",
    "contact": "Contact at the source",
    "description": "Description",
    "due_by": "Due by",
    "timezone": "Time zone",
    "date_in_name": "Date in the name",
    "ignore_before": "Ignore files older than",
    "marker": "Marker file",
    "marker_totals": "Totals in the marker",
    "profile": "Profile each file",
    "paused": "Paused",
    "encoding": "Encoding",
    "delimiter": "Delimiter",
    "date_format": "Date format",
    "decimal": "Decimal mark",
    "null_values": "Texts that mean no value",
    "options": "Reading",
    "quote": "Quote character (CSV)",
    "escape": "Quotes inside values (CSV)",
    "units_row": "A row of units under the header",
    "trailer_rows": "Trailer rows, where there are any",
    "skip_rows": "Rows above the header",
    "skip_last_rows": "Rows below the data",
    "header": "The file has a header row",
    "sheet": "Sheet (Excel)",
    "record_element": "Record element (XML)",
    "list_elements": "Elements that are lists (XML)",
    "member": "Members to read",
    "columns": "Column names",
    "widths": "Column widths",
    "trailer": "Trailer with totals",
    "record_path": "Path of the records",
    "maps": "Objects whose keys are data",
    "target": "Target",
    "sequence_by": "Sequence field",
    "delete_when": "Fields that mark a delete",
    "max_rejected": "Most rows to reject",
    "table": "Target table",
    "connection": "Publish to",
    "method": "Method",
    "keys": "Merge keys",
    "normalization": "Normalisation",
    "on_resend": "When a file comes again, changed",
    "on_missing_field": "When a required field is missing",
    "on_new_field": "When a new field comes",
    "on_duplicate": "When the same rows come under another name",
    "partition_by": "Partition by",
    "keep_history_days": "Days of history to keep",
    "allow_empty": "A file with no rows may empty the table",
}
# The fields that are typed as text. A list among them is typed with commas.
_TEXTS = {
    *("system", "name", "pattern", "owner", "contact", "description", "marker", "marker_totals"),
    *("encoding", "delimiter", "date_format", "sheet", "record_element", "record_path"),
    *("member", "columns", "widths", "trailer", "table", "max_rejected", "keep_history_days"),
}


def widget_key(name: str) -> str:
    return f"sourcefile_{name}"


def field(name: str) -> dict[str, Any]:
    return {"label": LABELS[name], "key": widget_key(name)}


def filled(name: str, value: object) -> dict[str, Any]:
    """A widget's label and key. Its first value goes through the session, since a choice may replace it."""
    st.session_state.setdefault(widget_key(name), _as_state(name, value))
    return field(name)


def set_fields(values: Mapping[str, object]) -> None:
    """Sets fields of the open form. Call it from a callback, before their widgets are drawn."""
    for name, value in values.items():
        st.session_state[widget_key(name)] = _as_state(name, value)
        if isinstance(value, Mapping):
            set_fields({f"{name}:{key}": inner for key, inner in value.items()})


def in_form(name: str, stored: object = None) -> Any:
    """A field's value before its widget is drawn."""
    return st.session_state.get(widget_key(name), stored)


def typed_list(text: str) -> list[str]:
    """The items of a list that is typed with commas. One that holds a comma is in quotes."""
    return [item.strip() for item in next(csv.reader([text.strip(", ")], skipinitialspace=True))]


def _as_state(name: str, value: object) -> object:
    if name not in _TEXTS:
        return list(value) if isinstance(value, tuple | Mapping) else value
    if isinstance(value, tuple | list):
        return ", ".join(_quoted(str(item)) for item in value)
    text = str(value or "")
    return text.replace("\t", r"\t") if name == "delimiter" else text


def _quoted(item: str) -> str:
    return '"' + item.replace('"', '""') + '"' if {*',"'} & {*item} else item


def picks(name: str, chosen: Collection[str], offered: Sequence[str] = ()) -> dict[str, Any]:
    """The keywords of a multiselect that offers some words and takes any."""
    return filled(name, chosen) | {
        "options": [*dict.fromkeys((*offered, *chosen, *in_form(name)))],
        "accept_new_options": True,
        "placeholder": "Choose or type" if offered else "Type one, then Enter",
    }
