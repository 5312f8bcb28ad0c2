"""Raw Archive to Trusted: the file is parsed, once, into one Parquet file per level."""

from pathlib import Path

from dls_core.formats.level_files import write_levels
from dls_core.formats.levels import ParsedFile
from dls_core.formats.reading import read_file
from dls_core.lake.rows import Step
from dls_core.lake.sourcefiles import Normalization, SourceFile
from dls_core.lake.store import ObjectStore
from dls_core.pipeline.job import Job, zone_folder


def parse_into_trusted(
    store: ObjectStore, job: Job, sourcefile: SourceFile, copy: Path, folder: Path
) -> ParsedFile:
    work, levels = folder / "work", folder / "levels"
    work.mkdir()
    levels.mkdir()
    parsed = read_file(
        copy,
        work,
        file_type=sourcefile.file_type,
        options=sourcefile.options,
        nested_as_json=sourcefile.target.normalization is Normalization.NONE,
    )
    trusted = zone_folder(Step.TRUSTED, sourcefile, job.delivery)
    for path in write_levels(parsed, levels):
        store.upload(path, f"{trusted}/{path.name}")
    job.record(Step.TRUSTED, store.url(trusted))
    return parsed
