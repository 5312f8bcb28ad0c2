"""The object store protocol. Keys are relative to the lake, and separated by `/`."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Protocol

from dls_core.config.validation_errors import Model
from dls_core.errors import NotFound, RetryableError

# Tells by its key whether a folder need not be listed.
Skips = Callable[[str], bool]


@dataclass(frozen=True, slots=True)
class StoredObject:
    key: str
    size: int
    modified_at: datetime
    # Differs whenever the key is written again.
    version: str
    # When it was last touched, where an object is visible while it is still being written.
    changed_at: datetime | None = None


class LockBusy(RetryableError):
    """Another process holds the lock."""


class ObjectStore(Protocol):
    """The storage of a lake. Every method raises `Unavailable` when the store does not answer."""

    @property
    def is_remote(self) -> bool:
        """Whether each request takes time and costs money."""

    def url(self, key: str = "") -> str: ...

    def key_of(self, url: str) -> str | None:
        """The key behind a URL, or None when it lies outside this lake."""

    def make_folder(self, key: str) -> None: ...

    def stat(self, key: str) -> StoredObject | None: ...

    def objects(
        self, folder: str, changed_since: datetime | None = None, skips: Skips | None = None
    ) -> Iterator[StoredObject]:
        """Every object below a folder, though the store may pass over older ones and skipped folders."""

    def folders(self, folder: str, prefix: str = "") -> list[str]:
        """The names of the folders directly inside one, of those that start with `prefix`."""

    def read(self, key: str) -> bytes:
        """An object's bytes. Raises `NotFound`."""

    def write(self, key: str, data: bytes) -> None:
        """Writes an object atomically."""

    def download(self, key: str, to: Path) -> StoredObject:
        """Copies an object out, and returns the version that the bytes belong to. Raises `NotFound`."""

    def upload(self, path: Path, key: str, *, durable: bool = False) -> None:
        """Uploads a file atomically; do not change it afterwards. A `durable` one survives a power cut."""

    def delete(self, key: str) -> None:
        """Removes an object, or a folder with its contents. A missing key is not an error."""

    def scratch(self) -> AbstractContextManager[Path]:
        """A local folder to work in, removed afterwards."""

    def lock(self, name: str, wait_seconds: float = 60) -> AbstractContextManager[None]:
        """Locks out other processes and threads until the holder exits or dies. Raises `LockBusy`."""

    def delta_options(self) -> dict[str, str]:
        """Storage options for deltalake, with credentials that are valid now."""


def read_document(store: ObjectStore, key: str, model: type[Model]) -> Model | None:
    with suppress(NotFound):
        return model.model_validate_json(store.read(key))
    return None


def read_documents(store: ObjectStore, folder: str, model: type[Model]) -> list[Model]:
    """The JSON documents in a folder, without any that is deleted meanwhile."""
    keys = [stored.key for stored in store.objects(folder) if stored.key.endswith(".json")]
    return [found for key in keys if (found := read_document(store, key, model))]
