"""Profiling a file that was uploaded, as the worker would profile a delivery of the source file."""

import shutil
import tempfile
import uuid
from pathlib import Path
from typing import IO

from dls_core.auth.roles import Actor, Permission
from dls_core.errors import UnreadableFile
from dls_core.holds.checking import check_delivery
from dls_core.holds.readings import Past
from dls_core.lake.catalog.sourcefiles import SourceFile
from dls_core.lake.lake import Lake
from dls_core.lake.tables.rows import Delivery
from dls_core.profiling.browsing.profile_choice import Upload
from dls_core.profiling.browsing.profile_list import ListedProfile
from dls_core.profiling.stored import StoredProfile
from dls_core.publishing.declarations import declared_feed


def profile_upload(lake: Lake, actor: Actor, source: SourceFile, name: str, content: IO[bytes]) -> Upload:
    """Profiles an uploaded file, and writes nothing to the lake."""
    actor.require(Permission.SEE_VALUES)

    feed, key, now = declared_feed(lake, source)[1], f"upload-{uuid.uuid4().hex}", lake.clock()
    delivery = Delivery(key, name, "", now, 0, now, now.date())
    with tempfile.TemporaryDirectory(prefix="dls-upload-") as folder:
        # The uploader chose the name, so it stays out of the path.
        path = Path(folder) / "upload"
        with path.open("wb") as copy:
            content.seek(0)
            shutil.copyfileobj(content, copy)
        try:
            checked = check_delivery(feed, delivery, feed.read(path, Path(folder)), Past())
            profile = checked.profile()
        except UnreadableFile as error:
            raise UnreadableFile(f"{name}: {error}") from error
    if not checked.has_trusted_names and checked.shape.lacks_hidden_field:
        raise UnreadableFile(f"{name}: {checked.holds[0].message}")
    fields = sum(len(level.fields) for level in profile.levels)
    return Upload(
        ListedProfile(key, name, now, now, profile.records, len(profile.levels), fields, is_upload=True),
        StoredProfile(key, source.system, source.name, name, now, now, profile),
    )
