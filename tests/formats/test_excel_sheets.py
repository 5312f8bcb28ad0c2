import io
import random
import zipfile
from datetime import date

import openpyxl
import pytest
import xlsxwriter

from dls_core.errors import UnreadableFile
from dls_core.formats.findings import DoubtKind
from dls_core.formats.request import KnownShape
from tests.support.levels import values

ORDERS = [["id", "name", "amount"], [1, "Ann", 10], [2, "Bo", 20]]
READ = {"id": ["1", "2"], "name": ["Ann", "Bo"], "amount": ["10", "20"]}
NOTES = [["Checked by"], ["Eva"]]
ONE_TABLE = KnownShape({"$": tuple(READ)}, sheet="Orders")
SHEET_LEVELS = KnownShape({"$.Orders[]": tuple(READ), "$.Returns[]": ("why",)})


def book(*merges, states=None, **sheets):
    """The merged ranges are the first sheet's. openpyxl saves a formula without its result."""
    workbook, content = openpyxl.Workbook(), io.BytesIO()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        sheet.sheet_state = (states or {}).get(name, "visible")
        for row in rows:
            sheet.append(row)
    for merge in merges:
        workbook.worksheets[0].merge_cells(merge)
    workbook.save(content)
    return content.getvalue()


def edited(content, old, new, member="xl/worksheets/sheet1.xml"):
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(result, "w") as target:
        assert old in source.read(member)
        for name in source.namelist():
            target.writestr(
                name, source.read(name).replace(old, new) if name == member else source.read(name)
            )
    return result.getvalue()


def places(parsed):
    return [part.place for part in parsed.left_out]


@pytest.mark.parametrize("name", ["Orders", "ORDERS", "March"])
@pytest.mark.parametrize("other", [NOTES, [["name", "amount"], ["Ann", 10]]], ids=["notes", "summary"])
def test_the_known_table_stays_when_a_sheet_is_added(read, name, other):
    parsed = read(book(Notes=other, **{name: [["Report"], [], *ORDERS]}), known=ONE_TABLE)
    assert values(parsed) == {"$": READ}
    assert (parsed.decisions["sheet"], places(parsed)[0], parsed.doubts) == (name, "The sheet Notes", ())


def test_the_known_names_count_for_more_than_the_known_sheet(read):
    parsed = read(book(Orders=NOTES, Data=ORDERS), known=ONE_TABLE)
    assert (values(parsed), places(parsed), parsed.doubts) == ({"$": READ}, ["The sheet Orders"], ())


def test_two_sheets_with_the_known_names_are_a_doubt_that_each_choice_settles(read):
    content = book(April=ORDERS[:2], Notes=NOTES, Orders=ORDERS)
    parsed = read(content, known=ONE_TABLE)
    (doubt,) = parsed.doubts
    assert (values(parsed), doubt.kind) == ({"$": READ}, DoubtKind.SHEET)
    settled = [read(content, known=ONE_TABLE, **choice.options) for choice in doubt.choices]
    assert [(one.records, one.doubts) for one in settled] == [(2, ()), (1, ())]
    assert places(settled[1]) == ["The sheet Notes", "The sheet Orders"]


def test_no_sheet_with_the_known_names(read):
    stock = [["sku", "stock"], ["A", 1]]
    assert list(values(read(book(Notes=NOTES, Orders=stock), known=ONE_TABLE))["$"]) == ["sku", "stock"]
    parsed = read(book(Notes=NOTES, Stock=stock), known=ONE_TABLE)
    assert list(values(parsed)) == ["$.Notes[]", "$.Stock[]"]
    assert DoubtKind.SHEET in [doubt.kind for doubt in parsed.doubts]


def test_sheets_that_are_levels_stay_so(read):
    parsed = read(book(orders=ORDERS), known=SHEET_LEVELS)
    assert (values(parsed), "sheet" in parsed.decisions) == ({"$.Orders[]": READ}, False)
    parsed = read(book(Orders=[["a", "b", "c"], *ORDERS], Notes=NOTES), known=SHEET_LEVELS)
    assert values(parsed) == {"$.Orders[]": READ, "$.Notes[]": {"Checked by": ["Eva"]}}


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_when_asked_for(read, state):
    content = book(Notes=NOTES, Orders=ORDERS, states={"Orders": state})
    parsed = read(content)
    assert values(parsed) == {"$": {"Checked by": ["Eva"]}}
    assert [(part.place, part.reason) for part in parsed.left_out] == [("The sheet Orders", "hidden")]
    assert values(read(content, sheet="Orders")) == values(read(content, known=ONE_TABLE)) == {"$": READ}
    assert values(read(content, known=SHEET_LEVELS))["$.Orders[]"] == READ
    with pytest.raises(UnreadableFile, match="hidden one, set the option sheet to one of: Orders"):
        read(book(Notes=[], Orders=ORDERS, states={"Orders": state}))


