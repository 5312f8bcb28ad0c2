import pytest

from dls_core.errors import UnreadableFile
from tests.support.levels import column, values

CLEAN = '<order id="007"><city>Åre &amp; Ö</city><line><price ccy="A&amp;B">1.50</price></line></order>'
EXPECTED = {"$": {"@id": ["007"], "city": ["Åre & Ö"]}, "$.line[]": {"price": ["1.50"], "price@ccy": ["A&B"]}}


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\n<?xml version='1.0'?>\n<!-- note -->" + CLEAN.replace("><", ">\r\n  <"),
        CLEAN.replace("<order", '<order xmlns="urn:a"'),
        CLEAN.replace("<", "<n:").replace("<n:/", "</n:").replace(" id", ' xmlns:n="urn:a" n:id'),
        CLEAN.replace("Åre &amp; Ö", "<![CDATA[Åre & Ö]]>"),
        '<!DOCTYPE order [<!ENTITY town "Åre">]>' + CLEAN.replace("Åre", "&town;"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        ("<?xml version='1.0' encoding='windows-1252'?>" + CLEAN).encode("cp1252"),
    ],
)
def test_a_variation_gives_the_clean_levels(read, content):
    assert values(read(content)) == EXPECTED


@pytest.mark.parametrize("child", ["<line><sku>a</sku></line>", "<tag>a</tag>", '<row a="1"/>', "<e/>"])
@pytest.mark.parametrize("parent", ["<r>{}</r>", "<r><id>1</id>{}</r>", "<r><id>1</id><all>{}</all></r>"])
def test_one_child_and_many_give_the_same_paths_and_fields(read, parent, child):
    one, many = (values(read(parent.format(child * count))) for count in (1, 3))
    assert {path: list(fields) for path, fields in one.items()} == {
        path: list(fields) for path, fields in many.items()
    }


def test_repeated_text_elements(read):
    text = "<r><id>1</id><tel>01</tel><tel>02</tel><tags><tag>a</tag><tag>b</tag></tags></r>"
    parsed = read(text)
    assert values(parsed) == {"$": {"id": ["1"], "tel": ['["01","02"]']}, "$.tags[]": {"tag": ["a", "b"]}}
    assert "list_elements" in parsed.notes[0]
    assert values(read(text, list_elements=["tel"]))["$.tel[]"] == {"value": ["01", "02"]}


def test_record_element(read):
    text = '<all day="1"><o><id>1</id></o><o><id>2</id></o></all>'
    parsed = read(text, record_element="o")
    assert values(parsed) == {"$": {"id": ["1", "2"]}}
    assert [part.place for part in parsed.left_out] == ["1 value outside the element o"]
    assert not parsed.notes
    assert not read(text).left_out
    with pytest.raises(UnreadableFile, match="no element order"):
        read(text, record_element="order")


def test_nested_parts_as_json(read):
    root = read(CLEAN, nested_as_json=True).levels[0]
    assert column(root, root.nested_json[0].column) == ['[{"price":"1.50","price@ccy":"A&B"}]']


@pytest.mark.parametrize("doctype", ['[<!ENTITY e SYSTEM "{}">]', 'SYSTEM "{}.dtd"'])
def test_outside_entities_are_never_loaded(read, tmp_path, doctype):
    (tmp_path / "outside").write_text("secret")
    (tmp_path / "outside.dtd").write_text('<!ENTITY e "secret">')
    with pytest.raises(UnreadableFile, match="never loaded"):
        read(f"<!DOCTYPE r {doctype.format((tmp_path / 'outside').as_uri())}><r><a>&e;</a></r>")


def test_an_entity_bomb_is_refused(read):
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    with pytest.raises(UnreadableFile, match="limit"):
        read(f'<!DOCTYPE r [<!ENTITY e0 "ha">{entities}]><r>&e10;</r>')


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<r>\n<a>secret", "line 2.*cut off"),
        ("<r>\n<a>secret</b></r>", "line 2.*end tag"),
        ("<r>a &secret b</r>", "not escaped"),
        ("<r/><r/>", "after the root"),
        ("  \n", "empty"),
    ],
)
def test_broken_xml_is_located(read, text, message):
    with pytest.raises(UnreadableFile, match=message) as error:
        read(text, "x.xml")
    assert "secret" not in str(error.value)
