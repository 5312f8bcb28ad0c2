"""Finding the entries of a local Landing that can never become deliveries, so that they can be reported."""

import os
from collections.abc import Iterator
from pathlib import Path

from dls_core.lake.detection import LANDING, is_delivery, is_unicode
from dls_core.lake.storage.base import ObjectStore
from dls_core.lake.storage.folder import links_outside


def passed_over(store: ObjectStore) -> list[str]:
    """Returns a message with the cause and fix for each entry of a local Landing that is ignored."""
    if store.is_remote:
        return []
    landing = LANDING.rstrip("/")
    return sorted(
        f"{os.fsencode(key).decode(errors='backslashreplace')} is passed over, since {cause}."
        for key, cause in _within(store, landing, Path(store.url(landing)))
    )


def _within(store: ObjectStore, folder: str, landing: Path) -> Iterator[tuple[str, str]]:
    try:
        with os.scandir(store.url(folder)) as entries:
            for entry in entries:
                key = f"{folder}/{entry.name}"
                if entry.is_dir(follow_symlinks=False):
                    if not entry.name.startswith(".") and entry.name != "lost+found":
                        yield from _within(store, key, landing)
                elif not is_delivery(key):
                    continue
                # Following one could load the lake into itself, or a file that only the worker may read.
                elif entry.is_symlink() and links_outside(Path(entry), landing):
                    if os.path.isdir(entry):  # noqa: PTH112 - Path.is_dir raises where the target is closed
                        yield key, "it is a link to a folder. Move or mount that folder here"
                    else:
                        yield key, "it is a link to a file outside Landing. Put the file itself here"
                elif not key.isascii() and not is_unicode(key) and not Path(entry).is_dir():
                    yield key, "its name is not UTF-8. Rename it"
    except PermissionError:
        yield folder, "the worker may not list it. Check its permissions"
    except OSError:  # since deleted, or an error that the listing itself reports
        return
