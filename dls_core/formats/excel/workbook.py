"""Opens a workbook, and loads a sheet only when it is asked for."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import fastexcel
from lxml import etree

from dls_core.errors import UnreadableFile
from dls_core.formats.excel.cells import SheetCells
from dls_core.formats.excel.markup import SheetMarkup, WorkbookMarkup
from dls_core.formats.excel.sheet import Sheet
from dls_core.formats.request import ReadRequest
from dls_core.formats.unpacking import check_unpacked_size

_DAMAGE = (
    fastexcel.FastExcelError,
    etree.XMLSyntaxError,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
)


class Workbook:
    def __init__(self, request: ReadRequest) -> None:
        size, limits = request.path.stat().st_size, request.limits
        limits.check("max_document_bytes", size, "The workbook's size in bytes")
        self._request = request
        self._markup = None
        content = request.path.read_bytes()
        with _refusing_damage():
            if zipfile.is_zipfile(io.BytesIO(content)):
                archive = zipfile.ZipFile(io.BytesIO(content))
                check_unpacked_size(sum(member.file_size for member in archive.infolist()), size, limits)
                self._markup = WorkbookMarkup(archive, limits)
            # Given a path, the library would trust its extension.
            self._reader = fastexcel.read_excel(content)
        self.sheet_names = self._reader.sheet_names

    def is_hidden(self, name: str) -> bool:
        if self._markup and name in self._markup.is_hidden:
            return self._markup.is_hidden[name]
        with _refusing_damage():
            # The library tells only by loading the sheet, so its size is checked first.
            self._sheet_markup(name)
            return (
                self._reader.load_sheet(name, header_row=None, n_rows=0, dtypes="string").visible != "visible"
            )

    def load(self, name: str) -> Sheet:
        with _refusing_damage():
            markup = self._sheet_markup(name)
            return Sheet(name, SheetCells(self._reader, name), markup, self._request)

    def _sheet_markup(self, name: str) -> SheetMarkup:
        return self._markup.sheet(name) if self._markup else SheetMarkup()


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except _DAMAGE:
        raise UnreadableFile(
            "The file is no workbook, or is cut off, damaged or protected by a password. "
            "Check its file type, or ask the source to send it again."
        ) from None
