"""The profiles that someone has chosen: of deliveries, and of files that they uploaded."""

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
    """Equal choices hold the same rows, so it serves as the key of a cache."""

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
    """How a file was read. It holds no value."""

    file_type: str | None
    decisions: dict[str, str]
    notes: tuple[str, ...]


def read_rows(lake: Lake, choice: Choice, columns: Sequence[str] = ()) -> pa.Table:
    """With their sample values, so not for a page. Older runs of the same files come along."""
    names = columns or lake.profiles.schema.names
    stored = stored_rows(lake, choice.system, choice.sourcefile, choice.delivered, names)
    uploaded = [vars(row) for upload in choice.uploads for row in to_rows(upload.stored)]
    return pa.concat_tables([stored, pa.Table.from_pylist(uploaded, stored.schema)])


def reading_of(lake: Lake, choice: Choice) -> Reading:
    """Of the newest chosen profile."""
    profile = from_rows(ProfileRow(**row) for row in read_rows(lake, choice).to_pylist())[0].profile
    return Reading(profile.file_type, dict(profile.decisions), profile.notes)
