"""The object store for a lake in a local folder."""

import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

from filelock import FileLock, Timeout

from dls_core.errors import NotFound, PermanentError, Unavailable
from dls_core.lake.storage.base import LockBusy, Skips, StoredObject

_LOCKS = "meta/_locks"
_SCRATCH = "meta/_scratch"
_LANDING = "landing"


class FolderStore:
    is_remote = False

    def __init__(self, root: Path) -> None:
        self.root = root.expanduser().resolve()

    def url(self, key: str = "") -> str:
        return f"{self.root}/{key}" if key else str(self.root)

    def key_of(self, url: str) -> str | None:
        key = url.removeprefix(f"{self.root}/")
        return None if key == url or ".." in key.split("/") else key

    def make_folder(self, key: str) -> None:
        with self._reaching():
            (self.root / key).mkdir(parents=True, exist_ok=True)

    def stat(self, key: str) -> StoredObject | None:
        with self._reaching():
            if self._leaves_landing(key):
                return None
            try:
                found = (self.root / key).stat()
            except (FileNotFoundError, NotADirectoryError):
                return None
        return _described(key, found) if stat.S_ISREG(found.st_mode) else None

    def objects(
        self, folder: str, changed_since: datetime | None = None, skips: Skips | None = None
    ) -> Iterator[StoredObject]:
        with self._reaching():
            yield from self._walk(folder, changed_since.timestamp() if changed_since else 0, skips)

    def folders(self, folder: str, prefix: str = "") -> list[str]:
        with self._reaching():
            return sorted(e.name for e in self._entries(folder) if e.name.startswith(prefix) and e.is_dir())

    def read(self, key: str) -> bytes:
        with self._reaching(), self._expecting(key), self._open(key) as source:
            return source.read()

    def write(self, key: str, data: bytes) -> None:
        with self._replacing(key) as unfinished:
            unfinished.write_bytes(data)

    def download(self, key: str, to: Path) -> StoredObject:
        with self._reaching():
            with self._expecting(key):
                source = self._open(key)
            with source, to.open("wb") as copy:
                shutil.copyfileobj(source, copy)
                # Taken last, so that a write during the copy shows as another version.
                return _described(key, os.fstat(source.fileno()))

    def upload(self, path: Path, key: str, *, durable: bool = False) -> None:
        with self._replacing(key) as unfinished:
            try:
                unfinished.hardlink_to(path)
            except OSError:  # a zone on another disk, or a file system without links
                shutil.copyfile(path, unfinished)
            if durable:
                with unfinished.open("ab") as written:
                    os.fsync(written.fileno())

    def delete(self, key: str) -> None:
        path = self.root / key
        with self._reaching(), suppress(FileNotFoundError):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A temporary folder inside the lake, so that an upload is a hard link and not a copy."""
        name = uuid.uuid4().hex
        with self.lock(f"scratch-{name}"):
            self._clear_abandoned_scratch()
            self.make_folder(f"{_SCRATCH}/{name}")
            try:
                yield self.root / _SCRATCH / name
            finally:
                shutil.rmtree(self.root / _SCRATCH / name, ignore_errors=True)
        self.delete(f"{_LOCKS}/scratch-{name}")

    @contextmanager
    def lock(self, name: str, wait_seconds: float = 60) -> Iterator[None]:
        with self._reaching():
            self._make_parent(f"{_LOCKS}/any")
            held = FileLock(self.root / _LOCKS / quote(name, safe=""))
            try:
                held.acquire(timeout=wait_seconds, poll_interval=0.02)
            except Timeout:
                raise LockBusy(f"Another process is still working on {name}.") from None
        try:
            yield
        finally:
            held.release()

    def delta_options(self) -> dict[str, str]:
        return {}

    def _clear_abandoned_scratch(self) -> None:
        for name in self.folders(_SCRATCH):
            with suppress(LockBusy), self.lock(f"scratch-{name}", wait_seconds=0):
                self.delete(f"{_SCRATCH}/{name}")
                self.delete(f"{_LOCKS}/scratch-{name}")

    def _walk(self, folder: str, changed_since: float, skips: Skips | None) -> Iterator[StoredObject]:
        """Lists files recursively, skipping those of folders that have not changed since `changed_since`."""
        with suppress(FileNotFoundError):
            info = (self.root / folder).stat()
            quiet = max(info.st_mtime, info.st_ctime) < changed_since
            for entry in self._entries(folder):
                key = f"{folder}/{entry.name}"
                if entry.is_dir(follow_symlinks=False):
                    with suppress(PermissionError):  # one unreadable folder must not hide the others
                        yield from () if skips and skips(key) else self._walk(key, changed_since, skips)
                elif not quiet and self._is_file(entry, key):
                    with suppress(FileNotFoundError):
                        yield _described(key, entry.stat())

    def _is_file(self, entry: os.DirEntry[str], key: str) -> bool:
        if entry.is_symlink():
            return not self._leaves_landing(key) and Path(entry).is_file()
        return entry.is_file()

    def _leaves_landing(self, key: str) -> bool:
        """Whether a key in Landing links outside it, which would expose any file that the worker can read."""
        return key.startswith(f"{_LANDING}/") and links_outside(self.root / key, self.root / _LANDING)

    def _open(self, key: str) -> BinaryIO:
        if not key.startswith(f"{_LANDING}/"):
            return (self.root / key).open("rb")
        landing, target = _real(self.root / _LANDING), _real(self.root / key)
        if not target.is_relative_to(landing):
            raise PermanentError(
                f"{self.url(key)} is a link to a file outside Landing, and is not followed. "
                "Put the file itself there."
            )
        return _open_without_links(landing, target.relative_to(landing))

    def _entries(self, folder: str) -> Iterator[os.DirEntry[str]]:
        with suppress(FileNotFoundError), os.scandir(self.root / folder) as entries:
            yield from entries

    def _make_parent(self, key: str) -> None:
        # Never the root itself: writing below a lost mount would start a second lake.
        if not self.root.is_dir():
            raise Unavailable(f"The lake folder {self.root} is not there. Check its disk or mount.")
        (self.root / key).parent.mkdir(parents=True, exist_ok=True)

    @contextmanager
    def _replacing(self, key: str) -> Iterator[Path]:
        path = self.root / key
        unfinished = path.with_name(f".{uuid.uuid4().hex}.tmp")
        with self._reaching():
            self._make_parent(key)
            try:
                yield unfinished
                unfinished.replace(path)
            finally:
                unfinished.unlink(missing_ok=True)

    @contextmanager
    def _expecting(self, key: str) -> Iterator[None]:
        try:
            yield
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            if not self.root.is_dir():
                raise
            raise NotFound(f"{self.url(key)} is not there.") from None
        except PermissionError:
            raise PermanentError(f"{self.url(key)} may not be read. Check its permissions.") from None

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Unavailable(f"The lake folder {self.root} cannot be used: {error}") from error


def links_outside(path: Path, folder: Path) -> bool:
    """Whether `path` leads out of `folder`, which may itself be a link."""
    return not _real(path).is_relative_to(_real(folder))


def _real(path: Path) -> Path:
    # Path.resolve raises on a loop of links.
    return Path(os.path.realpath(path))


def _open_without_links(folder: Path, below: Path) -> BinaryIO:
    """Opens a file one path part at a time, so that a symlink swapped in after the check is not followed."""
    with ExitStack() as folders:
        parent = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        folders.callback(os.close, parent)
        for name in below.parent.parts:
            parent = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
            folders.callback(os.close, parent)
        return open(
            below.name, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW, dir_fd=parent)
        )


def _described(key: str, found: os.stat_result) -> StoredObject:
    return StoredObject(
        key=key,
        size=found.st_size,
        modified_at=datetime.fromtimestamp(found.st_mtime, UTC),
        version=f"{found.st_mtime_ns}-{found.st_size}",
        changed_at=datetime.fromtimestamp(found.st_ctime, UTC),
    )
