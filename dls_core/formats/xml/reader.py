"""Reads XML."""

from collections.abc import Iterator

from lxml import etree

from dls_core.errors import UnreadableFile
from dls_core.formats.levels.builder import LevelTree
from dls_core.formats.levels.from_records import RecordSplitter
from dls_core.formats.levels.level import Origin, ParsedFile
from dls_core.formats.limits import MIB
from dls_core.formats.request import ReadRequest, empty_file
from dls_core.formats.text import open_text
from dls_core.formats.xml.records import RecordCollector
from dls_core.lake.catalog.read_options import FileType

# The parser's own messages quote the file, so its error codes are put into words here.
_CAUSES = {
    "ERR_TAG_NOT_FINISHED": "the file is cut off",
    "ERR_TAG_NAME_MISMATCH": "an end tag does not match its start tag",
    "ERR_DOCUMENT_END": "there is more after the root element",
    "ERR_DOCUMENT_EMPTY": "it does not start with an element",
    "ERR_GT_REQUIRED": "a tag is not closed",
    "ERR_NAME_REQUIRED": "a name is missing, or an & or a < is not escaped",
    "ERR_ENTITYREF_SEMICOL_MISSING": "an & is not escaped",
    "ERR_UNDECLARED_ENTITY": "an entity is not defined in the file, and outside entities are never loaded",
    "WAR_UNDECLARED_ENTITY": "an entity is not defined in the file, and outside entities are never loaded",
    "ERR_INVALID_ENCODING": "the bytes are not in the declared encoding (the option encoding overrides it)",
    "ERR_SPACE_REQUIRED": "a space is missing, or the declared encoding is wrong (see the option encoding)",
    "ERR_RESOURCE_LIMIT": "entities or a text expand past the parser's limit",
}


def read(request: ReadRequest) -> ParsedFile:
    options = request.options
    request.limits.check("max_document_bytes", request.path.stat().st_size, "The size in bytes of the XML")
    tree = LevelTree(request)
    splitter = RecordSplitter(tree.root(), Origin.TEXT)
    collector = RecordCollector(splitter.add_record, options, request.limits)
    parser = etree.XMLParser(
        target=collector,  # type: ignore[arg-type]
        encoding="utf-8" if options.encoding else None,
        resolve_entities="internal",  # type: ignore[arg-type]
        load_dtd=False,
        no_network=True,
    )
    try:
        for block in _blocks(request):
            parser.feed(block)
        parser.close()
    except etree.XMLSyntaxError as error:
        raise _invalid(parser, error.position) from None
    # An entity that is not defined is only a warning where the file names an outside DTD.
    if any("ENTITY" in entry.type_name for entry in parser.feed_error_log):
        raise _invalid(parser, (1, 1))
    splitter.flush()
    decisions = {"record_element": options.record_element or collector.root_name}
    return ParsedFile(FileType.XML, tree.finish(), decisions, collector.notes(), collector.left_out())


def _blocks(request: ReadRequest) -> Iterator[bytes]:
    """The file in blocks, without leading whitespace, which XML forbids before the declaration."""
    with request.path.open("rb") as file:
        raw = iter(lambda: file.read(MIB), b"")
        blocks = open_text(request).blocks(MIB) if request.options.encoding else raw
        first = next((block.lstrip() for block in blocks if block.strip()), None)
        if first is None:
            raise empty_file()
        yield first
        yield from blocks


def _invalid(parser: etree.XMLParser, position: tuple[int, int]) -> UnreadableFile:
    log = parser.feed_error_log
    entry = next(
        (entry for entry in log if entry.level_name != "WARNING" or "ENTITY" in entry.type_name), None
    )
    code = entry.type_name if entry else "ERR_TAG_NOT_FINISHED"
    line, column = (entry.line, entry.column) if entry else position
    cause = _CAUSES.get(code) or code.partition("ERR_")[2].replace("_", " ").lower()
    return UnreadableFile(
        f"The XML is not valid at line {line:,}, column {column:,}: {cause}. "
        "Ask the source to send the file again."
    )
