"""Which format a file has, by its first bytes and its name."""

import re
from pathlib import PurePath

from dls_core.errors import UnreadableFile
from dls_core.formats.unpacking import Content
from dls_core.lake.read_options import FileType

_SIGNATURES = {
    re.compile(rb"PAR1[\x00-\x1f](?<![\t\r\n])"): FileType.PARQUET,
    re.compile(rb"PK\x03\x04|\xd0\xcf\x11\xe0"): FileType.EXCEL,
}
_OPENINGS = {
    re.compile(rb'(\[\s*)*\{\s*["}]|\[\s*\]\s*$'): FileType.JSON,
    re.compile(rb"<\?xml|<!--|<!DOCTYPE"): FileType.XML,
}
_SUFFIXES = {
    FileType.CSV: (".csv", ".tsv", ".psv", ".tab"),
    FileType.JSON: (".json", ".jsonl", ".ndjson", ".geojson"),
    FileType.XML: (".xml",),
    FileType.PARQUET: (".parquet", ".pq"),
    FileType.EXCEL: (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
}
_WEAK_OPENINGS = {
    re.compile(rb'\[\s*(["\[\d-]|true|false|null)'): FileType.JSON,
    re.compile(rb"<[^<>]+>\s*(<|$)"): FileType.XML,
}


def guess_file_type(content: Content) -> FileType:
    suffix = PurePath(content.name).suffix.lower()
    named = next((file_type for file_type, suffixes in _SUFFIXES.items() if suffix in suffixes), None)
    return _evident_type(content) or named or _match(_WEAK_OPENINGS, _opening(content)) or FileType.CSV


def check_file_type(content: Content, expected: FileType) -> None:
    """Refuses a file that is plainly something else: nearly any text would pass as a one-column CSV."""
    evident = _evident_type(content)
    if evident and evident is not expected:
        raise UnreadableFile(
            f"The file starts like {evident.upper()}, but its file type is {expected.upper()}. "
            "Change the source file's type, or ask the source for the agreed format."
        )


def _evident_type(content: Content) -> FileType | None:
    return _match(_SIGNATURES, content.head) or _match(_OPENINGS, _opening(content))


def _opening(content: Content) -> bytes:
    # Without byte order marks and zero bytes, punctuation looks the same in every encoding.
    return content.head.translate(None, b"\x00\xef\xbb\xbf\xfe\xff").lstrip()


def _match(patterns: dict[re.Pattern[bytes], FileType], head: bytes) -> FileType | None:
    return next((file_type for pattern, file_type in patterns.items() if pattern.match(head)), None)
