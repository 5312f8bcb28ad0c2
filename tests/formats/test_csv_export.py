import csv
import io
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pyarrow as pa

from dls_core.formats.csv.export import write_csv


def exported(columns, headings=None):
    written = io.BytesIO()
    write_csv(
        pa.table(columns), headings or {name: name for name in columns}, ZoneInfo("Asia/Tokyo"), written
    )
    return list(csv.reader(io.StringIO(written.getvalue().decode("utf-8-sig"), newline="")))


def test_no_text_is_a_live_formula():
    texts = ["=1+1", "+a", "-a", "@a", " =a", "\ta"]
    assert exported({"a": texts}, {"a": "=b"}) == [[f"'{text}"] for text in ["=b", *texts]]


def test_other_values_are_exact():
    row = {
        "n": [-(2**62) - 1],
        "text": ['å;=1,"x"\ny'],
        "none": [None],
        "at": [datetime(2026, 1, 1, tzinfo=UTC)],
    }
    assert exported(row)[1] == ["-4611686018427387905", 'å;=1,"x"\ny', "", "2026-01-01 09:00:00+09:00"]


def test_a_number_in_a_text_column_stays_a_number():
    numbers, formulas = ["-7.5", "-7,5", "+46", "-.5", "-1e-3"], ["-1+2", "-7.5\n=1", "-"]
    assert exported({"a": numbers + formulas})[1:] == [[n] for n in numbers] + [[f"'{f}"] for f in formulas]
