import gzip

import pytest
from pydantic import ValidationError

from dls_core.errors import UnreadableFile
from dls_core.formats.findings import LeftOut
from dls_core.formats.request import FIRST_DELIVERY, KnownShape
from dls_core.lake.catalog.read_options import FileType, ReadOptions
from tests.support.levels import values

pytestmark = pytest.mark.usefixtures("any_block_size")

CLEAN = "zip,city,country\n01321,Malmö,NA\n11122,,SE\n"
SEMICOLONS = CLEAN.replace(",", ";")
EXPECTED = {"$": {"zip": ["01321", "11122"], "city": ["Malmö", None], "country": ["NA", "SE"]}}

VARIATIONS = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "tildes": CLEAN.replace(",", "~"),
    "carets and a title": "Cities\n" + CLEAN.replace(",", "^"),
    "colons": CLEAN.replace(",", ":"),
    "one row without its spaces": CLEAN.replace(",", ", ", 4),
    "kept zeros": CLEAN.replace("01321", '="01321"').replace("11122", '"=""11122"""'),
    "repeated header": CLEAN.replace("11122", "zip,city,country\n11122"),
    "joined files with marks": CLEAN.replace("11122", "\ufeffzip,city,country\n11122"),
    "sqlcmd": CLEAN.replace("\n", "\n---,----,-------\n", 1) + "\n(2 rows affected)\n",
    "management studio": CLEAN + "\n(2 rows affected)\n\nCompletion time: 2026-03-14T10:00:00\n",
    "psql": " zip   | city  | country\n-------+-------+--------\n 01321 | Malmö | NA\n 11122 |       | SE\n"
    "(2 rows)\n\n",
    "sqlplus pages": "\nzip  ,city ,country\n-----,-----,-------\n01321,Malmö,NA\n\n"
    "zip  ,city ,country\n-----,-----,-------\n11122,     ,SE\n\n2 rows selected.\n",
    "mysql": "+---+\n| zip   | city  | country |\n+---+\n| 01321 | Malmö | NA      |\n"
    "| 11122 |       | SE      |\n+---+\n2 rows in set (0.00 sec)\n",
    "comma and space": CLEAN.replace(",", ", "),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "end mark": CLEAN + "\x1a",
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without bom": CLEAN.encode("utf-16-le"),
    "windows-1252": CLEAN.encode("cp1252"),
    "sep line": "sep=^\n" + CLEAN.replace(",", "^"),
    "title": "Cities\n" + CLEAN,
    "title with a comma": "Cities, March 2026\n" + SEMICOLONS,
    "padded titles": "Cities;;\nExported:;2026-03-14;\n;;\n" + SEMICOLONS,
    "comments": "# cities, towns, villages, farms\n" + CLEAN,
    "blank rows": "\n" + SEMICOLONS.replace("NA\n", "NA\n;;\n\n  \n") + ";;;\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in the header": CLEAN.replace("\n", ",\n", 1),
    "trailing separator in the rows": CLEAN.replace("NA", "NA,").replace("SE", "SE,"),
    "leading empty column": "".join(f",{line}" for line in CLEAN.splitlines(keepends=True)),
    "padded names": CLEAN.replace("zip,city", " zip ,city\xa0"),
    "all quoted": '"zip","city","country"\n"01321","Malmö","NA"\n"11122","","SE"\n',
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
}


