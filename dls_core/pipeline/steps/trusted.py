"""Raw Archive to Trusted: the file is parsed, once, into one Parquet file per level."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from dls_core.errors import PermanentError
from dls_core.formats.level_files import MANIFEST_FILE, as_one_file, open_levels, write_levels
from dls_core.formats.levels.level import ParsedFile
from dls_core.formats.request import KnownShape
from dls_core.holds.feed import Feed
from dls_core.lake.catalog.sourcefiles import Normalization, SourceFile
from dls_core.lake.storage.base import ObjectStore
from dls_core.lake.tables.rows import Step
from dls_core.pipeline.job import Job, zone_folder
from dls_core.profiling.scans import ColumnScans


class Read(NamedTuple):
    parsed: ParsedFile
    scans: ColumnScans


class Reader:
    """Parses one file, once for each known shape that it is read with."""

    def __init__(self, parse: Callable[[KnownShape], ParsedFile]) -> None:
        self._parse = parse
        self._reads: list[tuple[KnownShape, Read]] = []

    def __call__(self, known: KnownShape) -> Read:
        if read := next((read for shape, read in self._reads if shape == known), None):
            return read
        parsed = self._parse(known)
        # Most shapes give the same rows, which then need no second scan.
        same = (read for _, read in self._reads if read.parsed == parsed)
        self._reads.append((known, read := next(same, Read(parsed, ColumnScans()))))
        return read


def reader_of(copy: Path, feed: Feed, scratch: Path) -> Reader:
    return Reader(partial(feed.read, copy, scratch, allows_ragged=True))


@contextmanager
def keeping_in_trusted(
    store: ObjectStore, job: Job, sourcefile: SourceFile, parsed: ParsedFile, scratch: Path
) -> Iterator[None]:
    """Stores a parsed file and records the step. One that is not small is written while the block runs."""
    trusted = zone_folder(Step.TRUSTED, sourcefile, job.delivery)
    if content := as_one_file(parsed):
        store.write(f"{trusted}/{MANIFEST_FILE}", content)
        job.record(Step.TRUSTED, store.url(trusted))
        yield
        return

    def write() -> None:
        for path in write_levels(parsed, scratch / uuid4().hex):
            store.upload(path, f"{trusted}/{path.name}")

    with ThreadPoolExecutor(1) as thread:
        written = thread.submit(write)
        try:
            yield
        finally:
            written.result()
            job.record(Step.TRUSTED, store.url(trusted))


def fetch_from_trusted(
    store: ObjectStore, job: Job, sourcefile: SourceFile, scratch: Path
) -> ParsedFile | None:
    """Returns a file's parsed copy, or None if it is damaged, gone or unfit for the normalization."""
    levels = scratch / uuid4().hex
    levels.mkdir(parents=True)
    with suppress(PermanentError, FileNotFoundError):
        for stored in store.objects(zone_folder(Step.TRUSTED, sourcefile, job.delivery)):
            store.download(stored.key, levels / stored.key.rpartition("/")[2])
        parsed = open_levels(levels)
        whole = all(isinstance(level.data, Path) and level.data.exists() for level in parsed.levels)
        needs_json = (
            sourcefile.target.normalization is Normalization.NONE and not parsed.levels[0].nested_json
        )
        # Only the archived file has the text of its ragged rows.
        if (
            whole
            and not parsed.ragged.count
            and not (needs_json and any(level.parent_path for level in parsed.levels))
        ):
            return parsed
    return None
