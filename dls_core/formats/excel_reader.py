"""Reads workbooks."""

import re
import zipfile
import zlib
from functools import reduce

import fastexcel
import pyarrow.compute as pc

from dls_core.errors import UnreadableFile
from dls_core.formats.excel_cells import SheetCells
from dls_core.formats.flat_table import FlatTable, filled_rows
from dls_core.formats.headers import Header, find_header, read_header
from dls_core.formats.level_builder import LevelTree
from dls_core.formats.levels import ParsedFile
from dls_core.formats.limits import MIB
from dls_core.formats.paths import ROOT, child_path
from dls_core.formats.places import Places
from dls_core.formats.request import ReadRequest, empty_file
from dls_core.formats.unpacking import check_unpacked_size
from dls_core.lake.read_options import FileType, ReadOptions

_SAMPLE_ROWS = 60
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d{1,9})"[^<>/]*>')


def read(request: ReadRequest) -> ParsedFile:
    sheets = _load_sheets(request)
    tree = LevelTree(request)
    decisions, notes = {}, list[str]()
    for name, cells in sheets.items():
        is_alone = len(sheets) == 1
        known = request.known.fields.get(ROOT if is_alone else child_path(ROOT, name, is_array=True), ())
        header, places = _find_header(name, cells, request.options, known)
        rows_skipped = places.starts[header.start] - (header.place is not None)
        table = FlatTable(tree.root(None if is_alone else name), header, places)
        table.append(cells.columns(_data_rows(cells, places.starts[header.start], request.options)))
        if is_alone:
            decisions["sheet"] = name
        decisions["rows_skipped" if is_alone else f"rows_skipped in {name}"] = str(rows_skipped)
        notes.extend(note if is_alone else f"Sheet {name}: {note}" for note in table.finish().notes)
    return ParsedFile(FileType.EXCEL, tree.finish(), decisions, tuple(notes))


def _load_sheets(request: ReadRequest) -> dict[str, SheetCells]:
    """The sheets that hold anything."""
    request.limits.check("max_document_bytes", request.path.stat().st_size, "The workbook's size in bytes")
    try:
        _check_size(request)
        # Given a path, the library would trust its extension.
        workbook = fastexcel.read_excel(request.path.read_bytes())
        sheets = {name: SheetCells(workbook, name) for name in _chosen(workbook.sheet_names, request.options)}
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise UnreadableFile(
            "The file is no workbook, or is cut off, damaged or protected by a password. "
            "Check its file type, or ask the source to send it again."
        ) from None
    sheets = {name: cells for name, cells in sheets.items() if _first_filled_row(cells, 0) is not None}
    if not sheets:
        raise empty_file()
    return sheets


def _chosen(names: list[str], options: ReadOptions) -> list[str]:
    if options.sheet is None:
        return names
    chosen = [name for name in names if name.strip().casefold() == options.sheet.strip().casefold()]
    if not chosen:
        raise UnreadableFile(
            f"The workbook has no sheet {options.sheet}. Set the option sheet to one of: {', '.join(names)}."
        )
    return chosen[:1]


def _find_header(
    sheet: str, cells: SheetCells, options: ReadOptions, known: tuple[str, ...]
) -> tuple[Header, Places]:
    first = _first_filled_row(cells, options.skip_rows or 0)
    if first is None:
        raise UnreadableFile(
            f"The sheet {sheet} is empty below the skipped rows. Check the option skip_rows."
        )
    rows = cells.rows(first, _SAMPLE_ROWS)
    places = Places(range(first, first + len(rows) + 1), sheet)
    return read_header(rows, find_header(rows, options, known) or 0, options, known, places), places


def _data_rows(cells: SheetCells, start: int, options: ReadOptions) -> slice:
    if not options.skip_last_rows:
        return slice(start, None)
    last_rows = pc.indices_nonzero(filled_rows(cells.texts))[-options.skip_last_rows :]
    return slice(start, max(start, last_rows[0].as_py()))


def _first_filled_row(cells: SheetCells, start: int) -> int | None:
    if not cells.texts:
        return None
    filled = (pc.not_equal(pc.utf8_trim_whitespace(column[start:]), "") for column in cells.texts)
    index = pc.index(reduce(pc.or_kleene, filled), True).as_py()
    return None if index < 0 else start + index


def _check_size(request: ReadRequest) -> None:
    """A sheet is loaded as a full rectangle, so one far cell in a tiny file can ask for gigabytes."""
    if not zipfile.is_zipfile(request.path):
        return
    with zipfile.ZipFile(request.path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        check_unpacked_size(unpacked, request.path.stat().st_size, request.limits)
        for name in archive.namelist():
            if "worksheets/" not in name or not name.endswith(".xml"):
                continue
            width = height = 0
            with archive.open(name) as sheet:
                tail = b""
                while block := sheet.read(MIB):
                    found = _FILLED_CELL.findall(tail + block)
                    width = max([width, *map(_column_number, {letters for letters, _ in found})])
                    height = max([height, *map(int, {row for _, row in found})])
                    request.limits.check("max_sheet_cells", width * height, "The number of cells in a sheet")
                    tail = block[-256:]


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)