@pytest.mark.parametrize("variation", VARIATIONS)
def test_a_variation_gives_the_clean_levels(read, variation):
    for known in (FIRST_DELIVERY, KnownShape({"$": ("zip", "city", "country")})):
        parsed = read(VARIATIONS[variation], "x.csv", known=known)
        assert values(parsed) == EXPECTED
        assert parsed.doubts == ()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a;b\n1,5;2,5\n3,5;4,5\n", {"a": ["1,5", "3,5"], "b": ["2,5", "4,5"]}),
        ("Price, EUR;Mass, kg\n1,5;2,5\n", {"Price, EUR": ["1,5"], "Mass, kg": ["2,5"]}),
        ("amount\n1,5\n2\n1 234,5\n", {"amount": ["1,5", "2", "1 234,5"]}),
        ("name\nSmith, Jo\nDoe, Al\n", {"name": ["Smith, Jo", "Doe, Al"]}),
        ("code\n01\na;b\n03\n", {"code": ["01", "a;b", "03"]}),
        ("id,tags\n1,a;b;c\n2,d;e;f\n", {"id": ["1", "2"], "tags": ["a;b;c", "d;e;f"]}),
        ("a,a,A,a_2\n1,2,3,4\n", {"a": ["1"], "a_3": ["2"], "A_4": ["3"], "a_2": ["4"]}),
        (",name\nx,y\nz,w\n", {"column_1": ["x", "z"], "name": ["y", "w"]}),
        ("land,2025\nSE,n/a\nNO,1\n", {"land": ["SE", "NO"], "2025": ["n/a", "1"]}),
        ('size,n\n5" nail,1\n"a\nb",2\n', {"size": ['5" nail', "a\nb"], "n": ["1", "2"]}),
        ('a, b\n1, "x, y"\n', {"a": ["1"], "b": ["x, y"]}),
        ("a,b\n1, x \n", {"a": ["1"], "b": [" x "]}),
        ("a,b", {"a": [], "b": []}),
        ("Report\na;b\n", {"a": [], "b": []}),
        ("a,b\n\nx,n/a\ny,1\n", {"a": ["x", "y"], "b": ["n/a", "1"]}),
        ("a,b\n1,2\n\nx,y\nz,3\n", {"a": ["1", "x", "z"], "b": ["2", "y", "3"]}),
        ("Sales, March\n\na,b\n1,2\n", {"a": ["1"], "b": ["2"]}),
        ("# Exported: 2026-03-14\ncode\n01\n  \n02\n", {"code": ["01", "02"]}),
        ("email\na@x.se\nb@x.se;c@x.se\n", {"email": ["a@x.se", "b@x.se;c@x.se"]}),
        ("code\n" + "a\n" * 20 + "b;c\n", {"code": ["a"] * 20 + ["b;c"]}),
        ("code\nb;c\nd\ne\n", {"code": ["b;c", "d", "e"]}),
        ("url\nhttp://a\nhttp://b\n", {"url": ["http://a", "http://b"]}),
        ("10:00\n11:30\n", {"column_1": ["10:00", "11:30"]}),
        ("k, v\nA, x\nB,x\n", {"k": ["A", "B"], "v": ["x", "x"]}),
        ("1,x\n2, x\n3, x\n", {"column_1": ["1", "2", "3"], "column_2": ["x", "x", "x"]}),
        ("a,b\n-,-\n1,2\n", {"a": ["-", "1"], "b": ["-", "2"]}),
        ('a,b\n\\N,"x \\"y\\" \\\\"\n', {"a": ["\\N"], "b": ['x "y" \\']}),
        ("a|b\nx \\| y|1\n", {"a": ["x | y"], "b": ["1"]}),
        ("a,b\nx\\\ny,1\n", {"a": ["x\ny"], "b": ["1"]}),
        ('a,b,c\nC:\\dir\\,"D:\\",\\N\n', {"a": ["C:\\dir\\"], "b": ["D:\\"], "c": ["\\N"]}),
        ("Postal codes\n\ncode\n01\n", {"code": ["01"]}),
    ],
)
def test_awkward_files(read, text, expected):
    assert values(read(text, "x.csv")) == {"$": expected}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,c\n1,2,3\nsecret,5", "Line 3 has 2 cells, but the header has 3"),
        ('a,b\r\n"1\r\n1",2\r\n\r\n3,4,secret\r\n', "Line 5 has 3 cells"),
        ("a,b\nsecret,y,z\np,q,r\n", "Line 2 has 3 cells"),
        ("Title\na,b\n1,2\nsecret\n", "Line 4 has 1 cell"),
        ("Title\n1;2;3\n4;5;6\n", "Line 2 has 3 cells"),
        ('a,b\n1,2\n3,"secret\n4,5\n', "Line 3 opens a quote"),
        ('a,"b\n1,secret\n', "Line 1 opens a quote"),
        ('a,b\n1,"secret" y\n', "Line 2 has text after a closing quote"),
        ("", "empty"),
        (" \r\n\n", "empty"),
        ("\ufeff", "empty"),
        ('{"secret": 1}', "starts like JSON"),
    ],
)
def test_an_unreadable_row_is_named_without_its_values(read, text, message):
    with pytest.raises(UnreadableFile, match=message) as error:
        read(text, file_type=FileType.CSV)
    assert "secret" not in str(error.value)


