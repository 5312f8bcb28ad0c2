"""The lake's configuration: JSON documents by kind and name, with every version, author and time."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from typing import Any, TypeVar

import pyarrow as pa
from deltalake import CommitProperties, Transaction, write_deltalake
from pydantic import BaseModel, ValidationError

from dls_core.errors import Conflict
from dls_core.lake.clock import Clock
from dls_core.lake.sql import literal, one_of
from dls_core.lake.tables.meta_table import MetaTable
from dls_core.lake.tables.rows import CatalogEntry

Document = TypeVar("Document", bound=BaseModel)

_WRITER = "dls-catalog"


class Kind(StrEnum):
    SETTINGS = "settings"
    EXTERNAL = "external"
    SOURCEFILE = "sourcefile"
    CONTRACT = "contract"
    KEPT_EDITS = "kept_edits"
    TOKEN = "token"
    RULE = "rule"
    MONITOR = "monitor"
    TEMPLATE = "template"
    SUBSCRIPTION = "subscription"
    HANDOVER = "handover"


@dataclass(frozen=True)
class Change:
    kind: Kind
    name: str
    # None removes the document.
    document: BaseModel | None
    # The version that the author saw, or 0 for a new document. None skips the conflict check.
    based_on: int | None = None


@dataclass
class _KindCache:
    """The newest entries of one kind, as of one version of the table."""

    table_version: int = -1
    revision: int = 0
    entries: dict[str, CatalogEntry] = field(default_factory=dict)
    parsed: dict[str, Any] = field(default_factory=dict)
    # The last body of each document that has been removed.
    removed: dict[str, str] = field(default_factory=dict)


class Catalog:
    def __init__(self, table: MetaTable[CatalogEntry], clock: Clock) -> None:
        self.table = table
        self._clock = clock
        self._caches: dict[Kind, _KindCache] = defaultdict(_KindCache)
        self._in_use = threading.RLock()

    def entries(self, kind: Kind) -> dict[str, CatalogEntry]:
        """The newest version of each document that has not been removed, by name."""
        with self._in_use:
            return {name: entry for name, entry in self._cache(kind).entries.items() if entry.body}

    def documents(
        self, kind: Kind, model: type[Document], names: Sequence[str] | None = None
    ) -> dict[str, Document]:
        """The documents of a kind by name: all of them, or those of `names` that exist, in that order."""
        with self._in_use:
            cache = self._cache(kind)
            found = (cache.entries.get(name) for name in (sorted(cache.entries) if names is None else names))
            return {entry.name: _parsed(cache, entry.name, model) for entry in found if entry and entry.body}

    def document(self, kind: Kind, name: str, model: type[Document]) -> Document | None:
        return self.documents(kind, model, [name]).get(name)

    def removed_documents(self, kind: Kind, model: type[Document]) -> dict[str, Document]:
        """The removed documents of a kind by name, each as it was before its removal."""
        with self._in_use:
            return {name: model.model_validate_json(body) for name, body in self._cache(kind).removed.items()}

    def removed_names(self, kind: Kind) -> set[str]:
        with self._in_use:
            return set(self._cache(kind).removed)

    def history(self, kind: Kind, name: str) -> list[CatalogEntry]:
        """Every version of a document, oldest first."""
        found = self.table.rows(f"kind = {literal(kind)} and name = {literal(name)}")
        return sorted(found, key=lambda entry: entry.version)

    def write(self, changes: Sequence[Change], author: str) -> list[CatalogEntry]:
        """Commits changes atomically and returns the new versions.

        An unchanged document gets no new version.
        """
        with self._in_use, self.table.folder.store.lock("catalog"), self.table.latest() as table:
            revision = (table.transaction_version(_WRITER) or 0) + 1
            caches = {kind: self._cache(kind) for kind in {change.kind for change in changes}}
            # One time for all, so that source files which are changed together share a schedule history.
            now = self._clock()
            written = [
                entry
                for change in changes
                if (entry := self._next_version(caches[change.kind], change, author, now, revision))
            ]
            if written:
                # The transaction makes a competing commit fail, should the lock ever have lapsed.
                commit = CommitProperties(app_transactions=[Transaction(_WRITER, revision)])
                self.table.append_through(table, written, commit)
            return written

    def rename(
        self,
        kinds: Sequence[Kind],
        old: str,
        new: str,
        body_of: Callable[[Kind, str], BaseModel],
        author: str,
    ) -> None:
        """Renames documents with all their versions in one commit, and resets the old name to version 0."""
        with self._in_use, self.table.folder.store.lock("catalog"), self.table.latest() as table:
            entries = [
                replace(
                    one, name=new, body=one.body and body_of(kind, one.body).model_dump_json(by_alias=True)
                )
                for kind in kinds
                for one in self.history(kind, old)
            ]
            entries += [CatalogEntry(kind, old, 0, None, author, self._clock(), 0) for kind in kinds]
            first = (table.transaction_version(_WRITER) or 0) + 1
            rows = [vars(one) | {"revision": revision} for revision, one in enumerate(entries, first)]
            write_deltalake(
                table,
                pa.Table.from_pylist(rows, self.table.schema),
                mode="overwrite",
                predicate=f"{one_of('kind', kinds)} and {one_of('name', (old, new))}",
                commit_properties=CommitProperties(
                    app_transactions=[Transaction(_WRITER, rows[-1]["revision"])]
                ),
            )

    def _next_version(
        self, cache: _KindCache, change: Change, author: str, now: datetime, revision: int
    ) -> CatalogEntry | None:
        current = cache.entries.get(change.name)
        live_version = current.version if current and current.body else 0
        if change.based_on is not None and change.based_on != live_version:
            raise Conflict(
                f"Someone else changed {_called(change)} after these edits began, so nothing was saved. "
                "Load it again and redo the change."
            )
        body = change.document.model_dump_json(by_alias=True) if change.document else None
        if body == (current.body if current else None) or _says_the_same(change.document, current):
            return None
        version = current.version + 1 if current else 1
        return CatalogEntry(change.kind, change.name, version, body, author, now, revision)

    def _cache(self, kind: Kind) -> _KindCache:
        cache, version = self._caches[kind], self.table.version()
        if version < cache.table_version:  # restored from a backup
            cache = self._caches[kind] = _KindCache()
        if version != cache.table_version:
            newer = self.table.rows(f"kind = {literal(kind)} and revision > {cache.revision}")
            for entry in sorted(newer, key=lambda entry: entry.revision):
                if entry.body or entry.version == 0:
                    cache.removed.pop(entry.name, None)
                elif last := cache.entries.get(entry.name):
                    cache.removed[entry.name] = last.body or ""
                cache.entries[entry.name], cache.revision = entry, entry.revision
                cache.parsed.pop(entry.name, None)
            cache.table_version = version
        return cache


def _called(change: Change) -> str:
    return "the settings" if change.kind is Kind.SETTINGS else change.name


def _says_the_same(document: BaseModel | None, entry: CatalogEntry | None) -> bool:
    """Whether a document equals the stored one. Compares models, since older JSON lacks newer keys."""
    try:
        return bool(
            document and entry and entry.body and document.model_validate_json(entry.body) == document
        )
    except ValidationError:
        return False


def _parsed(cache: _KindCache, name: str, model: type[Document]) -> Document:
    if name not in cache.parsed:
        cache.parsed[name] = model.model_validate_json(cache.entries[name].body or "")
    return cache.parsed[name]
