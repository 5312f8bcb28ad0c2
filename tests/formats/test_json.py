import pytest

from dls_core.errors import UnreadableFile
from dls_core.formats.levels.level import Origin
from tests.support.levels import column, level_at, values

pytestmark = pytest.mark.usefixtures("any_block_size")

FIRST, SECOND = '{"id": 1, "to": {"city": "Åre"}}', '{"id": 2.50, "to": null}'


@pytest.mark.parametrize(
    "content",
    [
        f"[{FIRST}, {SECOND}]",
        f"[\n{FIRST},\n{SECOND}\n]\n",
        f"{FIRST}\n{SECOND}",
        f"\r\n{FIRST}\r\n\r\n{SECOND}\r\n",
        f"{FIRST}{SECOND}".replace(", ", ",\n"),
        f"{FIRST}\n{SECOND}\n".encode("utf-8-sig"),
        f"[{FIRST}, {SECOND}]".encode("utf-16"),
        f"[{FIRST}, {SECOND}]".encode("cp1252"),
    ],
)
def test_every_layout_gives_the_same_levels(read, content):
    assert values(read(content, "x.txt")) == {"$": {"id": ["1", "2.50"]}, "$.to": {"city": ["Åre"]}}


def test_paths(read):
    parsed = read('{"lines": [{"sku": "a"}], "tags": ["t"], "a.b": {"c": 1}, "grid": [[1], [2]]}')
    assert values(parsed) == {
        "$": {},
        "$.lines[]": {"sku": ["a"]},
        "$.tags[]": {"value": ["t"]},
        '$["a.b"]': {"c": ["1"]},
        "$.grid[]": {},
        "$.grid[][]": {"value": ["1", "2"]},
    }


def test_nulls_and_empty_parts_add_no_fields(read):
    parsed = read('{"a": null, "b": [], "c": {}, "d": [null]}\n' * 9)
    assert values(parsed) == {"$": {"a": [None] * 9}, "$.b[]": {}, "$.c": {}, "$.d[]": {}}
    assert level_at(parsed, "$.b[]").records == 0
    assert read("[]").records == 0


def test_a_repeated_key_survives(read):
    parsed = read('{"a": 1}\n' * 30 + '{"a": 2, "a": 3}\n')
    assert {name: cells[-1] for name, cells in values(parsed)["$"].items()} == {"a": "2", "a_2": "3"}
    assert "repeats a key" in parsed.notes[0]


def test_strings_and_literals_are_told_apart(read):
    root = read('{"s": "1", "n": 1, "m": 1}\n' * 20 + '{"s": "1", "n": true, "m": "1"}\n').levels[0]
    assert [field.origin for field in root.fields] == [Origin.STRING, Origin.LITERAL, Origin.MIXED]
    assert column(root, root.fields[2].quoted_column) == [False] * 20 + [True]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"a": 1},\n{"a": "secret', "line 2, column 7: it is cut off"),
        ('[{"a": 1},', "cut off"),
        ('[{"a": 1}', "cut off"),
        ('{"a": 1}\n' * 30 + '{"a": 1', "line 31, column 8: it is cut off"),
        ('{"a": 1}\n' * 30 + '{"a": secret}\n', "line 31, column 7: expecting value"),
        ('{"a": 1}\n' * 30 + '{"a": 01}\n', "line 31"),
        ('{"a": 1}\n' * 30 + '\0{"a": 1}\n', "line 31"),
        ('{"a": "\\ud800"}', "surrogate"),
        ("\n \n", "empty"),
    ],
)
def test_broken_json_is_located(read, text, message):
    with pytest.raises(UnreadableFile, match=message) as error:
        read(text, "x.json")
    assert "secret" not in str(error.value)
