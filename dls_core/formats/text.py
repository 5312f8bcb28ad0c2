"""A text file as blocks of UTF-8."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import chardet

from dls_core.errors import UnreadableFile
from dls_core.formats.limits import MIB
from dls_core.formats.request import ReadRequest

# Among all encodings, a few accented letters pass for many a code page other than Windows-1252.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_SAMPLE_BYTES = 64 * 1024


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str

    def blocks(self, size: int, start: int = 0) -> Iterator[bytes]:
        """The text from offset `start`, without a byte order mark. Blocks end anywhere."""
        for number, block in enumerate(self._recoded(size)):
            if number == 0:
                block = block.removeprefix(codecs.BOM_UTF8)
            if start < len(block):
                yield block[start:]
            start = max(start - len(block), 0)

    def decode(self, block: bytes, offset: int) -> str:
        try:
            return block.decode()
        except UnicodeDecodeError as error:
            raise self._undecodable(f"Line {self.line_at(offset + error.start):,}") from None

    def line_at(self, offset: int) -> int:
        """Reads the file again, so that only a failure pays for counting lines."""
        line, last = 1, b""
        for block in self.blocks(MIB):
            part = block[:offset]
            line += part.count(b"\n") + part.count(b"\r") - (last + part).count(b"\r\n")
            offset, last = offset - len(part), part[-1:]
            if not offset:
                break
        return line

    def _recoded(self, size: int) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            # Asking for far more than a small file holds costs more than parsing it.
            size = min(size, self.path.stat().st_size)
            if self.encoding == "utf-8":
                yield from iter(lambda: file.read(size), b"")
                return
            decoder = codecs.getincrementaldecoder(self.encoding)()
            try:
                while block := file.read(size):
                    yield decoder.decode(block).encode()
                yield decoder.decode(b"", final=True).encode()
            except UnicodeError as error:
                unread = len(error.object) - error.start if isinstance(error, UnicodeDecodeError) else 0
                raise self._undecodable(f"Byte {file.tell() - unread + 1:,}") from None

    def _undecodable(self, place: str) -> UnreadableFile:
        return UnreadableFile(
            f"{place} is not {self.encoding} text. Set the option encoding, or ask the source for UTF-8."
        )


def open_text(request: ReadRequest) -> TextFile:
    encoding = (
        request.options.encoding
        or (chardet.detect(_telling_part(request.path), include_encodings=_ENCODINGS)["encoding"])
    )
    name = codecs.lookup(encoding or "utf-8").name
    return TextFile(request.path, "utf-8" if name in ("ascii", "utf-8-sig") else name)


def _telling_part(path: Path) -> bytes:
    """Where the first byte outside ASCII lies, however late; the start of the file if there is none."""
    with path.open("rb") as file:
        block = first = file.read(_SAMPLE_BYTES)
        while block and block.isascii():
            block = file.read(_SAMPLE_BYTES)
        return block + file.read(_SAMPLE_BYTES) if block else first
