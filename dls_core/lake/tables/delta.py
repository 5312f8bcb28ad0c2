"""Opening and reading one Delta table in the lake."""

import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError, TableNotFoundError

from dls_core.errors import Unavailable
from dls_core.lake.storage.base import ObjectStore, StoredObject


class DeltaFolder:
    """A Delta table in the lake. It caches its handle, since updating one costs far less than opening."""

    def __init__(self, store: ObjectStore, key: str) -> None:
        self.store = store
        self.key = key
        self._handle: DeltaTable | None = None
        self._known_commit: StoredObject | None = None
        self._options: dict[str, str] = {}
        self._in_use = threading.RLock()

    @property
    def url(self) -> str:
        return self.store.url(self.key)

    @property
    def known_version(self) -> int | None:
        """The newest version that this process has seen, without asking the store."""
        with self._in_use:
            return self._handle.version() if self._handle else None

    @contextmanager
    def latest(self) -> Iterator[DeltaTable | None]:
        """Yields the newest version, or None if there is no table. Other threads wait for the handle."""
        with self._in_use, self.reaching():
            yield self._caught_up()

    @contextmanager
    def reaching(self) -> Iterator[None]:
        try:
            yield
        except (DeltaError, OSError, pa.ArrowException) as error:
            self._handle = None
            raise Unavailable(f"The table {self.url} cannot be used: {_cause(error)}") from None

    def commit_id(self, version: int) -> str | None:
        """What tells a version's commit from another with its number, or None if it is not in the log."""
        known = self._known_commit
        commit = known if known and known.key == self._commit_key(version) else self._commit(version)
        return commit.version if commit else None

    def state_of(self, table: DeltaTable) -> str:
        """Differs after any commit, even if a table that was restored from a backup repeats a version."""
        return f"{table.version()}@{self.commit_id(table.version())}"

    def _caught_up(self) -> DeltaTable | None:
        options, handle = self.store.delta_options(), self._handle
        if handle is not None and options == self._options and self._is_same_table():
            # Commits are numbered without gaps, and one look for the next costs far less than a listing.
            if self._commit(handle.version() + 1):
                handle.update_incremental()
            return self._remembered(handle)
        if self.store.is_remote:
            # This detects a store that is down in seconds; deltalake would take minutes.
            self.store.stat(f"{self.key}/_delta_log/_last_checkpoint")
        self._handle = self._known_commit = None
        try:
            self._handle, self._options = DeltaTable(self.url, storage_options=options), options
        except TableNotFoundError:
            return None
        return self._remembered(self._handle)

    def _remembered(self, handle: DeltaTable) -> DeltaTable:
        if not (self._known_commit and self._known_commit.key == self._commit_key(handle.version())):
            self._known_commit = self._commit(handle.version())
        return handle

    def _is_same_table(self) -> bool:
        """Whether the cached handle's table is still there. A handle misses a deletion or a replacement."""
        known = self._known_commit
        found = self.store.stat(known.key) if known else None
        return bool(known and found and found.version == known.version)

    def _commit(self, version: int) -> StoredObject | None:
        return self.store.stat(self._commit_key(version))

    def _commit_key(self, version: int) -> str:
        return f"{self.key}/_delta_log/{version:020}.json"


def _cause(error: Exception) -> str:
    """A deltalake error with its chain of causes on one line, without secrets or data values."""
    text = re.sub(r"\s*\n\s*↳ ", ": ", re.sub(r"\x1b\[[\d;]*m", "", str(error)))
    code = re.search(r"<Code>(\w+)</Code>", text)
    # Other lines can show rows, and a server's reply can repeat the token or signature that it refuses.
    text = re.sub(r"(status code: \d{3}[^:]*):.*", r"\1", text.partition("\n")[0]).partition("<")[0]
    text = re.sub(r"(?<=://)[^/\s]*@|\?\S+", "", text)
    # A partition's folder is named after a value.
    text = re.sub(r"(?:=|%3D)[^/:]*(?=/)", "=…", text)
    return text.rstrip(": ") + (f" ({code[1]})" if code else "")


def stream(
    table: DeltaTable, columns: Sequence[str] | None = None, predicate: str | None = None
) -> pa.RecordBatchReader:
    """Streams the matching rows, unordered. String views become plain strings, which every kernel takes."""
    reader = pa.RecordBatchReader.from_stream(table.scan(list(columns) if columns else None, predicate))
    plain = {pa.string_view(): pa.string(), pa.binary_view(): pa.binary()}
    return reader.cast(pa.schema([f.with_type(plain.get(f.type, f.type)) for f in reader.schema]))
