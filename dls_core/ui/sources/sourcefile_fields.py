"""The tabs of the source file form, and the widgets of all but the schedule."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import date
from typing import Any

import streamlit as st

from dls_core.config.connections import connection_names
from dls_core.errors import InvalidInput
from dls_core.lake.catalog.read_options import FileType, ReadOptions
from dls_core.lake.catalog.sourcefiles import (
    DEFAULT_HISTORY_DAYS,
    FOREVER,
    HoldOrPublish,
    Method,
    Normalization,
    OnResend,
    SourceFile,
    Target,
)
from dls_core.publishing.methods.base import publish_method
from dls_core.publishing.targets.kinds import takes_deliveries
from dls_core.ui.sources.folded_fields import draw_layout, draw_marker, draw_row_handling
from dls_core.ui.sources.labels import Values, filled, picks
from dls_core.ui.sources.schedule_fields import draw_schedule
from dls_core.ui.text import as_markdown
from dls_core.ui.visit import Visit

_METHODS = "; ".join(f"{method} {publish_method(method).description}" for method in Method) + "."
_NORMALIZATIONS = "lists makes a child table of each array. none makes one table, with nested parts as JSON."
_HISTORY = (
    "How far back time travel reaches: a number of days, or `forever`. Files that only older versions use "
    "are deleted. The table's current rows always stay."
)
_DECIMALS = {None: "Not set", ".": "Point (1.5)", ",": "Comma (1,5)"}
_ESCAPES = {None: "Detected", "double": 'Doubled ("")', "backslash": 'Backslash (\\")'}
_UNITS_ROWS = {None: "Not set", True: "Yes, leave it out", False: "No, it is data"}


def draw_fields(
    visit: Visit,
    old: SourceFile,
    columns_of: Callable[[Values], Sequence[str]],
    *,
    is_stored: bool,
    upload_name: str | None,
) -> Values:
    """Draws the form's fields and returns their unvalidated values. Fields with no widget keep theirs.

    `columns_of` gives the columns to pick from, for the values that say how a file is read.
    """
    values = old.model_dump(exclude={"target"}) | _identity(old, visit.zones.landing, is_stored)
    schedule, owner, reading, target = st.tabs(["Schedule", "Owner", "Reading", "Target"])
    with schedule:
        values |= draw_schedule(visit, old, has_history=is_stored, upload_name=upload_name)
    with owner:
        values |= _owner(old)
    with reading:
        typed = _reading(old.options)
        values |= _intake(old)
        typed |= draw_layout(old.options, values["file_type"])
        values["options"] = old.options.model_dump(exclude=set(typed)) | {
            name: value for name, value in typed.items() if value not in (None, "")
        }
        values |= draw_marker(old, has_upload=bool(upload_name))
    with target:
        columns = columns_of(values)
        default_table = old.model_copy(update={"target": Target()}).table if is_stored else "system_name"
        typed = _target(old.target, columns, default_table)
        typed |= draw_row_handling(old.target, typed["method"], columns)
        values["target"] = old.target.model_dump() | typed
    return values


def _identity(old: SourceFile, landing: str, fixed: bool) -> Values:
    first, second, third = st.columns(3)
    return {
        "system": first.text_input(**_value(old, "system"), placeholder="shop", disabled=fixed),
        "name": second.text_input(**_value(old, "name"), placeholder="orders", disabled=fixed),
        "file_type": third.selectbox(**_choice(old, "file_type", [*FileType])),
        "pattern": st.text_input(
            **_value(old, "pattern"),
            placeholder="shop/orders_*.csv",
            help=f"The path inside {as_markdown(landing)}, in any letter case. "
            "`*` is any text within a name, `?` one character, and `**` any folders.",
        ),
    }


def _owner(old: SourceFile) -> Values:
    left, right = st.columns(2)
    return {
        "owner": left.text_input(
            **_value(old, "owner"), placeholder="Finance data team", help="Who answers for it here."
        ),
        "contact": right.text_input(
            **_value(old, "contact"), placeholder="erp-support@example.com", help="Whom to ask about a file."
        ),
        "description": st.text_area(
            **_value(old, "description"), placeholder="What it holds, and what to do when it is late"
        ),
    }


def _intake(old: SourceFile) -> Values:
    first, second, *_ = st.columns(4, vertical_alignment="bottom")
    return {
        "ignore_before": first.date_input(
            **_value(old, "ignore_before"),
            value=None,
            min_value=date.min,
            max_value=date.max,
            format="YYYY-MM-DD",
        ),
        "profile": second.checkbox(**_value(old, "profile")),
    }


def _reading(old: ReadOptions) -> Values:
    first, second, third, fourth = st.columns(4)
    typed: Values = {
        "encoding": first.text_input(**_value(old, "encoding"), placeholder="Detected").strip(),
        "delimiter": second.text_input(
            **_value(old, "delimiter"), placeholder="Detected", help=r"Write a tab as `\t`."
        ),
        "date_format": third.text_input(**_value(old, "date_format"), placeholder="%d/%m/%Y"),
        "decimal": fourth.selectbox(**_labelled(old, "decimal", _DECIMALS)),
        "quote": first.selectbox(**_choice(old, "quote", ['"', "'", "none"])),
        "skip_rows": second.number_input(
            **_value(old, "skip_rows"), value=None, min_value=0, step=1, placeholder="Detected"
        ),
        "sheet": third.text_input(**_value(old, "sheet")),
        "record_element": fourth.text_input(**_value(old, "record_element"), placeholder="Detected").strip(),
    }
    return typed | {
        "escape": first.selectbox(**_labelled(old, "escape", _ESCAPES)),
        "skip_last_rows": second.number_input(
            **_value(old, "skip_last_rows"), value=None, min_value=0, step=1, placeholder="Detected"
        ),
        "null_values": third.multiselect(**_words(old, "null_values")),
        "list_elements": fourth.multiselect(**_words(old, "list_elements")),
        "units_row": first.selectbox(**_labelled(old, "units_row", _UNITS_ROWS)),
        "trailer_rows": second.number_input(
            **_value(old, "trailer_rows"), value=None, min_value=1, step=1, placeholder="Not set"
        ),
        "header": third.container(height="stretch", vertical_alignment="bottom").checkbox(
            **_value(old, "header")
        ),
    }


def _target(old: Target, columns: Sequence[str], default_table: str) -> Values:
    first, second, third = st.columns(3)
    values: Values = {
        "table": first.text_input(**_value(old, "table"), placeholder=default_table).strip() or None,
        "method": second.selectbox(**_choice(old, "method", [*Method]), help=_METHODS),
        "keys": third.multiselect(**_words(old, "keys", columns)),
        "normalization": first.selectbox(
            **_choice(old, "normalization", [*Normalization]), help=_NORMALIZATIONS
        ),
        "on_resend": second.selectbox(
            **_choice(old, "on_resend", [None, *OnResend]), format_func=lambda how: how or "Not set"
        ),
        "partition_by": third.multiselect(**_words(old, "partition_by", columns)),
        "connection": first.selectbox(
            **_options("connection", _destinations(old.connection), old.connection or ""),
            format_func=lambda name: f"{name} (PostgreSQL)" if name else "The lake",
            help="The deployment's PostgreSQL connections are listed here.",
        )
        or None,
        "on_missing_field": second.selectbox(**_choice(old, "on_missing_field", [*HoldOrPublish])),
        "on_new_field": third.selectbox(**_choice(old, "on_new_field", [*HoldOrPublish])),
        "on_duplicate": first.selectbox(**_choice(old, "on_duplicate", [*HoldOrPublish])),
        "allow_empty": third.container(height="stretch", vertical_alignment="bottom").checkbox(
            **_value(old, "allow_empty")
        ),
    }
    in_database = bool(values["connection"])
    days = second.text_input(
        **filled("keep_history_days", str(old.keep_history_days)),
        placeholder=f"{DEFAULT_HISTORY_DAYS}, or {FOREVER}",
        disabled=in_database,
        help="A table in PostgreSQL keeps no earlier versions." if in_database else _HISTORY,
    )
    return values | {"keep_history_days": None if in_database else days}


def _destinations(chosen: str | None) -> list[str]:
    names = []
    # Wrong settings must not keep anyone from editing a source file that does not use them.
    with suppress(InvalidInput):
        names = [name for name in connection_names() if takes_deliveries(name)]
    return list(dict.fromkeys(["", *names, chosen or ""]))


def _value(old: object, name: str) -> dict[str, Any]:
    return filled(name, getattr(old, name))


def _options(name: str, options: Sequence[object], chosen: object) -> dict[str, Any]:
    return filled(name, chosen) | {"options": options, "placeholder": "Not set"}


def _choice(old: object, name: str, options: Sequence[object]) -> dict[str, Any]:
    return _options(name, options, getattr(old, name))


def _labelled(old: object, name: str, labels: Mapping[Any, str]) -> dict[str, Any]:
    return _choice(old, name, [*labels]) | {"format_func": labels.__getitem__, "placeholder": labels[None]}


def _words(old: object, name: str, offered: Sequence[str] = ()) -> dict[str, Any]:
    return picks(name, getattr(old, name), offered)
