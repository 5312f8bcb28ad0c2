"""Detects a text file's encoding, and reads the file as blocks of UTF-8."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from dls_core.errors import UnreadableFile
from dls_core.formats.findings import Choice, Doubt, DoubtKind
from dls_core.formats.limits import MIB
from dls_core.formats.request import ReadRequest

DETECTED_BYTES = 16 * MIB

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_WESTERN = "cp1252"
# A few accented letters pass for any of these.
_LATIN = (_WESTERN, "cp1250", "cp1254", "cp850")
_CODE_PAGES = (*_LATIN, "cp1251", "gb18030", "big5", "cp932", "cp949")
# Other scripts have whole words outside ASCII. A lone € or ° only passes for one of their letters.
_NON_LATIN_WORD = re.compile(rb"[\x80-\xff]{3}")


@dataclass(frozen=True)
class TextFile:
    path: Path
    # "ascii" if the file shows no encoding. It is then read as UTF-8.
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
            raise self._undecodable(self.line_at(offset + error.start)) from None

    def line_at(self, offset: int) -> int:
        """The line number at an offset.

        Reads the file again, so that only a failure pays for counting lines.
        """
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
            if self.encoding in ("ascii", "utf-8"):
                yield from iter(lambda: file.read(size), b"")
                return
            decoder = codecs.getincrementaldecoder(self.encoding)()
            try:
                while block := file.read(size):
                    yield decoder.decode(block).encode()
                yield decoder.decode(b"", final=True).encode()
            except UnicodeError as error:
                unread = len(error.object) - error.start if isinstance(error, UnicodeDecodeError) else 0
                raise self._undecodable(self._line_of_byte(file.tell() - unread)) from None

    def _line_of_byte(self, position: int) -> int:
        decoder = codecs.getincrementaldecoder(self.encoding)("replace")
        line = 1
        with self.path.open("rb") as file, suppress(UnicodeError):
            while block := file.read(min(MIB, position - file.tell())):
                text = decoder.decode(block)
                line += text.count("\n") or text.count("\r")
        return line

    def _undecodable(self, line: int) -> UnreadableFile:
        encoding = "utf-8" if self.encoding == "ascii" else self.encoding
        return UnreadableFile(
            f"Line {line:,} is not {encoding} text. Set the option encoding, or ask the source for UTF-8."
        )


def open_text(request: ReadRequest) -> TextFile:
    import chardet

    path, known = request.path, request.known.encoding
    if request.options.encoding:
        return TextFile(path, _codec(request.options.encoding))
    with path.open("rb") as file:
        head = file.read(min(path.stat().st_size, DETECTED_BYTES + 1))
    expected = _codec(known) if known else _WESTERN
    detected = chardet.detect(
        head, max_bytes=DETECTED_BYTES, include_encodings={*_UNICODE, *_CODE_PAGES, expected}
    )
    guess = _codec(detected["encoding"] or "utf-8")
    if guess in _UNICODE:
        return TextFile(path, guess)
    if expected in _UNICODE or _is_mostly_utf8(head):
        return _compared(path, head, guess, "utf-8")
    if not known and guess not in _LATIN and _NON_LATIN_WORD.search(head):
        return TextFile(path, guess)
    return _compared(path, head, guess, expected)


def _compared(path: Path, head: bytes, guess: str, expected: str) -> TextFile:
    """Opens the file as `expected` if that decodes it, else as `guess`, with a doubt if the two differ."""
    if guess == expected:
        return TextFile(path, expected)
    differing = broken = None
    example = b""
    for number, line in enumerate(head.splitlines(), start=1):
        if line.isascii():
            continue
        text = line.decode(expected, "replace")
        if not differing and text != line.decode(guess, "replace"):
            differing, example = number, line
        if "\ufffd" in text.removesuffix("\ufffd" * (len(head) > DETECTED_BYTES)):
            broken = number
            break
    if not differing:
        return TextFile(path, expected)
    advice = "Set the option encoding to the one that the source uses, or ask for clean UTF-8."
    if not broken:
        message = (
            f"Line {differing:,} reads differently as {expected} and as {guess}, which is likelier. {advice}"
        )
        readable = [expected, guess]
    elif _is_mostly_utf8(head):
        message = (
            f"Line {broken:,} is not utf-8 text, though other lines are. Ask the source for clean UTF-8."
        )
        readable = []
    else:
        message = f"Line {broken:,} is not {expected} text, and the file would be read as {guess}. {advice}"
        # Where Windows-1252 gives the same text as the guess, it is the likelier name.
        names = (guess, _WESTERN) if guess in _LATIN else (guess,)
        readings = {example.decode(name, "replace"): name for name in names}
        readable = [name for text, name in readings.items() if name == guess or "\ufffd" not in text]
    choices = tuple(
        Choice(f"It is {name}", {"encoding": name}, _excerpt(example.decode(name, "replace")))
        for name in readable
    )
    shown = _excerpt(example.decode(guess if broken else expected, "replace"))
    doubt = Doubt(DoubtKind.ENCODING, message, choices, shown)
    return TextFile(path, guess if broken else expected, (doubt,))


def _is_mostly_utf8(head: bytes) -> bool:
    """Whether valid UTF-8 characters outnumber invalid bytes. One stray byte is enough to mislead chardet."""
    valid = head.decode("utf-8", "ignore")
    return len(valid) - len(valid.encode("ascii", "ignore")) > len(head) - len(valid.encode())


def _excerpt(line: str) -> str:
    """The text around a line's first non-ASCII character, since one line may be a whole JSON document."""
    start = next((index for index, letter in enumerate(line) if not letter.isascii()), 0)
    return line[max(start - 100, 0) : start + 100]


def _codec(encoding: str) -> str:
    name = codecs.lookup(encoding).name
    return "utf-8" if name == "utf-8-sig" else name
