"""Profiles of the public files against readings that share no code with the product."""

import json
import re
from collections import Counter, defaultdict
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import openpyxl
import pytest
from lxml import etree

from dls_core.formats.reading import read_file
from dls_core.profiling.profiler import profile_file

pytestmark = pytest.mark.slow

TYPES = {
    bool: "Boolean",
    int: "Integer",
    Decimal: "Decimal",
    date: "Date",
    datetime: "Timestamp",
    str: "Varchar",
}
READERS = {
    "Boolean": json.loads,
    "Integer": int,
    "Decimal": Decimal,
    "Date": date.fromisoformat,
    "Timestamp": lambda text: in_utc(datetime.fromisoformat(text)),
    "Varchar": str,
}


def test_json_files(shared_data, tmp_path):
    checked = Counter()
    for folder in ("aws-events", "github-webhooks", "vega-datasets"):
        for path in sorted((shared_data / folder).rglob("*.json")):
            document = json.loads(path.read_bytes(), parse_float=Decimal)
            records = defaultdict(list)
            for record in document if isinstance(document, list) else [document]:
                collect(record, "$", records)
            checked += compare(path, tmp_path, records)
    assert set(checked) >= {"Integer", "Decimal", "Varchar", "Boolean", "Timestamp", "Unknown"}


def test_xml_files(shared_data, tmp_path):
    checked = Counter()
    for path in sorted(shared_data.rglob("*.xml")):
        records = defaultdict(list)
        collect(*element_records(etree.parse(path).getroot()), "$", records)
        checked += compare(path, tmp_path, records)
    assert set(checked) >= set(TYPES.values())
    assert checked.total() > 1000


def test_workbooks(shared_data, tmp_path):
    checked = Counter()
    for name in (
        "decimal-numbers",
        "div0",
        "fixture-single-sheet",
        "fixture-single-sheet-with-types",
        "null-column",
        "sheet-with-na",
    ):
        path = shared_data / "excel-fastexcel" / f"{name}.xlsx"
        book = openpyxl.load_workbook(path, data_only=True)
        sheets = {sheet.title: records for sheet in book if (records := sheet_records(sheet))}
        levels = defaultdict(list)
        if len(sheets) > 1:
            collect(sheets, "$", levels)
        else:
            (levels["$"],) = sheets.values()
        checked += compare(path, tmp_path, levels)
    assert set(checked) >= {"Integer", "Decimal", "Varchar", "Boolean", "Timestamp", "Unknown"}


def test_parquet_files(shared_data, tmp_path):
    checked = Counter()
    for pattern in (
        "*_decimal",
        "delta_encoding_*",
        "int32_with_null_pages",
        "list_columns",
        "nested_lists.*",
        "nulls.*",
    ):
        for path in sorted(shared_data.rglob(f"{pattern}.parquet")):
            result = duckdb.execute("from read_parquet(?)", [str(path)])
            names, records = [column[0] for column in result.description], defaultdict(list)
            for row in result.fetchall():
                collect(dict(zip(names, row, strict=True)), "$", records)
            checked += compare(path, tmp_path, records)
    assert set(checked) >= {"Integer", "Decimal", "Varchar", "Unknown"}


def compare(path, scratch, records):
    """Counts the fields that were compared, by type."""
    profile = profile_file(read_file(path, scratch))
    found = {(level.path, field.name): field for level in profile.levels for field in level.fields}
    checked = Counter()
    for level, rows in records.items():
        for name in {name for row in rows for name in row}:
            values = [typed(row[name]) for row in rows if row.get(name) is not None]
            field, place = found.get((level, name)), (path.name, level, name)
            if field is None:
                assert not values, place
                continue
            assert (field.count, field.nulls) == (len(values), len(rows) - len(values)), place
            kinds = {TYPES[type(value)] for value in values} or {"Unknown"}
            expected = (
                "Decimal" if kinds == {"Integer", "Decimal"} else min(kinds) if len(kinds) == 1 else "Varchar"
            )
            assert field.type == expected, place
            if values and (expected != "Varchar" or len(kinds) == 1):
                ends = [end[:1000] if isinstance(end, str) else end for end in (min(values), max(values))]
                assert [READERS[expected](end) for end in (field.min, field.max)] == ends, place
            checked[expected] += 1
    return checked


def collect(node, path, records):
    row = {}
    records[path].append(row)
    for key, value in node.items() if isinstance(node, dict) else [(None, node)]:
        step = "" if key is None else f".{key}" if re.fullmatch(r"[\w-]+", key) else f'["{key}"]'
        if isinstance(value, dict):
            collect(value, path + step, records)
        elif isinstance(value, list):
            for item in value:
                collect(item, f"{path}{step}[]", records)
        else:
            row[key or "value"] = value


def element_records(element):
    """One record, except that a plain list of texts gives one for each."""
    record = {f"@{name}": text_value(text) for name, text in element.attrib.items() if "{" not in name}
    children = defaultdict(list)
    for child in element.iterchildren(etree.Element):
        children[etree.QName(child).localname].append(child)
    for name, same in children.items():
        if any(len(child) for child in same):
            record[name] = [one for child in same for one in element_records(child)]
        elif len(same) == 1:
            record[name] = text_value(same[0].text)
            record |= {f"{name}@{key}": text_value(text) for key, text in same[0].attrib.items()}
        elif len(children) == 1:
            return [{name: text_value(child.text)} for child in same]
        else:
            record[name] = json.dumps(
                [child.text for child in same], separators=(",", ":"), ensure_ascii=False
            )
    return [record]


def text_value(text):
    if not (text or "").strip():
        return None
    is_literal = re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?|true|false", text)
    return json.loads(text, parse_float=Decimal) if is_literal else text


def sheet_records(sheet):
    rows = [row for row in sheet.values if any(cell is not None for cell in row)]
    header = [name or f"column_{number}" for row in rows[:1] for number, name in enumerate(row, 1)]
    return [dict(zip(header, map(sheet_value, row), strict=True)) for row in rows[1:]]


def sheet_value(cell):
    if cell == "#N/A":
        return None
    if not isinstance(cell, float):
        return cell
    # Excel shows 15 digits of a fraction.
    return text_value(str(int(cell)) if cell.is_integer() else f"{cell:.15g}")


def typed(value):
    if not isinstance(value, str):
        return in_utc(value) if isinstance(value, datetime) else value
    if re.fullmatch(r"\d{4}-\d\d-\d\d", value):
        return date.fromisoformat(value)
    if re.fullmatch(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*(Z|[-+][\d:]+)?", value):
        return in_utc(datetime.fromisoformat(value))
    return value


def in_utc(moment):
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
