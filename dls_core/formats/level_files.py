"""Stores a parsed file as a folder of Parquet files, one per level, and opens it again."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from dls_core.errors import NotFound, UnreadableFile
from dls_core.formats.findings import Choice, Doubt, DoubtKind, LeftOut, RaggedRows
from dls_core.formats.levels.level import BATCH_ROWS, Field, Level, Origin, ParsedFile
from dls_core.formats.levels.spilling import level_writer
from dls_core.lake.catalog.read_options import FileType

# Written last, so a folder that has it is whole. It holds the first level too, unless that was spilled.
MANIFEST_FILE = "levels.parquet"

_MANIFEST_KEY = b"dls.levels"
_SMALL_BYTES = 2**20


def write_levels(parsed: ParsedFile, folder: Path) -> list[Path]:
    """Writes the levels and returns the files, the manifest last."""
    folder.mkdir(parents=True, exist_ok=True)
    names = [f"level-{number}.parquet" for number in range(len(parsed.levels))]
    carrier = pa.table({"empty": pa.nulls(0)})
    if not isinstance(parsed.levels[0].data, Path):
        names[0], carrier = MANIFEST_FILE, parsed.levels[0].data
    files = []
    for level, name in zip(parsed.levels, names, strict=True):
        if name != MANIFEST_FILE:
            files.append(_write(level.data, folder / name))
    return [*files, _write(carrier, folder / MANIFEST_FILE, _manifest(parsed, names))]


def as_one_file(parsed: ParsedFile) -> bytes | None:
    """The content of `MANIFEST_FILE`, if that is small and all that `write_levels` would write."""
    data = parsed.levels[0].data
    if len(parsed.levels) > 1 or isinstance(data, Path) or parsed.bytes_in_memory > _SMALL_BYTES:
        return None
    _write_table(data, content := pa.BufferOutputStream(), _manifest(parsed, [MANIFEST_FILE]))
    return bytes(content.getvalue())


def open_levels(folder: Path) -> ParsedFile:
    """Opens a folder that `write_levels` wrote, without loading the rows."""
    try:
        manifest = json.loads(pq.read_metadata(folder / MANIFEST_FILE).metadata[_MANIFEST_KEY])
    except FileNotFoundError:
        raise NotFound(f"{folder} holds no parsed file. Load the file again.") from None
    except (pa.ArrowInvalid, KeyError, TypeError):
        raise UnreadableFile(f"{folder / MANIFEST_FILE} is damaged. Load the file again.") from None
    return ParsedFile(
        FileType(manifest["file_type"]),
        tuple(_level(entry, folder) for entry in manifest["levels"]),
        manifest["decisions"],
        tuple(manifest["notes"]),
        tuple(LeftOut(**entry) for entry in manifest.get("left_out", ())),
        tuple(map(_doubt, manifest.get("doubts", ()))),
        RaggedRows(manifest.get("ragged", 0)),
    )


def _write(data: pa.Table | Path, target: Path, manifest: str | None = None) -> Path:
    if isinstance(data, Path):
        _link(data, target)
        return target
    # An earlier file here may be a hard link, whose other name must keep its content.
    target.unlink(missing_ok=True)
    _write_table(data, target, manifest)
    return target


def _write_table(data: pa.Table, sink: Path | pa.NativeFile, manifest: str | None) -> None:
    with level_writer(sink, data.schema) as writer:
        writer.write_table(data, row_group_size=BATCH_ROWS)
        if manifest:
            writer.add_key_value_metadata({_MANIFEST_KEY: manifest})


def _link(source: Path, target: Path) -> None:
    if source.resolve() == target.resolve():
        return
    target.unlink(missing_ok=True)
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def _manifest(parsed: ParsedFile, names: list[str]) -> str:
    levels = [replace(level, data=name) for level, name in zip(parsed.levels, names, strict=True)]
    plain = {"levels": levels, "decisions": dict(parsed.decisions), "ragged": parsed.ragged.count}
    return json.dumps(vars(parsed) | plain, default=vars)


def _doubt(entry: dict[str, Any]) -> Doubt:
    choices = tuple(Choice(**choice) for choice in entry["choices"])
    return Doubt(DoubtKind(entry["kind"]), entry["message"], choices, entry["example"])


def _level(entry: dict[str, Any], folder: Path) -> Level:
    fields = {
        key: tuple(Field(**{**field, "origin": Origin(field["origin"])}) for field in entry[key])
        for key in ("fields", "nested_json")
    }
    return Level(**{**entry, **fields, "data": folder / entry["data"]})
