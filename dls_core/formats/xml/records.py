"""Turns XML elements into records whose paths do not depend on how often an element occurs.

One file cannot tell which elements may repeat. So an element that holds elements is always an array,
and one that holds text is always a field of its parent.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from dls_core.errors import UnreadableFile
from dls_core.formats.findings import LeftOut
from dls_core.formats.levels.builder import VALUE
from dls_core.formats.levels.from_records import Node, json_text
from dls_core.formats.levels.names import distinct_names
from dls_core.formats.limits import Limits
from dls_core.lake.catalog.read_options import ReadOptions

Pairs = tuple[tuple[str, Node], ...]

_INSTANCE = "{http://www.w3.org/2001/XMLSchema-instance}"
_NIL = f"{_INSTANCE}nil"
_MARKUP = {_NIL, f"{_INSTANCE}schemaLocation", f"{_INSTANCE}noNamespaceSchemaLocation"}


@dataclass(slots=True)
class _Element:
    name: str
    attributes: Pairs
    is_nil: bool
    texts: list[str] = field(default_factory=list)
    # By name, the fields of each child that holds text and the rows of each that holds more.
    leaves: dict[str, list[Pairs]] = field(default_factory=dict)
    branches: dict[str, list[Node]] = field(default_factory=dict)

    @property
    def text(self) -> str | None:
        text = "".join(self.texts)
        return text if text.strip(" \t\r\n") else None


class RecordCollector:
    """An lxml parser target that builds records. lxml calls `start`, `data`, `end` and `close`."""

    def __init__(self, add_record: Callable[[Node], None], options: ReadOptions, limits: Limits) -> None:
        self.root_name = ""
        self._add_record = add_record
        self._options = options
        self._limits = limits
        self._open: list[_Element] = []
        self._record_depth: int | None = None
        self._records = 0
        self._values_outside = 0
        self._joined: dict[str, None] = {}

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        depth, name = len(self._open), _local(tag)
        self._limits.check("max_depth", depth, "The depth of nesting")
        if not depth:
            self.root_name = name
        if self._record_depth is None and name == (self._options.record_element or name):
            self._record_depth = depth
        if attributes:
            self._open.append(_Element(name, _attributes(attributes), attributes.get(_NIL) in ("true", "1")))
        else:
            self._open.append(_Element(name, (), is_nil=False))

    def data(self, text: str) -> None:
        self._open[-1].texts.append(text)

    def end(self, _tag: str) -> None:
        element = self._open.pop()
        if self._record_depth is None:
            self._values_outside += len(element.attributes) + (element.text is not None)
        elif self._record_depth == len(self._open):
            self._record_depth = None
            self._records += 1
            for row in [self._row(element)] if self._options.record_element else self._rows(element):
                self._add_record(row)
        elif self._is_leaf(element):
            attributes = ((f"{element.name}{name}", value) for name, value in element.attributes)
            fields = ((element.name, element.text), *attributes)
            self._open[-1].leaves.setdefault(element.name, []).append(fields)
        else:
            self._open[-1].branches.setdefault(element.name, []).extend(self._rows(element))

    def close(self) -> None:
        return None

    def notes(self) -> tuple[str, ...]:
        return tuple(
            f"The element {name} repeats beside other content, and its field then holds a JSON array. "
            "Add it to the option list_elements to give it a level of its own."
            for name in self._joined
        )

    def left_out(self) -> tuple[LeftOut, ...]:
        """Reports the values outside `record_element`. Raises if the file has those but no record."""
        count, record = self._values_outside, self._options.record_element
        if not count:
            return ()
        if not self._records:
            raise UnreadableFile(f"The XML has no element {record}. Check the option record_element.")
        place = f"{count:,} {'value' if count == 1 else 'values'} outside the element {record}"
        return (LeftOut(place, "not part of a record, by the option record_element"),)

    def _is_leaf(self, element: _Element) -> bool:
        if element.leaves or element.branches or element.name in self._options.list_elements:
            return False
        return not element.attributes or element.is_nil or element.text is not None

    def _rows(self, element: _Element) -> list[Node]:
        """An element's rows: one, or one per item of a plain list such as `<tags><tag>a</tag>…</tags>`."""
        if len(element.leaves) == 1 and not (element.branches or element.attributes or element.text):
            return [row for rows in element.leaves.values() for row in rows]
        return [self._row(element)]

    def _row(self, element: _Element) -> Pairs:
        row = list(element.attributes)
        for name, leaves in element.leaves.items():
            row.extend(leaves[0] if len(leaves) == 1 else self._join(name, leaves))
        row.extend(element.branches.items())
        if element.text is not None:
            row.append(("#text" if element.leaves or element.branches else VALUE, element.text))
        # An empty element beside full ones of its name is no second key.
        return tuple(
            (name, value) for name, value in row if value is not None or name not in element.branches
        )

    def _join(self, name: str, leaves: list[Pairs]) -> Pairs:
        if all(leaf == ((name, None),) for leaf in leaves):
            return leaves[0]
        self._joined[name] = None
        repeats = [dict(leaf) for leaf in leaves]
        keys = dict.fromkeys(key for repeat in repeats for key in repeat)
        return tuple((key, json_text([repeat.get(key) for repeat in repeats])) for key in keys)


def _attributes(attributes: Mapping[str, str]) -> Pairs:
    kept = {name: value for name, value in attributes.items() if name not in _MARKUP}
    names = distinct_names([f"@{_local(name)}" for name in kept])
    return tuple(zip(names, (value or None for value in kept.values()), strict=True))


def _local(name: str) -> str:
    return name.rpartition("}")[2].rpartition(":")[2]