def test_a_hidden_sheet_of_an_ods_file(read):
    def table(name, style):
        rows = "".join(
            '<table:table-row><table:table-cell office:value-type="string">'
            f"<text:p>{cell}</text:p></table:table-cell></table:table-row>"
            for cell in ("city", name)
        )
        return f'<table:table table:name="{name}" table:style-name="{style}">{rows}</table:table>'

    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml",
            '<office:document-content><style:style style:name="off" style:family="table">'
            '<style:table-properties table:display="false"/></style:style>'
            f"{table('Lund', 'on')}{table('Oslo', 'off')}</office:document-content>",
        )
    parsed = read(content.getvalue())
    assert (values(parsed), places(parsed)) == ({"$": {"city": ["Lund"]}}, ["The sheet Oslo"])


def test_a_sheet_that_is_left_out_unseen_is_not_loaded(read, monkeypatch):
    monkeypatch.setenv("DLS_MAX_SHEET_CELLS", "9")
    assert values(read(book(Orders=ORDERS, Big=ORDERS * 2), sheet="Orders")) == {"$": READ}
    assert values(read(book(Orders=ORDERS, Big=ORDERS * 2, states={"Big": "hidden"}))) == {"$": READ}
    with pytest.raises(UnreadableFile, match="DLS_MAX_SHEET_CELLS"):
        read(book(Orders=ORDERS, Big=ORDERS * 2))


def test_a_merged_value_fills_its_range_and_a_merged_title_does_not(read):
    rows = [
        [None, "Sales by shop"],
        [None, "region", "shop", "opened", "sales"],
        [None, "North", "A", date(2026, 3, 1), 1],
        [None, None, "B", None, 2],
        [None, None, "C", None, 3],
        [None, None, "D", None, 4],
        [None, "Web", None, None, 5],
    ]
    parsed = read(book("B1:E1", "B3:B5", "D3:D4", "B7:C7", Sales=rows))
    assert values(parsed)["$"] == {
        "region": ["North", "North", "North", None, "Web"],
        "shop": ["A", "B", "C", "D", "Web"],
        "opened": ["2026-03-01", "2026-03-01", None, None, None],
        "sales": ["1", "2", "3", "4", "5"],
    }
    assert (places(parsed), parsed.doubts) == (["Row 1 of the sheet Sales"], ())


def test_merging_for_looks_makes_no_rows_or_columns(read):
    wide = [[id_, name, None, amount] for id_, name, amount in ORDERS]
    assert values(read(book("B1:C1", "B2:C2", "B3:C3", Orders=wide))) == {"$": READ}
    tall = [ORDERS[0], [], ORDERS[1], [], ORDERS[2]]
    merges = [f"{column}{row}:{column}{row + 1}" for column in "ABC" for row in (1, 3, 5)]
    assert values(read(book(*merges, Orders=tall))) == {"$": READ}


@pytest.mark.parametrize("last", [["Total", None, 30], ["Figures are preliminary"]])
def test_a_merged_label_under_the_table_reads_as_one_that_is_not_merged(read, last):
    plain, merged = (read(book(*merges, Orders=[*ORDERS, last])) for merges in ((), ("A4:B4",)))
    assert (values(merged), merged.left_out, merged.doubts) == (values(plain), plain.left_out, plain.doubts)


SHOPS = [["A", 1, 10, 2, 20], ["B", 3, 30, 4, 40]]
YEARS = ("shop", "2025 qty", "2025 sum", "2026 qty", "2026 sum")
UPPER, LOWER = ["shop", 2025, None, 2026], [None, "qty", "sum", "qty", "sum"]


@pytest.mark.parametrize("is_known", [False, True])
@pytest.mark.parametrize(
    ("merges", "header", "names"),
    [
        (["A1:A2", "B1:C1", "D1:E1"], [UPPER, LOWER], YEARS),
        (["B1:C1", "D1:E1"], [[None, *UPPER[1:]], ["shop", *LOWER[1:]]], YEARS),
        ([], [UPPER, LOWER], YEARS),
        (["A1:E1", "A2:A3", "B2:C2", "D2:E2"], [["Sales by year"], UPPER, LOWER], YEARS),
        (
            ["A1:A2", "B1:C1", "D1:E1"],
            [["shop", "qty", None, "sum"], [None, 2025, 2026, 2025, 2026]],
            ("shop", "qty 2025", "qty 2026", "sum 2025", "sum 2026"),
        ),
        (
            ["A1:A3", "B1:E1", "B2:C2", "D2:E2"],
            [["shop", "Sold"], [None, *UPPER[1:]], LOWER],
            ("shop", *(f"Sold {name}" for name in YEARS[1:])),
        ),
        (["A1:E1"], [["Sales by year"], list(YEARS)], YEARS),
    ],
    ids=["merged", "first name low", "not merged", "title", "years below", "three rows", "one row"],
)
def test_a_header_of_several_rows(read, merges, header, names, is_known):
    parsed = read(book(*merges, Sales=[*header, *SHOPS]), known=KnownShape({"$": names} if is_known else {}))
    columns = ([str(cell) for cell in column] for column in zip(*SHOPS, strict=True))
    assert (values(parsed), parsed.doubts) == ({"$": dict(zip(names, columns, strict=True))}, ())


