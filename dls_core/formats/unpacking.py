"""Takes a delivery out of its gzip or zip."""

import gzip
import lzma
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from uuid import uuid4

from dls_core.errors import UnreadableFile
from dls_core.formats.limits import MIB, Limits

_HEAD_BYTES = 1024
# Small files of one repeated row pack very well, and harm nobody.
_RATIO_COUNTS_FROM = 64 * MIB
_WORKBOOK_PARTS = {"[Content_Types].xml", "META-INF/manifest.xml"}
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile, zipfile.BadZipFile, UnicodeDecodeError)


@dataclass(frozen=True)
class Content:
    path: Path
    name: str
    head: bytes
    compression: str | None = None


def unpack(path: Path, scratch: Path, limits: Limits) -> Content:
    """The file itself, or what it holds. A workbook is a zip too, and stays as it is."""
    head = _head(path)
    if head.startswith(b"\x1f\x8b"):
        compression, extract = "gzip", _gunzip
    elif head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        compression, extract = "zip", _unzip
    else:
        return Content(path, path.name, head)
    target = scratch / f"{uuid4().hex}.unpacked"
    try:
        name = extract(path, target, limits)
    except _DAMAGE:
        raise UnreadableFile(
            f"The {compression} data, {path.stat().st_size:,} bytes long, is cut off or damaged. "
            "Ask the source to send the file again."
        ) from None
    if name is None:
        return Content(path, path.name, head)
    head = _head(target)
    if head.startswith(b"\x1f\x8b"):
        raise UnreadableFile("The file is packed twice. Ask the source to pack it once.")
    return Content(target, name, head, compression)


def _gunzip(path: Path, target: Path, limits: Limits) -> str | None:
    with path.open("rb") as packed, gzip.open(packed) as unpacked:
        _copy(unpacked.read, target, packed.tell, limits)
    return path.stem if path.suffix.lower() in (".gz", ".gzip") else path.name


def _unzip(path: Path, target: Path, limits: Limits) -> str | None:
    try:
        with zipfile.ZipFile(path) as archive:
            if _WORKBOOK_PARTS & set(archive.namelist()):
                return None
            member = _only_member(archive)
            check_unpacked_size(member.file_size, member.compress_size, limits)
            with archive.open(member) as unpacked:
                _copy(unpacked.read, target, lambda: member.compress_size, limits)
            return member.filename
    except RuntimeError:
        raise UnreadableFile(
            "The zip has a password or an unusual compression method. Ask the source for a plain zip."
        ) from None


def _only_member(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir()
        and not member.filename.startswith("__MACOSX/")
        and PurePosixPath(member.filename).name not in (".DS_Store", "Thumbs.db")
    ]
    if len(members) != 1:
        raise UnreadableFile(f"The zip holds {len(members)} files. Ask the source for one file per zip.")
    return members[0]


def _copy(read: Callable[[int], bytes], target: Path, packed_size: Callable[[], int], limits: Limits) -> None:
    with target.open("wb") as output:
        while block := read(MIB):
            check_unpacked_size(output.tell() + len(block), packed_size(), limits)
            output.write(block)


def check_unpacked_size(unpacked: int, packed: int, limits: Limits) -> None:
    limits.check("max_unpacked_bytes", unpacked, "The unpacked size in bytes")
    if unpacked > _RATIO_COUNTS_FROM:
        limits.check("max_unpack_ratio", unpacked / max(packed, 1), "The ratio of unpacked to packed size")


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)
