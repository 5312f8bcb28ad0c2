"""A feed's history: what its published deliveries looked like, and the fixes that stewards made."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime

from pydantic import BaseModel, JsonValue

from dls_core.contracts.contract import Contract, FieldKey, hints_of
from dls_core.errors import NotFound
from dls_core.formats.levels.paths import ROOT
from dls_core.lake.catalog.read_options import ReadOptions
from dls_core.lake.catalog.sourcefiles import SourceFile
from dls_core.lake.lake import Lake

LATEST_DELIVERIES = 10


class Shape(BaseModel):
    # None for one that a steward accepted, or that was taken from the table.
    file_key: str | None = None
    # Field names by level path.
    fields: dict[str, tuple[str, ...]]
    # The sheet or XML element that was `$`.
    root: str | None = None
    records: int = 0


class Settlement(BaseModel):
    """A change to a read option or a field's format that does not apply to files published before it."""

    # A reading option, or else a field whose format in the contract was set.
    option: str | None = None
    field: FieldKey | None = None
    before: JsonValue
    after: JsonValue
    at: datetime
    # The held delivery that the steward was looking at.
    file_key: str | None


class FeedHistory(BaseModel):
    # Oldest first, as is `encodings`.
    shapes: list[Shape] = []
    # Each with the key of the latest file that showed it.
    encodings: dict[str, str] = {}
    # The code page that a steward chose.
    chosen_encoding: str | None = None
    # By field path, the formats that its values have proved, each with the first file that did.
    formats: dict[str, dict[str, str]] = {}
    # The paths of the table's fields that a merge may do without.
    may_lack: set[str] = set()
    # New fields that came while a hidden one was missing.
    hidden: set[FieldKey] = set()
    settlements: list[Settlement] = []

    def evidence(self) -> object:
        """What the next deliveries are judged by, without which files showed it."""
        shapes = [([*one.fields.items()], one.root, one.records > 1) for one in self.shapes]
        while shapes[1:] and shapes[0] == shapes[1]:  # it leaves the history before its twin does
            del shapes[0]
        formats = {path: set(shown) for path, shown in self.formats.items()}
        return shapes, formats, [*self.encodings], self.model_dump(exclude={"shapes", "formats", "encodings"})

    def copy_for_adding(self) -> "FeedHistory":
        """A copy that a delivery can be added to. A deep one would cost a small file as much as its check."""
        formats = {path: dict(shown) for path, shown in self.formats.items()}
        return self.model_copy(update={"encodings": dict(self.encodings), "formats": formats})

    def add_shape(self, shape: Shape) -> None:
        others = [one for one in self.shapes if one.file_key is None or one.file_key != shape.file_key]
        self.shapes = [*others, shape][-LATEST_DELIVERIES:]

    def add_encoding(self, encoding: str, file_key: str) -> None:
        self.encodings.pop(encoding, None)
        self.encodings[encoding] = file_key

    def choose_encoding(self, encoding: str, file_key: str = "") -> None:
        self.chosen_encoding = encoding
        self.add_encoding(encoding, file_key)

    def forget(self, file_keys: Collection[str]) -> None:
        self.shapes = [shape for shape in self.shapes if shape.file_key not in file_keys]
        self.encodings = {name: key for name, key in self.encodings.items() if key not in file_keys}
        for path, shown in self.formats.items():
            self.formats[path] = {name: key for name, key in shown.items() if key not in file_keys}

    def forget_fields(self, is_gone: Callable[[str, str | None], bool]) -> None:
        """Removes fields from the history. `is_gone` takes a level and a field name, or a path and None."""
        for shape in self.shapes:
            shape.fields = {
                level: tuple(name for name in names if not is_gone(level, name))
                for level, names in shape.fields.items()
                if level == ROOT or not is_gone(level, None)
            }
        self.shapes = [shape for shape in self.shapes if any(shape.fields.values())]
        self.formats = {path: shown for path, shown in self.formats.items() if shown}
        self.may_lack = {path for path in self.may_lack if not is_gone(path, None)}
        self.hidden = {field for field in self.hidden if not is_gone(*field)}


def read_history(lake: Lake, sourcefile_key: str) -> FeedHistory:
    try:
        return FeedHistory.model_validate_json(lake.store.read(_key(sourcefile_key)))
    except NotFound:
        return FeedHistory()


def hidden_fields(lake: Lake, sourcefile_key: str, contract: Contract) -> set[FieldKey]:
    """The fields that the contract hides, plus unlisted ones that may be a hidden field under a new name."""
    listed = dict(contract.keyed_fields())
    marked = {key for key, hint in hints_of(contract).items() if hint.hidden}
    return marked and marked | (read_history(lake, sourcefile_key).hidden - listed.keys())


@contextmanager
def editing_history(lake: Lake, sourcefile_key: str) -> Iterator[FeedHistory]:
    with lake.store.lock(f"history-{sourcefile_key}"):
        history = read_history(lake, sourcefile_key)
        yield history
        lake.store.write(_key(sourcefile_key), history.model_dump_json(exclude_defaults=True).encode())


@contextmanager
def keeping_earlier_options(lake: Lake, sourcefile: SourceFile, options: ReadOptions) -> Iterator[None]:
    """Wraps the saving of new `options`, so that they apply only to deliveries published from now on."""
    before, after = (one.model_dump(mode="json") for one in (sourcefile.options, options))
    added = [
        Settlement(option=name, before=before[name], after=after[name], at=lake.clock(), file_key=None)
        for name in before
        if before[name] != after[name]
    ]
    with editing_history(lake, sourcefile.key) as history:
        history.settlements += added
    try:
        yield
    except Exception:
        with editing_history(lake, sourcefile.key) as history:
            history.settlements = [one for one in history.settlements if one not in added]
        raise


def move_history(lake: Lake, old_key: str, new_key: str) -> None:
    """Moves a feed's history to a new source file key. Safe to repeat."""
    with lake.store.lock(f"history-{old_key}"), suppress(NotFound):
        lake.store.write(_key(new_key), lake.store.read(_key(old_key)))
        lake.store.delete(_key(old_key))


def _key(sourcefile_key: str) -> str:
    return f"meta/feeds/{sourcefile_key}.json"
