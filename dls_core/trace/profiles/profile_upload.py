"""Profiling a file that was uploaded, as the worker would profile a delivery of the source file."""

import shutil
import tempfile
import uuid
from pathlib import Path
from typing import IO

from dls_core.contracts.hints import hints_of
from dls_core.contracts.registry import registry_for
from dls_core.errors import UnreadableFile
from dls_core.formats.reading import read_file
from dls_core.lake.access import Actor, Permission
from dls_core.lake.lake import Lake
from dls_core.lake.sourcefiles import SourceFile
from dls_core.profiling.profiler import profile_file
from dls_core.profiling.stored import StoredProfile
from dls_core.trace.profiles.profile_choice import Upload
from dls_core.trace.profiles.profile_list import ListedProfile


def profile_upload(lake: Lake, actor: Actor, source: SourceFile, name: str, content: IO[bytes]) -> Upload:
    """Writes nothing to the lake."""
    actor.require(Permission.SEE_VALUES)

    hints = hints_of(registry_for(lake).get(source.system, source.name))
    with tempfile.TemporaryDirectory(prefix="dls-upload-") as folder:
        # The uploader chose the name, so it stays out of the path.
        path = Path(folder) / "upload"
        with path.open("wb") as copy:
            content.seek(0)
            shutil.copyfileobj(content, copy)
        try:
            parsed = read_file(path, Path(folder), file_type=source.file_type, options=source.options)
            profile = profile_file(parsed, source.options, hints)
        except UnreadableFile as error:
            raise UnreadableFile(f"{name}: {error}") from error
    key, now = f"upload-{uuid.uuid4().hex}", lake.clock()
    fields = sum(len(level.fields) for level in profile.levels)
    return Upload(
        ListedProfile(key, name, now, now, profile.records, len(profile.levels), fields, is_upload=True),
        StoredProfile(key, source.system, source.name, name, now, now, profile),
    )