@pytest.mark.parametrize(
    ("merges", "rows"),
    [
        ([], [[None, "a", "b"], ["x", "yes", "yes"], ["y", "no", "yes"]]),
        ([], [["a", None, "b", None], ["yes", "no", "yes", "no"], ["no", "no", "yes", "no"]]),
        (["B1:C1"], [["a", "name", None, "b"], ["yes", "Ann", "Ek", "yes"], ["no", "Bo", "Al", "yes"]]),
        (["A2:A3"], [["region", "shop"], ["North", "Aby"], [None, "Bor"]]),
    ],
)
def test_a_first_row_of_words_is_not_joined_to_the_header(read, merges, rows):
    assert read(book(*merges, Data=rows)).records == 2


def test_known_names_decide_between_a_title_and_a_group(read):
    content = book("B1:C1", Sales=[[None, 2025], ["shop", "qty", "sum"], ["A", 1, 10]], Notes=NOTES)
    for names in (("shop", "qty", "sum"), YEARS[:3]):
        assert tuple(values(read(content, known=KnownShape({"$": names})))["$"]) == names


def test_a_remark_beside_one_column_is_no_header(read):
    rows = [["city"], *([f"Town {letter}"] for letter in "abcdefghijklmnopqrstuvw")]
    rows[21].append("check this")
    for known in ({}, {"$": ("city",)}):
        parsed = read(book(Towns=rows), known=KnownShape(known))
        assert values(parsed)["$"]["city"] == [row[0] for row in rows[1:]]


SUMS = [["a", "b", "sum"], [1, 2, "=A2+B2"], [3, 4, "=A3+B3"]]


def calculated(*results):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as workbook:
        sheet = workbook.add_worksheet("Sums")
        for index, row in enumerate(SUMS):
            sheet.write_row(index, 0, row)
        for index, result in enumerate(results, 1):
            sheet.write_formula(index, 2, SUMS[index][2], None, result)
    return content.getvalue()


@pytest.mark.parametrize(
    "content",
    [book(Sums=SUMS), edited(calculated(3, 7), b"<v>3</v></c></row>", b"</c></row>"), calculated()],
    ids=["empty results", "one is absent", "zeros in their place"],
)
def test_formulas_without_results_are_a_doubt(read, content):
    parsed = read(content)
    (doubt,) = parsed.doubts
    assert (parsed.records, doubt.kind) == (2, DoubtKind.CELL)
    assert "saved without its results" in doubt.message
    assert "sheet Sums have none, the first in C2" in doubt.message


def test_formulas_with_results_or_outside_the_table_are_no_doubt(read):
    empty_text = edited(calculated("x", 7), b"<v>x</v>", b"<v></v>")
    zeros = edited(calculated(), b' fullCalcOnLoad="1"', b"", "xl/workbook.xml")
    for content, sums in ((calculated(0, 7), ["0", "7"]), (empty_text, [None, "7"]), (zeros, ["0", "0"])):
        parsed = read(content)
        assert (values(parsed)["$"]["sum"], parsed.doubts) == (sums, ())
    assert not read(book(Orders=ORDERS, Sums=SUMS), known=ONE_TABLE).doubts
    framed = book(Orders=[["=TODAY()"], *ORDERS, ["Total", None, "=SUM(C3:C4)"]])
    assert not read(framed, skip_rows=1, skip_last_rows=1).doubts


def test_a_sheet_of_nothing_but_formulas_is_not_taken_for_empty(read):
    with pytest.raises(UnreadableFile, match="saved without its results"):
        read(book(Sums=[["=1+1"]]))
    assert [doubt.kind for doubt in read(book(Orders=ORDERS, Sums=[["=1+1"]])).doubts] == [DoubtKind.CELL]


@pytest.mark.parametrize("seed", range(30))
def test_every_row_of_a_sheet_is_a_record_a_header_or_left_out(read, seed):
    pick = random.Random(seed)
    above = pick.choice([[], [[]], [["Sales report"], []], [[], ["Sales report"], ["By shop"], []]])
    header = pick.choice([[list(YEARS)], [UPPER, LOWER]])
    data = [row for shop in SHOPS * 3 for row in pick.choice([[shop], [[], shop]])]
    total = pick.choice([[], [["Total", 12, 120, 18, 180]], [[], ["Total", 12, 120, 18, 180]]])
    options = {"skip_rows": len(above)} if pick.random() < 0.4 else {}
    options |= {"skip_last_rows": 1} if total and pick.random() < 0.5 else {}
    rows = [*above, *header, *data, *total]
    parsed = read(book(Sales=rows), known=KnownShape(pick.choice([{}, {"$": YEARS}])), **options)
    assert (tuple(values(parsed)["$"]), parsed.records) == (YEARS, 6)
    assert parsed.records + sum(part.rows for part in parsed.left_out) + len(header) == len(rows)
