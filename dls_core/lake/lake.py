"""A lake: its store, queue, tables and catalog. One object serves all the threads of a process."""

import json
import threading
import time
from collections.abc import Callable, Hashable
from functools import lru_cache, partial, wraps
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

from dls_core.config.environment import read_environment
from dls_core.errors import NotFound, PermanentError, Unavailable
from dls_core.lake.back_ends import local_path, store_and_queue
from dls_core.lake.catalog.documents import Catalog, Kind
from dls_core.lake.catalog.settings import Settings
from dls_core.lake.catalog.sourcefiles import SourceFile
from dls_core.lake.clock import Clock, utc_now
from dls_core.lake.external.mapping import External
from dls_core.lake.migrations import complete_claims, mark_transient_errors
from dls_core.lake.queue.base import Queue
from dls_core.lake.storage.base import ObjectStore
from dls_core.lake.storage.folder import FolderStore
from dls_core.lake.tables import rows
from dls_core.lake.tables.delta import DeltaFolder
from dls_core.lake.tables.meta_table import MetaTable

FORMAT_VERSION = 2
SETTINGS_NAME = "lake"
_MARKER = "meta/lake.json"
_NO_EXTERNAL = External()
_REMOTE_MAPPING_SECONDS = 1

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


class PublicTables(NamedTuple):
    file_events: MetaTable[rows.FileEvent]
    publish_events: MetaTable[rows.PublishEvent]
    profiles: MetaTable[rows.ProfileRow]


class Lake:
    def __init__(self, store: ObjectStore, queue: Queue, clock: Clock = utc_now) -> None:
        self.store = store
        self.queue = queue
        self.clock = clock
        # What the worker writes. Readers use the attributes of the same names, which follow `external`.
        self.own = PublicTables(
            MetaTable(store, "file_events", rows.FileEvent, "day", holds_values=True),
            MetaTable(store, "publish_events", rows.PublishEvent, "day", holds_values=True),
            MetaTable(store, "profiles", rows.ProfileRow, "day", holds_values=True),
        )
        self._shown: tuple[External | None, PublicTables] = None, self.own
        self._shown_is_current: tuple[int | None, float] = None, 0
        self.deliveries = MetaTable(store, "deliveries", rows.Delivery, "day")
        self.readings = MetaTable(store, "readings", rows.FileReading, "day", holds_values=True)
        self.transient_errors = MetaTable(store, "transient_errors", rows.TransientError)
        self.claims = MetaTable(store, "claims", rows.Claim)
        self.skips = MetaTable(store, "skips", rows.SkipMark)
        self.purges = MetaTable(store, "purges", rows.Purge)
        self.action_log = MetaTable(store, "action_log", rows.ActionEvent)
        self.alerts = MetaTable(store, "alerts", rows.Alert)
        self.alert_attempts = MetaTable(store, "alert_attempts", rows.AlertAttempt)
        self.quality_results = MetaTable(store, "quality_results", rows.QualityResult, holds_values=True)
        self.catalog = Catalog(MetaTable(store, "catalog", rows.CatalogEntry, "kind"), clock)
        self._published: dict[str, DeltaFolder] = {}
        self._caches: dict[Hashable, Any] = {}
        self._creating_cache = threading.RLock()

    @property
    def file_events(self) -> MetaTable[rows.FileEvent]:
        return self.public_tables().file_events

    @property
    def publish_events(self) -> MetaTable[rows.PublishEvent]:
        return self.public_tables().publish_events

    @property
    def profiles(self) -> MetaTable[rows.ProfileRow]:
        return self.public_tables().profiles

    @property
    def meta_tables(self) -> list[MetaTable[Any]]:
        others = (part for part in vars(self).values() if isinstance(part, MetaTable))
        return [self.catalog.table, *self.own, *others]

    def external(self) -> External:
        return self.catalog.document(Kind.EXTERNAL, SETTINGS_NAME, External) or _NO_EXTERNAL

    def public_tables(self) -> PublicTables:
        """The tables to show: mirrors of those that `external` maps, and otherwise the lake's own."""
        # A page asks dozens of times, and on a bucket each look at the catalog is two requests.
        version, until = self._shown_is_current
        if time.monotonic() < until and version == self.catalog.table.folder.known_version:
            return self._shown[1]
        version, external = self.catalog.table.folder.known_version, self.external()
        if external is not self._shown[0] and external != self._shown[0]:
            tables = self._mirrored(external, self.own) if external.tables else self.own
            with self._creating_cache:
                if self._shown[0] is not None:
                    self._caches.clear()
                self._shown = external, tables
            self._remove_unused_mirrors()
        if self.store.is_remote:
            self._shown_is_current = version, time.monotonic() + _REMOTE_MAPPING_SECONDS
        return self._shown[1]

    def _mirrored(self, external: External, own: PublicTables) -> PublicTables:
        from dls_core.lake.external.mirror import Mirror  # DuckDB is slow to import

        store, (files, publishes, profiles) = FolderStore(self._mirror_folder()), own
        if external.files:
            files = Mirror(store, files.name, external.files)
        if external.publishes:
            publishes = Mirror(store, publishes.name, external.publishes, files)
        if external.profiles:
            profiles = Mirror(store, profiles.name, external.profiles, files)
        return PublicTables(files, publishes, profiles)

    def _remove_unused_mirrors(self) -> None:
        """Removes the copies of tables that were disconnected, since profiles hold sample values."""
        store = FolderStore(self._mirror_folder())
        tables: tuple[MetaTable[Any], ...] = self.own
        for key, own in zip(External.model_fields, tables, strict=True):
            if (store.root / own.folder.key).exists() and not getattr(self.external(), key):
                with store.lock(own.name):
                    store.delete(f"{own.folder.key}.json")
                    store.delete(own.folder.key)

    def _mirror_folder(self) -> Path:
        return local_path(self.store, "external")

    def published(self, table: str) -> DeltaFolder:
        return self._published.setdefault(table, DeltaFolder(self.store, f"published/{table}"))

    def published_in_use(self) -> dict[str, DeltaFolder]:
        return dict(self._published)

    def cache(self, key: Hashable, create: Callable[[], T]) -> T:
        """The cache under `key`, created at its first use. It lives as long as this object."""
        with self._creating_cache:
            if key not in self._caches:
                self._caches[key] = create()
            return cast(T, self._caches[key])

    def drop_cache(self, key: Hashable) -> None:
        with self._creating_cache:
            self._caches.pop(key, None)

    def stored_settings(self) -> Settings:
        return self.catalog.document(Kind.SETTINGS, SETTINGS_NAME, Settings) or Settings()

    def settings(self) -> Settings:
        """The settings in force: the stored ones, with the environment's overrides."""
        stored, days = self.stored_settings(), read_environment().keep_data_in_trusted_for_days
        return stored if days is None else stored.model_copy(update={"keep_data_in_trusted_for_days": days})

    def sourcefiles(self) -> list[SourceFile]:
        return list(self.catalog.documents(Kind.SOURCEFILE, SourceFile).values())

    def check_reachable(self) -> None:
        if self.store.stat(_MARKER) is None:
            raise Unavailable(f"The lake at {self.store.url()} is not there. Check its disk or bucket.")


