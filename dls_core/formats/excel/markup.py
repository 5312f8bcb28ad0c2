"""Reads what fastexcel omits from an .xlsx file's XML: merged cells, formulas and a sheet's size."""

import posixpath
import re
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce

from lxml import etree

from dls_core.formats.limits import MIB, Limits

# Longer than a cell with the longest formula, so that every cell is whole in some block.
_OVERLAP_BYTES = 48 * 1024
_CELL = rb"([A-Z]{1,3})(\d{1,9})"
_FILLED_CELL = re.compile(rb' r="%b"[^<>/]*>' % _CELL)
_MERGE = re.compile(rb'mergeCell ref="%b:%b"' % (_CELL, _CELL))
_FORMULA_END = re.compile(rb"f(?<=[/:]f)>")
_FORMULA = re.compile(
    rb"<(?:\w+:)?c\b([^<>]*)>\s*<(?:\w+:)?f\b[^<>]*(?:/>|>[^<]*</[\w:]+>)\s*"
    rb"(<(?:\w+:)?v\b[^<>]*(?:/>|>([^<]*)</[\w:]+>))?\s*</(?:\w+:)?c>"
)


@dataclass(frozen=True)
class Merge:
    """A merged range, counted from 0."""

    rows: range
    columns: range


@dataclass(frozen=True)
class SheetMarkup:
    merges: tuple[Merge, ...] = ()
    # By row, counted from 0, the first cell whose formula has no saved result, such as "C2".
    unsaved_formulas: Mapping[int, str] = field(default_factory=dict)


class WorkbookMarkup:
    """The XML of a workbook's sheets. It finds sheets only in .xlsx and .xlsm files."""

    def __init__(self, archive: zipfile.ZipFile, limits: Limits) -> None:
        self._archive = archive
        self._limits = limits
        self._members = {name.replace("\\", "/").lower(): name for name in archive.namelist()}
        self._parts: dict[str, str | None] = {}
        self.is_hidden: dict[str, bool] = {}
        targets = {
            link.get("Id"): posixpath.normpath(posixpath.join("/xl", link.get("Target", "")))[1:].lower()
            for link in self._elements("xl/_rels/workbook.xml.rels", "Relationship")
        }
        for sheet in self._elements("xl/workbook.xml", "sheet"):
            name = sheet.get("name", "")
            link_id = next((str(value) for key, value in sheet.items() if str(key).endswith("}id")), None)
            self._parts.setdefault(name, self._members.get(targets.get(link_id, "")))
            self.is_hidden.setdefault(name, sheet.get("state", "visible") != "visible")
        self._awaits_calculation = any(
            settings.get("fullCalcOnLoad") in ("1", "true")
            for settings in self._elements("xl/workbook.xml", "calcPr")
        )

    def sheet(self, name: str) -> SheetMarkup:
        """Scans a sheet for merged cells and unsaved formulas. Refuses one that is too large to load."""
        if part := self._parts.get(name):
            return self._scan(part)
        for path, member in self._members.items():
            if "worksheets/" in path and path.endswith(".xml"):
                self._scan(member)
        return SheetMarkup()

    def _scan(self, part: str) -> SheetMarkup:
        width = height = 0
        merges: dict[Merge, None] = {}
        unsaved: dict[int, str] = {}
        zeros: dict[int, str] = {}
        # A program that cannot calculate may write 0 for every result, and ask Excel to calculate on opening.
        zeros_are_placeholders = self._awaits_calculation
        for block in self._blocks(part):
            # A sheet is loaded as a full rectangle, so one far cell in a tiny file can ask for gigabytes.
            found = _FILLED_CELL.findall(block)
            width = max([width, *map(_column_number, {letters for letters, _ in found})])
            height = max([height, *map(int, {row for _, row in found})])
            self._limits.check("max_sheet_cells", width * height, "The number of cells in a sheet")
            for left, top, right, bottom in _MERGE.findall(block):
                columns = range(_column_number(left) - 1, _column_number(right))
                merges[Merge(range(int(top) - 1, int(bottom)), columns)] = None
            for attributes, saved, result in _FORMULA.findall(block) if _FORMULA_END.search(block) else ():
                if not result and not (saved and b't="str"' in attributes):
                    unsaved.setdefault(*_place(attributes))
                elif zeros_are_placeholders := zeros_are_placeholders and result == b"0":
                    zeros.setdefault(*_place(attributes))
        return SheetMarkup(tuple(merges), zeros | unsaved if zeros_are_placeholders else unsaved)

    def _blocks(self, part: str) -> Iterator[bytes]:
        with self._archive.open(part) as sheet:
            tail = b""
            while block := sheet.read(MIB):
                yield tail + block
                tail = block[-_OVERLAP_BYTES:]

    def _elements(self, path: str, tag: str) -> Iterator[etree._Element]:
        if member := self._members.get(path):
            size = self._archive.getinfo(member).file_size
            self._limits.check("max_document_bytes", size, "The size in bytes of the workbook's index")
            parser = etree.XMLParser(resolve_entities=False)
            yield from etree.fromstring(self._archive.read(member), parser).iter(f"{{*}}{tag}")


def _place(attributes: bytes) -> tuple[int, str]:
    """A cell's row index and reference, such as "C2". Row -1 if the cell states no position."""
    found = _FILLED_CELL.search(attributes + b">")
    return (int(found[2]) - 1, (found[1] + found[2]).decode()) if found else (-1, "")


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)
