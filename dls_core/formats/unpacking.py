"""Decompresses a gzip, bzip2, xz or zip delivery."""

import bz2
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import BinaryIO
from uuid import uuid4

from dls_core.errors import UnreadableFile
from dls_core.formats.findings import LeftOut
from dls_core.formats.limits import MIB, Limits

_HEAD_BYTES = 1024
_PACKED_BLOCK_BYTES = 64 * 1024
# Small files of one repeated row pack very well, and harm nobody.
_RATIO_COUNTS_FROM = 64 * MIB
_SIGNATURE = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bzip2>BZh[1-9](1AY&SY|\x17rE8P\x90))|(?P<xz>\xfd7zXZ\x00)"
    rb"|(?P<zip>PK\x03\x04|PK\x05\x06)"
)
_SUFFIXES = (".gz", ".gzip", ".bz2", ".bzip2", ".xz")
_WORKBOOK_PARTS = {"[Content_Types].xml", "META-INF/manifest.xml"}
_SYSTEM_MEMBERS = {"__MACOSX", ".DS_Store", "Thumbs.db"}
_DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, UnicodeDecodeError)


@dataclass(frozen=True)
class Content:
    path: Path
    name: str
    head: bytes = b""
    compression: str | None = None
    left_out: tuple[LeftOut, ...] = ()


def unpack(path: Path, scratch: Path, limits: Limits) -> Content:
    """A file's content, decompressed if need be. A workbook is a zip too, but stays as it is."""
    itself = Content(path, path.name, _head(path))
    compression = _compression(itself.head)
    if compression is None:
        return itself
    target = scratch / f"{uuid4().hex}.unpacked"
    try:
        if compression == "zip":
            content = _unzip(path, target, limits)
        else:
            content = _decompress(path, compression, target, limits)
    except _DAMAGE as error:
        # gzip and bzip2 report damage as an OSError too, but only a disk error has an errno.
        if isinstance(error, OSError) and error.errno:
            raise
        raise UnreadableFile(
            f"The {compression} data, {path.stat().st_size:,} bytes long, is cut off or damaged. "
            "Ask the source to send the file again."
        ) from None
    if content is None:
        return itself
    head = _head(target)
    if _compression(head) not in (None, "zip"):
        raise UnreadableFile("The file is packed twice. Ask the source to pack it once.")
    return replace(content, head=head, compression=compression)


def _compression(head: bytes) -> str | None:
    found = _SIGNATURE.match(head)
    return found.lastgroup if found else None


def _decompress(path: Path, compression: str, target: Path, limits: Limits) -> Content:
    with path.open("rb") as packed:
        blocks = _gzip_blocks(packed) if compression == "gzip" else _stream_blocks(packed, compression)
        _copy(blocks, target, packed.tell, limits)
    return Content(target, path.stem if path.suffix.lower() in _SUFFIXES else path.name)


def _gzip_blocks(packed: BinaryIO) -> Iterator[bytes]:
    with gzip.open(packed) as unpacked:
        yield from iter(lambda: unpacked.read(MIB), b"")


def _stream_blocks(packed: BinaryIO, compression: str) -> Iterator[bytes]:
    """Decompresses every stream of a file. `bz2.open` and `lzma.open` stop silently at a damaged one."""
    data = b""
    while data := data or packed.read(_PACKED_BLOCK_BYTES):
        # Zero bytes may pad a stream.
        if not (data := data.lstrip(b"\0")):
            continue
        stream = bz2.BZ2Decompressor() if compression == "bzip2" else lzma.LZMADecompressor()
        while not stream.eof:
            if stream.needs_input and not (data := data or packed.read(_PACKED_BLOCK_BYTES)):
                raise EOFError
            yield stream.decompress(data, MIB)
            data = b""
        data = stream.unused_data


def _unzip(path: Path, target: Path, limits: Limits) -> Content | None:
    try:
        with zipfile.ZipFile(path) as archive:
            if _WORKBOOK_PARTS & set(archive.namelist()):
                return None
            member = _only_member(archive)
            check_unpacked_size(member.file_size, member.compress_size, limits)
            with archive.open(member) as unpacked:
                _copy(iter(lambda: unpacked.read(MIB), b""), target, lambda: member.compress_size, limits)
            system_names = sorted({name for other in archive.infolist() for name in _system_names(other)})
    except RuntimeError:
        raise UnreadableFile(
            "The zip has a password or an unusual compression method. Ask the source for a plain zip."
        ) from None
    left_out = (LeftOut(f"The member {name}", "added by an operating system") for name in system_names)
    return Content(target, member.filename, left_out=tuple(left_out))


def _only_member(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    members = [member for member in archive.infolist() if not member.is_dir() and not _system_names(member)]
    if len(members) != 1:
        raise UnreadableFile(f"The zip holds {len(members)} files. Ask the source for one file per zip.")
    return members[0]


def _system_names(member: zipfile.ZipInfo) -> set[str]:
    return _SYSTEM_MEMBERS.intersection(PurePosixPath(member.filename).parts)


def _copy(blocks: Iterable[bytes], target: Path, packed_size: Callable[[], int], limits: Limits) -> None:
    with target.open("wb") as output:
        for block in blocks:
            check_unpacked_size(output.tell() + len(block), packed_size(), limits)
            output.write(block)


def check_unpacked_size(unpacked: int, packed: int, limits: Limits) -> None:
    limits.check("max_unpacked_bytes", unpacked, "The unpacked size in bytes")
    if unpacked > _RATIO_COUNTS_FROM:
        limits.check("max_unpack_ratio", unpacked / max(packed, 1), "The ratio of unpacked to packed size")


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)
