"""Converts rules from and to YAML values. No lake is needed."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dls_core.config.validation_errors import FieldError, ValidationErrors, unknown_key, validated
from dls_core.quality.rules.rule import Metric, Rule

_QUERIES = ("sql", "expected_sql", "problem_rows_sql")
# Their values are words of ours, taken in any letter case.
_KEYWORDS = {"metric", "strength", "baseline", "direction", "format", "block_on", "alert_on"}
_OPEN_END = {"", "~", "null", "Null", "NULL"}


def rule_from(item: object, folder: Path, templates: Mapping[str, Rule]) -> Rule:
    """Builds a rule from a YAML item, or raises `ValidationErrors`. SQL files are relative to `folder`."""
    if not isinstance(item, dict):
        return validated(Rule, item)
    values = keywords_lowered(item)
    if (name := values.pop("template", None)) is not None:
        if not isinstance(name, str) or name not in templates:
            known = unknown_key(str(name), templates).partition("; ")[2] if templates else "declare it first"
            raise ValidationErrors([FieldError(("template",), f"there is no such template; {known}")])
        values = _laid_over(templates[name], values)
    if "sql" in values:
        values.setdefault("metric", Metric.SQL)
    if isinstance(ends := values.get("between"), list):
        if len(ends) != 2 or not all(isinstance(end, str) for end in ends):
            raise ValidationErrors(
                [FieldError(("between",), "write two ends, such as [0, 100] or [0, null]")]
            )
        values["between"] = [None if end in _OPEN_END else end for end in ends]
    for key in _QUERIES:
        if isinstance(text := values.get(key), str) and _names_a_file(text):
            values[key] = _read_query(folder / text.strip(), key)
    return validated(Rule, values)


def rule_as_yaml(rule: Rule) -> dict[str, Any]:
    return rule.model_dump(mode="json", exclude_defaults=True)


def keywords_lowered(item: dict[str, Any]) -> dict[str, Any]:
    return {key: _lowered(value) if key in _KEYWORDS else value for key, value in item.items()}


def listed(values: object, what: str) -> list[Any]:
    if not isinstance(values, list):
        raise ValidationErrors([FieldError((), f"write a list here, with a - before each {what}")])
    return values


def _lowered(value: object) -> object:
    if isinstance(value, list):
        return [_lowered(item) for item in value]
    return value.strip().lower() if isinstance(value, str) else value


def _laid_over(template: Rule, values: dict[str, Any]) -> dict[str, Any]:
    """Merges a rule's values over its template. The rule's comparison replaces the template's whole."""
    inherited = rule_as_yaml(template)
    if values.keys() & (comparing := {"expect", "baseline", "expected_value", "expected_sql"}):
        dropped = comparing | {"orange", "red", "direction", "tolerance_percent"}
        inherited = {key: value for key, value in inherited.items() if key not in dropped}
    if isinstance(values.get("params"), dict):
        values = values | {"params": template.params | values["params"]}
    return inherited | values


def _names_a_file(text: str) -> bool:
    return text.strip().lower().endswith(".sql") and not re.search(r"(?i)\bselect\s|\n.", text)


def _read_query(path: Path, key: str) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ValidationErrors([FieldError((key,), f"{path} cannot be read: {error.strerror}")]) from None
    except UnicodeDecodeError:
        raise ValidationErrors([FieldError((key,), f"{path} is not UTF-8 text; save it as UTF-8")]) from None
