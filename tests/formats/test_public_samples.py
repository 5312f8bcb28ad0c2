import csv
import json
from collections import Counter

import pyarrow.parquet as pq
from lxml import etree

from dls_core.formats.reading import read_file
from tests.support.levels import values


def samples(folder, pattern):
    paths = sorted(folder.rglob(pattern))
    assert paths
    return paths


def cells(parsed):
    columns = [column for fields in values(parsed).values() for column in fields.values()]
    return [cell for column in columns for cell in column if cell is not None]


def scalars(node):
    if isinstance(node, dict):
        node = list(node.values())
    if isinstance(node, list | tuple):
        return [scalar for child in node for scalar in scalars(child)]
    return [] if node is None else [node]


def test_csv_spectrum_matches_its_answers(shared_data, tmp_path):
    for path in samples(shared_data / "csv-spectrum", "*.csv"):
        answer = json.loads(samples(shared_data / "csv-spectrum", f"{path.stem}.json")[0].read_bytes())
        expected = {name: [row[name] or None for row in answer] for name in answer[0]}
        assert values(read_file(path, tmp_path)) == {"$": expected}, path.name


def test_delimited_files(shared_data, tmp_path):
    for path in samples(shared_data, "*.[ct]sv"):
        with path.open(encoding="utf-8-sig", newline="") as file:
            header, *rows = csv.reader(file, delimiter="\t" if path.suffix == ".tsv" else ",")
        expected = {name.strip(): [row[index] or None for row in rows] for index, name in enumerate(header)}
        assert values(read_file(path, tmp_path)) == {"$": expected}, path.name


def test_no_table_raises_a_doubt(shared_data, tmp_path):
    for path in (*samples(shared_data, "*.[ct]sv"), *samples(shared_data, "*.xlsx")):
        if path.name != "empty.xlsx":
            assert read_file(path, tmp_path).doubts == (), path.name


def test_json_files(shared_data, tmp_path):
    for path in samples(shared_data, "*.json"):
        written = scalars(json.loads(path.read_bytes(), parse_int=str, parse_float=str))
        expected = [json.dumps(value) if isinstance(value, bool) else value for value in written]
        assert Counter(cells(read_file(path, tmp_path))) == Counter(expected), path.name


def test_xml_files(shared_data, tmp_path):
    for path in samples(shared_data, "*.xml"):
        texts = etree.parse(path).xpath("//text() | //@*[local-name() != 'schemaLocation']")
        found = [
            json.loads(cell) if cell.startswith('["') else cell for cell in cells(read_file(path, tmp_path))
        ]
        assert Counter(scalars(found)) == Counter(str(text) for text in texts if text.strip()), path.name


def test_parquet_files(shared_data, tmp_path):
    # These two hold timestamps that Python cannot.
    beyond_python = ("int96_from_spark.parquet", "nested_structs.rust.parquet")
    for path in samples(shared_data, "*.parquet"):
        parsed, table = read_file(path, tmp_path), pq.ParquetFile(path).read()
        assert parsed.records == table.num_rows, path.name
        if path.name not in beyond_python:
            assert Counter(cells(parsed)) == Counter(scalars(table.to_pylist())), path.name


def test_workbooks(shared_data, tmp_path):
    paths = [path for path in samples(shared_data, "*.xlsx") if path.stem != "empty"]
    books = {path.stem: values(read_file(path, tmp_path)) for path in paths}
    assert books["fixture-single-sheet"] == {"$": {"Month": ["1", "2"], "Year": ["2019", "2020"]}}
    assert books["div0"]["$"]["quotient"] == ["#DIV/0!", "43", "22", "15"]
    assert books["sheet-with-tables"]["$"]["Date"] == ["2020-01-01", "2024-05-04", "2025-02-01"]
    assert books["single-sheet-skip-rows-durations"]["$"]["Tot. Active Hours"] == ["09:24:52", "14:42:42"]
    assert books["sheet-and-table-with-offset"]["$.with-table[]"]["Column at E5"] == ["4", "5", "6", "8"]


def test_documents_and_workbooks_raise_no_doubt(shared_data, tmp_path):
    paths = [path for pattern in ("*.json", "*.xml", "*.xlsx") for path in samples(shared_data, pattern)]
    doubts = {path.name: read_file(path, tmp_path).doubts for path in paths if path.stem != "empty"}
    assert {name: found for name, found in doubts.items() if found} == {}
