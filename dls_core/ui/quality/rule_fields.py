"""The part of a rule's form that says what is measured."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import streamlit as st

from dls_core.quality.measuring.columns import NUMBERS, TIMES, Column, ColumnKind
from dls_core.quality.queries.metrics import VALIDITY_METRICS
from dls_core.quality.queries.named_formats import FORMATS
from dls_core.quality.rules.gallery import Ask, columns_asked
from dls_core.quality.rules.rule import Metric, Rule, Scalar

# Without a contract every published column is text, which is then read as numbers or times.
_KINDS = {
    Ask.NUMBER_COLUMN: NUMBERS | {ColumnKind.TEXT},
    Ask.TIME_COLUMN: TIMES | {ColumnKind.TEXT, ColumnKind.INTEGER},
}


def draw_measured(rule: Rule, valid_by: Ask | None, columns: Sequence[Column], key: str) -> dict[str, Any]:
    if rule.metric is Metric.SQL:
        return _sql(rule, key)
    values: dict[str, Any] = {}
    if asked := columns_asked(rule.metric):
        values["columns"] = _columns(rule, asked, columns, key)
    if rule.metric in VALIDITY_METRICS:
        values |= _validity(rule, valid_by, key)
    return values


def _columns(rule: Rule, asked: Ask, columns: Sequence[Column], key: str) -> list[str]:
    fitting = [column.name for column in columns if column.kind in _KINDS.get(asked, set(ColumnKind))]
    names = [*dict.fromkeys([*fitting, *rule.columns])]
    shared: dict[str, Any] = {"key": f"{key}_columns", "accept_new_options": not columns}
    if asked is Ask.KEY_COLUMNS:
        hint = "One column, or several that make a key" if columns else "Type each column's name"
        return st.multiselect("Columns", names, rule.columns, placeholder=hint, select_all=False, **shared)
    hint = "Choose a column" if columns else "Type the column's name"
    if asked is Ask.TIME_COLUMN:
        hint = "None: the time when the table last changed"
    index = names.index(rule.columns[0]) if rule.columns else None
    chosen = st.selectbox("Column", names, index, placeholder=hint, **shared)
    return [chosen] if chosen else []


def _validity(rule: Rule, valid_by: Ask | None, key: str) -> dict[str, Any]:
    ways = (Ask.REGEX, Ask.BETWEEN, Ask.FORMAT)
    valid_by = valid_by or next((way for way in ways if getattr(rule, way) is not None), Ask.VALUES)
    if valid_by is Ask.REGEX:
        hint = "A regular expression that the whole value must match, such as [A-Z]{2}-[0-9]+"
        return {
            "regex": st.text_input("Pattern", rule.regex or "", placeholder=hint, key=f"{key}_regex") or None
        }
    if valid_by is Ask.FORMAT:
        formats = [*dict.fromkeys([*FORMATS, *filter(None, [rule.format])])]
        index = formats.index(rule.format) if rule.format else None
        return {"format": st.selectbox("Format", formats, index, key=f"{key}_format")}
    if valid_by is Ask.BETWEEN:
        with st.container(horizontal=True):
            ends = [
                _end(label, end, f"{key}_{label}")
                for label, end in zip(("From", "Up to"), rule.between or (None, None), strict=True)
            ]
        return {"between": ends}
    known = {str(value): value for value in rule.values or ()}
    text = st.text_area(
        "Allowed values", "\n".join(known), placeholder="One on each line", key=f"{key}_values"
    )
    typed = [line if line in known else line.strip() for line in text.splitlines() if line.strip()]
    return {"values": [known.get(line, line) for line in typed] or None}


def _end(label: str, end: Scalar | None, key: str) -> Scalar | None:
    known = "" if end is None else str(end)
    typed = st.text_input(label, known, placeholder="Included. Leave empty for no limit", key=key).strip()
    if typed == known:
        return end
    # Accept thousands separators, since the console itself shows numbers with them.
    is_grouped = re.fullmatch(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?", typed)
    return typed.replace(",", "") if is_grouped else typed or None


def _sql(rule: Rule, key: str) -> dict[str, Any]:
    sql = st.text_area(
        "Query",
        rule.sql or "",
        height=130,
        help="One SELECT that gives one number. `${tableName}` is this table, and `$[yyyymmdd-1]` the day "
        "before the run. The monitor's range does not apply.",
        key=f"{key}_sql",
    )
    figure = st.checkbox(
        "The result is a figure, such as a count, that operators and alerts may show",
        rule.figure,
        help="Leave this off if the query can give a value from the table, such as the highest salary.",
        key=f"{key}_figure",
    )
    with st.expander("Problem rows, parameters and flags", expanded=bool(rule.params)):
        rows_sql = st.text_area("Query for the problem rows", rule.problem_rows_sql or "", key=f"{key}_rows")
        known = {f"{name} = {value}": (name, value) for name, value in rule.params.items()}
        params = st.text_area(
            "Parameters", "\n".join(known), placeholder="name = value, one on each line", key=f"{key}_params"
        )
        flags = st.text_area(
            "Flags", "\n".join(rule.flags), placeholder="SET statements, one on each line", key=f"{key}_flags"
        )
        message = st.text_input("Message when it fails", rule.message, key=f"{key}_message")
    return {
        "sql": sql.strip() or None,
        "figure": figure,
        "problem_rows_sql": rows_sql.strip() or None,
        "keep_rows": bool(rows_sql.strip()) and (rule.keep_rows or not rule.problem_rows_sql),
        "params": dict(known.get(line) or _parameter(line) for line in _lines(params)),
        "flags": _lines(flags),
        "message": message.strip(),
    }


def _parameter(line: str) -> tuple[str, Scalar]:
    name, _, text = (part.strip() for part in line.partition("="))
    with suppress(ValueError):
        if isinstance(value := json.loads(text), Scalar):
            return name, value
    return name, text


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]
