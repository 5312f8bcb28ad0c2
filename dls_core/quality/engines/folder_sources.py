"""Delta and Parquet tables in local folders, outside any lake."""

import os
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote, urlsplit

from dls_core.errors import NotAllowed, NotFound, Unavailable
from dls_core.quality.engines.parquet_source import SUFFIXES, ParquetSource, is_hidden, parquet_files
from dls_core.quality.engines.sources import Source


class FolderSources:
    """The tables under a root, named by their paths from it. No name, link or Delta log leads outside."""

    def __init__(self, root: Path) -> None:
        self._root = root.expanduser().resolve()

    def names(self) -> list[str]:
        self._check_root()
        tables: list[Path] = []
        for folder, folders, files in os.walk(self._root):
            here = Path(folder)
            parquet = [name for name in files if name.lower().endswith(SUFFIXES) and not is_hidden(name)]
            in_parts = any("=" in name for name in folders) or any(n.startswith("part-") for n in parquet)
            if here != self._root and ("_delta_log" in folders or in_parts):
                tables.append(here)
                folders.clear()
            else:
                tables += [here / name for name in parquet if self._holds([here / name])]
                folders[:] = [name for name in folders if not is_hidden(name)]
        return sorted(table.relative_to(self._root).as_posix() for table in tables)

    def open(self, name: str) -> Source:
        self._check_root()
        outside = NotAllowed(f"The table {name} reaches outside its connection's root. Name one inside it.")
        path = self._root / name
        if "\0" in name or not self._holds([path]):
            raise outside
        source, files = _opened(path.resolve())
        if not self._holds([*files, path / "_delta_log"]):
            raise outside
        return source

    def _holds(self, paths: Iterable[Path]) -> bool:
        return all(path.resolve().is_relative_to(self._root) for path in paths)

    def _check_root(self) -> None:
        if not self._root.is_dir():
            raise Unavailable(f"The connection's root {self._root} is not there. Check its disk or mount.")


def source_at(path: Path) -> Source:
    return _opened(path.expanduser().resolve())[0]


def _opened(path: Path) -> tuple[Source, Iterable[Path]]:
    if (path / "_delta_log").is_dir():
        # Imported here, since a check of a Parquet file needs no deltalake.
        from dls_core.lake.storage.folder import FolderStore
        from dls_core.lake.tables.delta import DeltaFolder
        from dls_core.quality.engines.delta_source import DeltaSource

        delta = DeltaSource(DeltaFolder(FolderStore(path.parent), path.name))
        return delta, (_logged_path(path, logged) for logged in delta.logged_files())
    if path.is_dir() and any((above / "_delta_log").is_dir() for above in path.parents):
        raise NotFound(f"{path} is part of a Delta table. Name that table, and the part as a range.")
    if path.is_dir() and next(path.rglob("_delta_log"), None):
        raise NotFound(f"{path} holds several tables. Name one of them.")
    files = parquet_files(path)
    if not files:
        raise NotFound(f"There is no Parquet file or Delta table at {path}. Check the name.")
    return ParquetSource(path, files), files


def _logged_path(table: Path, logged: str) -> Path:
    """The local path of a file in a Delta log. A shallow clone's may lie outside the table's folder."""
    url = urlsplit(logged)
    if url.netloc or url.scheme not in ("", "file"):
        raise NotAllowed(f"The Delta table {table} keeps files in another store. Monitor the table there.")
    return table / unquote(url.path)
