"""Delta tables under a prefix of a bucket, outside any lake."""

from collections.abc import Iterator
from urllib.parse import unquote, urlsplit

from dls_core.errors import NotAllowed, NotFound
from dls_core.lake.storage.base import ObjectStore
from dls_core.lake.tables.delta import DeltaFolder
from dls_core.quality.engines.delta_source import DeltaSource
from dls_core.quality.engines.parquet_source import is_hidden

_LISTED_DEPTH = 3


class BucketSources:
    """The Delta tables under a bucket prefix, named by path. No name or Delta log can lead outside it."""

    def __init__(self, store: ObjectStore) -> None:
        self._store = store

    def names(self) -> list[str]:
        return sorted(self._tables_in("", _LISTED_DEPTH))

    def open(self, name: str) -> DeltaSource:
        outside = NotAllowed(f"The table {name} reaches outside its connection's root. Name one inside it.")
        if _leaves(name):
            raise outside
        name = name.rstrip("/")
        if "_delta_log" not in self._store.folders(name):
            raise NotFound(
                f"There is no Delta table at {self._store.url(name)}. Check the name. "
                "Plain Parquet is read only from a local folder."
            )
        source = DeltaSource(DeltaFolder(self._store, name))
        if any(map(_leaves, source.logged_files())):
            raise outside
        return source

    def _tables_in(self, folder: str, depth: int) -> Iterator[str]:
        inside = self._store.folders(folder)
        if folder and "_delta_log" in inside:
            yield folder
        elif depth:
            for name in inside:
                if name and not is_hidden(name) and "=" not in name:
                    yield from self._tables_in(f"{folder}/{name}".lstrip("/"), depth - 1)


def _leaves(path: str) -> bool:
    plain = unquote(path).replace("\\", "/")
    return bool(urlsplit(path).scheme) or plain.startswith("/") or ".." in plain.split("/")
