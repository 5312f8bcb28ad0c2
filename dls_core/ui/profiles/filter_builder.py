"""A table's heading and its filter builder. In the URL: `KEY_where=column:operator:value`."""

from collections.abc import Sequence
from dataclasses import replace

import streamlit as st

from dls_core.profiling.browsing.conditions import Column, FilterCondition, Operator
from dls_core.ui.url_state import set_in_url


def filter_builder(key: str, title: str, hint: str, columns: Sequence[Column]) -> tuple[FilterCondition, ...]:
    """Draws a Markdown title and hint with the filter's controls, and returns the complete conditions."""
    by_name = {column.name: column for column in columns}
    conditions = _read(key, by_name)
    with st.container(key=f"{key}_builder", gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            with st.container(gap=None):
                st.header(title, anchor=False)
                st.caption(hint)
            st.button(
                "Add condition" if conditions else "Filter",
                f"{key}_add_condition",
                icon=":material/filter_list:",
                on_click=_write,
                args=(key, [*conditions, FilterCondition(columns[0].name, columns[0].operators[0])]),
            )
        for position in range(len(conditions)):
            _draw_condition(key, by_name, conditions, position)
    return tuple(condition for condition in conditions if condition.is_complete)


def _draw_condition(
    key: str, columns: dict[str, Column], conditions: list[FilterCondition], position: int
) -> None:
    condition, prefix = conditions[position], f"{key}_condition_{position}"
    parts = {"column": condition.column, "operator": condition.operator.value, "value": condition.value}
    for part, shown in parts.items():
        st.session_state[f"{prefix}_{part}"] = shown

    def change() -> None:
        column, operator, value = (st.session_state[f"{prefix}_{part}"] for part in parts)
        changed = FilterCondition(column, Operator(operator), value)
        if changed.operator not in columns[column].operators:
            changed = replace(changed, operator=columns[column].operators[0])
        _write(key, [*conditions[:position], changed, *conditions[position + 1 :]])

    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.markdown(":gray[and]" if position else ":gray[Where]", width=48)
        st.selectbox(
            "Column",
            list(columns),
            format_func=lambda name: columns[name].heading,
            key=f"{prefix}_column",
            on_change=change,
            label_visibility="collapsed",
            width=200,
        )
        st.selectbox(
            "Operator",
            [operator.value for operator in columns[condition.column].operators],
            key=f"{prefix}_operator",
            on_change=change,
            label_visibility="collapsed",
            width=180,
        )
        st.text_input(
            "Value",
            placeholder="Value",
            disabled=not condition.operator.takes_value,
            key=f"{prefix}_value",
            on_change=change,
            label_visibility="collapsed",
            width=280,
        )
        st.button(
            "Remove",
            f"{prefix}_remove",
            icon=":material/close:",
            type="tertiary",
            on_click=_write,
            args=(key, conditions[:position] + conditions[position + 1 :]),
        )


def _read(key: str, columns: dict[str, Column]) -> list[FilterCondition]:
    """Parses the filter conditions in the URL, dropping any on a column that this visitor cannot see."""
    found = []
    for written in st.query_params.get_all(f"{key}_where"):
        column, operator, value, *_ = [*written.split(":", 2), "", ""]
        if column in columns and operator in columns[column].operators:
            found.append(FilterCondition(column, Operator(operator), value))
    return found


def _write(key: str, conditions: list[FilterCondition]) -> None:
    set_in_url(f"{key}_where", [f"{each.column}:{each.operator}:{each.value}" for each in conditions])
