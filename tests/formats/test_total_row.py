import pytest

from dls_core.formats.csv import reader as csv_reader
from dls_core.formats.findings import LeftOut
from tests.support.levels import values

ROWS = "id;name;sum\n1;a;1.000,25\n2;b;3\n"


@pytest.mark.parametrize(
    "last_row", [";Total March:;1.003,25", "Summa;;1003,25", "合计;;1 003,3", "\nTOTAL;1,5;1003,25\n;;"]
)
def test_a_total_that_adds_up_is_left_out_unless_it_is_asked_for(read, last_row):
    parsed = read(f"{ROWS}{last_row}\n")
    assert values(parsed) == values(read(ROWS))
    assert parsed.left_out[0] == LeftOut("The last row", "the total of the rows above it", 1)
    assert parsed.doubts == ()
    assert read(f"{ROWS}{last_row}\n", skip_last_rows=0).records == 3


@pytest.mark.parametrize("last_row", ["Total;;1004", "Total SE;;1003,25", "Total;Paris;1003,25", "Total;;"])
def test_any_other_total_is_kept_and_doubted(read, last_row):
    parsed = read(f"{ROWS}{last_row}\n")
    assert values(parsed)["$"]["id"] == ["1", "2", last_row.partition(";")[0]]
    assert "skip_last_rows" in parsed.doubts[0].message


@pytest.mark.parametrize(("total", "records"), [(600, 300), (601, 301)])
def test_only_the_last_row_of_a_file_in_many_blocks_is_a_total(read, monkeypatch, total, records):
    monkeypatch.setattr(csv_reader, "BLOCK_BYTES", 64)
    monkeypatch.setenv("DLS_MAX_MEMORY_BYTES", "500")
    parsed = read("name,n\n" + "Total,2\n" * 300 + f"Total,{total}\n")
    assert values(parsed)["$"]["n"] == [*["2"] * 300, str(total)][:records]


@pytest.mark.parametrize("label", ["Subtotal", "North Total"])
def test_subtotals_are_doubted_when_the_last_row_is_left_out(read, any_block_size, label):
    content = f"shop,city,sum\na,x,30\nb,x,40\n{label},,70\nc,y,5\nd,y,6\nGrand Total,,81\n"
    (doubt,) = read(content, trailer_rows=1).doubts
    assert "subtotals" in doubt.message
    settled = read(content, trailer_rows=1, **doubt.choices[0].options)
    assert (settled.records, settled.doubts) == (5, ())