class TrialLake(Lake):
    """A lake as it would look with another `external` document. Its mirrors go to a scratch folder."""

    def __init__(self, lake: Lake, external: External, scratch: Path) -> None:
        super().__init__(lake.store, lake.queue, lake.clock)
        self._lake, self._external, self._scratch = lake, external, scratch

    def external(self) -> External:
        return self._external

    def _mirrored(self, external: External, own: PublicTables) -> PublicTables:
        if external.files == self._lake.external().files:  # the lake's own copy saves reading it again
            external, own = (
                external.with_table("files", None),
                own._replace(file_events=self._lake.file_events),
            )
        return super()._mirrored(external, own)

    def _mirror_folder(self) -> Path:
        return self._scratch


def cached_per_lake(maxsize: int) -> Callable[[F], F]:
    """`lru_cache` for a function whose first argument is a lake, which then owns the results."""

    def decorate(compute: F) -> F:
        @wraps(compute)
        def cached(lake: Lake, *args: Hashable, **kwargs: Hashable) -> Any:
            return lake.cache(compute, lambda: lru_cache(maxsize)(partial(compute, lake)))(*args, **kwargs)

        return cast(F, cached)

    return decorate


def open_lake(location: str | Path | None = None, clock: Clock = utc_now) -> Lake:
    """Opens the lake at `location` or `DLS_LAKE`, and migrates it if its format is older."""
    lake = _connect(location, clock)
    if lake.store.stat(_MARKER) is None:
        raise NotFound(
            f"There is no lake at {lake.store.url()}. Create one with `dls init`, "
            "or name another with --lake or DLS_LAKE."
        )
    if _format_version(lake.store) < FORMAT_VERSION:
        _complete(lake)
    return lake


def create_lake(location: str | Path | None = None, clock: Clock = utc_now) -> Lake:
    """Creates a lake, or adds the missing parts to an existing one."""
    lake = _connect(location, clock)
    if lake.store.stat(_MARKER):
        _format_version(lake.store)
    _complete(lake)
    return lake


def _complete(lake: Lake) -> None:
    """Creates missing zones and tables and migrates version 1. The marker comes last, so a retry is safe."""
    for zone in ("landing", "raw", "trusted", "published", "meta"):
        lake.store.make_folder(zone)
    with lake.store.lock("creating"):
        for table in lake.meta_tables:
            table.create()
        mark_transient_errors(lake.transient_errors, lake.own.file_events)
        complete_claims(lake.claims, lake.deliveries, lake.own.file_events, lake.transient_errors)
        lake.store.write(_MARKER, json.dumps({"format_version": FORMAT_VERSION}).encode())


def _connect(location: str | Path | None, clock: Clock) -> Lake:
    environment = read_environment()
    return Lake(*store_and_queue(str(location or environment.lake), environment), clock)


def _format_version(store: ObjectStore) -> int:
    """The lake's format version. Raises if it is newer than this release can read."""
    try:
        version = int(json.loads(store.read(_MARKER))["format_version"])
    except (ValueError, LookupError, TypeError):
        raise PermanentError(f"{store.url(_MARKER)} is damaged. Restore it from a backup.") from None
    if version > FORMAT_VERSION:
        raise PermanentError(
            f"The lake at {store.url()} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade dls-console."
        )
    return version
