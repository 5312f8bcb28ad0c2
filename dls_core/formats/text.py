"""A text file as blocks of UTF-8."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import chardet

from dls_core.errors import UnreadableFile
from dls_core.formats.findings import Doubt
from dls_core.formats.limits import MIB
from dls_core.formats.request import ReadRequest

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_WESTERN = "cp1252"
_OTHER_CODE_PAGES = ("cp1250", "cp1251", "cp1254", "gb18030", "big5", "cp932", "cp949")
# A few accented letters pass for many a code page, so another must be clearly likelier than Windows-1252.
_LIKELIER_TIMES = 1.75
_LIKELIER_BY = 0.003
_CELL = re.compile(rb"[^,;\t\r\n]+.?", re.DOTALL)
_SAMPLE_BYTES = 64 * 1024


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str
    doubts: tuple[Doubt, ...] = ()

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
    name = codecs.lookup(request.options.encoding or _detected(_telling_part(request.path))).name
    return TextFile(request.path, "utf-8" if name in ("ascii", "utf-8-sig") else name)


def _detected(sample: bytes) -> str:
    """Other code pages are too often taken for each other to be read on a guess."""
    candidates = (*_UNICODE, _WESTERN, *_OTHER_CODE_PAGES)
    guesses = chardet.detect_all(sample, ignore_threshold=True, include_encodings=candidates)
    scores = {codecs.lookup(one["encoding"] or "utf-8").name: one["confidence"] for one in guesses}
    best = next(iter(scores))
    if best in _UNICODE:
        return best
    is_likelier = scores[best] > _LIKELIER_TIMES * scores.get(_WESTERN, 0) + _LIKELIER_BY
    if is_likelier and sample.decode(best, "replace") != sample.decode(_WESTERN, "replace"):
        raise UnreadableFile(
            f"The text is not UTF-8, and looks more like {best} than Windows-1252. Set the option encoding "
            f"to the one that the source uses, such as {best} or {_WESTERN}, or ask the source for UTF-8."
        )
    return _WESTERN


def _telling_part(path: Path) -> bytes:
    """The first cells with bytes outside ASCII, however late."""
    with path.open("rb") as file:
        block = first = file.read(_SAMPLE_BYTES)
        while block and block.isascii():
            block = file.read(_SAMPLE_BYTES)
        part = block + file.read(_SAMPLE_BYTES) if block else first
    # UTF-16 and UTF-32 cannot be cut at single bytes.
    if b"\0" in part:
        return part
    # Digits and repeats would drown the few letters that tell.
    cells = dict.fromkeys(_CELL.findall(part)) if block else ()
    return b"".join(cell for cell in cells if not cell.isascii())
