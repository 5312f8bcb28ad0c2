"""A user's selection of profiles, from deliveries and from uploaded files."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa

from dls_core.lake.lake import Lake
from dls_core.lake.tables.rows import ProfileRow
from dls_core.profiling.browsing.profile_list import ListedProfile, stored_rows
from dls_core.profiling.stored import StoredProfile, from_rows, to_rows


@dataclass(frozen=True)
class Upload:
    listed: ListedProfile
    stored: StoredProfile = field(compare=False)


@dataclass(frozen=True)
class Choice:
    """The selected profiles of a source file. Equal choices have the same rows, so one is a cache key."""

    system: str
    sourcefile: str
    delivered: tuple[ListedProfile, ...] = ()
    uploads: tuple[Upload, ...] = ()

    @property
    def profiles(self) -> list[ListedProfile]:
        return [*(upload.listed for upload in self.uploads), *self.delivered]

    def without_withdrawn(self) -> "Choice":
        return replace(self, delivered=tuple(one for one in self.delivered if not one.is_withdrawn))

    def only(self, file_keys: Collection[str]) -> "Choice":
        return replace(
            self,
            delivered=tuple(profile for profile in self.delivered if profile.file_key in file_keys),
            uploads=tuple(upload for upload in self.uploads if upload.listed.file_key in file_keys),
        )


@dataclass(frozen=True)
class Reading:
    """How a file was read. It holds no data values."""

    file_type: str | None
    decisions: dict[str, str]
    notes: tuple[str, ...]


def read_rows(lake: Lake, choice: Choice, columns: Sequence[str] = ()) -> pa.Table:
    """The rows of the chosen profiles, and of older runs of their files. Not for a page: it has samples."""
    names = columns or lake.profiles.schema.names
    stored = stored_rows(lake, choice.system, choice.sourcefile, choice.delivered, names)
    uploaded = [vars(row) for upload in choice.uploads for row in to_rows(upload.stored)]
    return pa.concat_tables([stored, pa.Table.from_pylist(uploaded, stored.schema)])


def reading_of(lake: Lake, choice: Choice) -> Reading:
    """How the file of the newest chosen profile was read."""
    profile = from_rows(ProfileRow(**row) for row in read_rows(lake, choice).to_pylist())[0].profile
    return Reading(profile.file_type, dict(profile.decisions), profile.notes)
