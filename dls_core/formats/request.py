"""What a reader is given."""

from dataclasses import dataclass
from pathlib import Path

from dls_core.errors import UnreadableFile
from dls_core.formats.known_shape import KnownShape
from dls_core.formats.limits import Limits
from dls_core.lake.read_options import ReadOptions


@dataclass(frozen=True)
class ReadRequest:
    # Already unpacked.
    path: Path
    scratch: Path
    options: ReadOptions
    limits: Limits
    nested_as_json: bool
    known: KnownShape


def empty_file() -> UnreadableFile:
    return UnreadableFile("The file is empty. Ask the source to send it again.")