def test_decisions_are_recorded(read):
    parsed = read("Försäljning\n\nort;belopp\nÅre;1 234,5\n".encode("cp1252"))
    assert values(parsed) == {"$": {"ort": ["Åre"], "belopp": ["1 234,5"]}}
    assert parsed.decisions == {"encoding": "cp1252", "delimiter": ";", "rows_skipped": "2"}
    assert parsed.left_out == (
        LeftOut("Line 1", "a title above the header", 1),
        LeftOut("Blank rows", "no values", 1),
    )


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("a b\n1 2\n", {"delimiter": "space"}, {"a": ["1"], "b": ["2"]}),
        ("a§b\n1§2\n", {"delimiter": "§"}, {"a": ["1"], "b": ["2"]}),
        ("x,y\na,b\nc,d\n", {"skip_rows": 1}, {"a": ["c"], "b": ["d"]}),
        (
            "a,b\n1,2\n3,4\nTotal,6\n\nEnd of this report\n,\n",
            {"skip_last_rows": 2},
            {"a": ["1", "3"], "b": ["2", "4"]},
        ),
        ("1,2\n3,4\n", {"header": False}, {"column_1": ["1", "3"], "column_2": ["2", "4"]}),
        ('a,b\n"x,y"\n', {"quote": "none"}, {"a": ['"x'], "b": ['y"']}),
        ("a,b\n'x,y',z\n", {"quote": "'"}, {"a": ["x,y"], "b": ["z"]}),
        ("a,b\nx\\\\y,1\n", {"escape": "backslash"}, {"a": ["x\\y"], "b": ["1"]}),
        ("a,b\nNA,NA\n", {"null_values": ["NA"]}, {"a": [None], "b": [None]}),
        ("a\nМосква\n".encode("cp1251"), {"encoding": "windows-1251"}, {"a": ["Москва"]}),
    ],
)
def test_options_override(read, content, options, expected):
    assert values(read(content, **options)) == {"$": expected}


def test_a_semicolon_in_every_quoted_cell_is_no_separator(read):
    assert values(read('"a;b","c;d"\n"1;2","3;4"\n')) == {"$": {"a;b": ["1;2"], "c;d": ["3;4"]}}


def test_a_declared_escape_is_not_overruled(read):
    with pytest.raises(UnreadableFile, match=r"Line 2 .*escape"):
        read('a,b\n1,"x \\"y\\" z"\n', escape="double")


def test_a_short_total_row_is_refused_with_the_option(read):
    with pytest.raises(UnreadableFile, match=r"Line 3 .*skip_last_rows"):
        read("id,name,sum\n1,a,2\nTotal,2\n")


@pytest.mark.parametrize(
    "options", [{"encoding": "zip"}, {"delimiter": "||"}, {"delimiter": '"'}, {"skip_rows": -1}]
)
def test_wrong_options_are_refused(options):
    with pytest.raises(ValidationError):
        ReadOptions(**options)
