"""Compares a delivery's fields with those of its feed."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import groupby

from dls_core.contracts.contract import FieldKey
from dls_core.contracts.matching import Names, Overlay
from dls_core.contracts.renames import without_aliased_columns
from dls_core.formats.levels.level import Level, ParsedFile
from dls_core.formats.levels.paths import ROOT, child_path
from dls_core.formats.tabular.header_search import written_names
from dls_core.holds.delete_rows import DeleteWhen, only_deletes, top_column, tops_with_rows
from dls_core.holds.feed import Feed
from dls_core.holds.feed_history import Shape
from dls_core.holds.hold import Cause, Fix, Hold
from dls_core.lake.catalog.read_options import FileType
from dls_core.lake.catalog.sourcefiles import HoldOrPublish
from dls_core.profiling.profile import DataType, FieldProfile, LevelProfile, Profile
from dls_core.wording import counted

Fields = Mapping[str, Iterable[str]]

_DOCUMENTS = (FileType.JSON, FileType.XML)
_MOST_NAMED = 8


class ShapeCheck:
    def __init__(self, feed: Feed, parsed: ParsedFile) -> None:
        self._feed = feed
        self._parsed = parsed
        self._outline = Profile(
            parsed.records, tuple(map(_outline, parsed.levels)), file_type=parsed.file_type
        )
        self._declared = dict(feed.contract.keyed_fields()) if feed.contract else {}
        self.fields = {level.path: tuple(one.name for one in level.fields) for level in parsed.levels}
        self.root = parsed.decisions.get("sheet") or parsed.decisions.get("record_element")

    def holds(self) -> Iterator[Hold]:
        target = self._feed.sourcefile.target
        if self._named_twice:
            yield self._both_names()
            return
        if not self.is_recognised:
            yield self._unrecognised()
            return
        if self.missing and target.on_missing_field is HoldOrPublish.HOLD:
            yield self._missing_fields()
        elif self._emptied and target.on_missing_field is HoldOrPublish.HOLD:
            yield self._missing_tables()
        if self.new and target.on_new_field is HoldOrPublish.HOLD:
            yield self._new_fields()

    def as_shape(self, file_key: str | None = None) -> Shape:
        return Shape(file_key=file_key, fields=self.fields, root=self.root, records=self._parsed.records)

    @cached_property
    def is_recognised(self) -> bool:
        earlier = self._latest_fields()
        if agreed := self._feed.contract_fields:
            # A contract with many optional fields says little of what one delivery has.
            own = {self._feed.path_of(*key) for key in self._declared}
            within = ([key for key in _keys(one) if self._feed.path_of(*key) in own] for one in earlier)
            earlier = [agreed, *(_by_level(keys) for keys in within if keys)]
        return not earlier or self.only_deletes or any(map(self._resembles, earlier))

    @cached_property
    def only_deletes(self) -> bool:
        """Whether every row deletes its key, so that the file needs none of the feed's other fields."""
        return only_deletes(self._parsed, self._delete_when)

    @cached_property
    def spared(self) -> list[FieldKey]:
        """The feed's fields that a file of deletes does without."""
        return self._lacking(_keys(self._feed.known_shape.fields)) if self.only_deletes else []

    @cached_property
    def has_values(self) -> bool:
        return any(one.count for level in self._outline.levels for one in level.fields)

    @cached_property
    def is_empty_document(self) -> bool:
        """Whether the file is one document whose lists are all empty. A count beside them is not a row."""
        parsed, feed = self._parsed, self._feed
        is_xml = parsed.file_type is FileType.XML and not feed.sourcefile.options.record_element
        if parsed.records != 1 or not (is_xml or parsed.decisions.get("layout") == "document"):
            return False
        if self.has_values and any(shape.records > 1 for shape in feed.latest_shapes):
            return False  # the only line of a file of records
        # A list may also be null or, in XML, have its elements left out.
        own = self._slots(self.fields)
        known = [path for path in feed.known_shape.fields if is_xml or path.removesuffix("[]") in own]
        has_lists = any("[]" in path for path in (*self.fields, *known))
        has_items = any(level.is_array and level.records for level in parsed.levels)
        return not own or (has_lists and not has_items)

    @cached_property
    def missing(self) -> list[FieldKey]:
        """The required fields that the file lacks, and under `merge` the columns that it would erase."""
        if self.only_deletes:
            return []
        return list(dict.fromkeys([*self._required_and_missing, *self._erased, *self._delete_marks_missing]))

    @cached_property
    def new(self) -> list[FieldKey]:
        shapes = [agreed] if (agreed := self._feed.contract_fields) else self._latest_fields()
        known = {self._feed.path_of(*key) for fields in shapes for key in _keys(fields)}
        levels = {path.removesuffix("[]") for fields in shapes for path in fields}
        return [
            (level.path, one.name)
            for level in (self._outline.levels if shapes else ())
            for one in level.fields
            if self._feed.path_of(level.path, one.name) not in known
            # A null where the feed has a level is that level, empty.
            if one.count or child_path(level.path, one.name) not in levels
        ]

    @cached_property
    def absent(self) -> list[FieldKey]:
        """The contract's fields that the file lacks, the optional ones too."""
        return self._lacking(self._declared)

    @cached_property
    def _named_twice(self) -> dict[FieldKey, FieldKey]:
        """The field of each alias in the file, which is left only where it stands beside another name."""
        aliases = self._feed.aliases
        paths = {key: self._feed.path_of(*key) for key in (_keys(self.fields) if aliases else ())}
        return {key: aliases[path] for key, path in paths.items() if path in aliases}

    @cached_property
    def lacks_hidden_field(self) -> bool:
        return bool(self._lacking(self._feed.hidden_fields))

    @cached_property
    def _required_and_missing(self) -> list[FieldKey]:
        return self._lacking([key for key, one in self._declared.items() if one.required])

    @cached_property
    def _erased(self) -> list[FieldKey]:
        feed = self._feed
        if not feed.sourcefile.target.keys or not self._parsed.records:
            return []
        # A sheet or a member that is not there merges nothing.
        columns = [key for key in feed.columns if self._has_table_of(key[0])]
        # The column of an alias goes with the rebuild that the alias has asked for.
        spared = {*feed.history.may_lack, *feed.aliases}
        return self._lacking([key for key in columns if feed.path_of(*key) not in spared])

    @cached_property
    def _emptied(self) -> list[str]:
        """The levels of the latest delivery that an archive has no member for, if it is a snapshot."""
        if "members" not in self._parsed.decisions or not self._feed.sourcefile.target.method.takes_snapshots:
            return []
        return [path for path in next(iter(self._latest_fields()), {}) if not self._has_table_of(path)]

    def _has_table_of(self, level: str) -> bool:
        """Whether the file has the sheet, member or document that a level belongs to."""
        parsed, path = self._parsed, self._feed.path_of(level)
        tops = tuple(self._feed.path_of(one.path) for one in parsed.levels if one.parent_path is None)
        return path in tops if parsed.names_ignore_case else path.startswith(tops)

    @cached_property
    def _delete_when(self) -> DeleteWhen:
        """The target's `delete_when`, with the contract's names in place of aliases."""
        contracts = [self._feed.contract] if self._feed.contract else []
        return without_aliased_columns(self._feed.sourcefile.target, contracts).delete_when

    @cached_property
    def _delete_marks_missing(self) -> list[FieldKey]:
        """The `delete_when` fields that neither the file nor the feed has, as after a typing mistake."""
        feed = self._feed
        known = {*feed.history.may_lack, *(feed.path_of(*key) for key in (*self._declared, *feed.columns))}
        # A nested object's field is named as its column is.
        names = {path.replace(".", "__").casefold() for path in known}
        return [
            (top.path, name)
            for name in self._delete_when
            for top in ([] if self.is_empty_document else tops_with_rows(self._parsed))
            if not top_column(self._parsed, top, name)
            if feed.path_of(top.path, name).replace(".", "__").casefold() not in names
        ]

    def _lacking(self, keys: Iterable[FieldKey]) -> list[FieldKey]:
        wanted = list(keys)
        if not wanted:
            return []
        overlay = Overlay(self._outline, Names({**self._feed.known_shape.fields, **_by_level(wanted)}))
        no_items = self._parsed.file_type is FileType.XML and self.is_empty_document
        return [
            key
            for key in wanted
            if overlay.lacks(key, may_be_level=True) and not (no_items and key[0] != ROOT)
        ]

    def _latest_fields(self) -> list[Fields]:
        """The fields of recent deliveries, newest first, and once for each run of equal ones."""
        return [fields for fields, _ in groupby(shape.fields for shape in self._feed.latest_shapes)]

    def _resembles(self, known: Fields) -> bool:
        if "members" in self._parsed.decisions:
            # An archive need not have every table of its feed.
            known = {path: names for path, names in known.items() if self._has_table_of(path)} or known
        shared, keys = self._shared_with(known), _keys(known)
        if not self._parsed.records and not _keys(self.fields):
            return True
        if self._parsed.file_type not in _DOCUMENTS:
            # Without names, nothing tells which of the columns a narrower file lacks.
            is_numbered = not written_names([name for _, name in keys])
            return shared == len(keys) if is_numbered else 2 * shared >= len(keys)
        own = self._slots(self.fields)
        # An error can share a key such as `status` with the feed, and no contract would say what it lacks.
        replaces = self._feed.sourcefile.target.method.takes_snapshots
        if replaces and not self._feed.contract_fields and self.has_values and not self.is_empty_document:
            return shared > 0 and 2 * shared >= len([*known.get(ROOT, ())])
        if own:
            return bool(shared or (not self.has_values and own & self._slots(known)))
        latest = next(iter(self._feed.latest_shapes), Shape(fields={}))
        return self._parsed.file_type is FileType.XML and latest.root in (None, self.root)

    def _shared_with(self, known: Fields) -> int:
        own = {self._feed.path_of(*key) for key in _keys(self.fields)}
        # An empty list stands for its fields, and under `normalization: none` a level is a column.
        empty = {level.path for level in self._parsed.levels if level.parent_path and not level.records}
        own |= {path.removesuffix("[]") for path in self.fields}
        return sum(self._feed.path_of(*key) in own or key[0] in empty for key in _keys(known))

    def _slots(self, fields: Fields) -> set[str]:
        """The paths of a document's keys, whether they hold a value, an object or a list."""
        levels = {path.removesuffix("[]") for path in fields} - {ROOT}
        return levels | {child_path(*key) for key in _keys(fields)}

    def _unrecognised(self) -> Hold:
        known = self._feed.known_shape.fields
        expected, shared = _keys(known), self._shared_with(known)
        message = (
            f"The file does not look like a delivery of {self._feed.sourcefile.key}. "
            f"It has {shared or 'none'} of the feed's {counted(len(expected), 'field')} "
            f"({_listed(expected)}). It may be an error page, another feed's file, or have lost its header."
        )
        # Where a header is lost, the names are values, and one of them may be a hidden field's.
        if self.lacks_hidden_field:
            return Hold(Cause.UNRECOGNISED, message, expected=_names(expected))
        if self._parsed.decisions.get("header") == "none":
            return Hold(Cause.UNRECOGNISED, message, expected=_names(expected), found=self._found)
        fix = Fix("The feed has changed: accept these fields", accepts_shape=True)
        return Hold(Cause.UNRECOGNISED, message, (fix,), expected=_names(expected), found=self._found)

    def _missing_fields(self) -> Hold:
        required = self._required_and_missing
        erased = [key for key in self._erased if key not in required]
        marks = self._delete_marks_missing
        sentences = [
            marks and f"The file lacks {_listed(marks)}, which the target's delete_when names.",
            required and f"The file lacks {_listed(required)}, which the contract requires.",
            erased and f"The file lacks {_listed(erased)}, which the table has and a merge would erase.",
            "Accept the change, or set the target's on_missing_field to publish.",
            required and self.new and "If it was renamed, add the new name to the field's aliases.",
        ]
        fixes = (
            Fix("Accept the change: files may lack " + _listed(self.missing), accepts_shape=True),
            Fix("Never hold this feed for a missing field", target={"on_missing_field": "publish"}),
        )
        message = " ".join(one for one in sentences if isinstance(one, str))
        return Hold(Cause.MISSING_FIELD, message, fixes, expected=self._expected, found=self._found)

    def _both_names(self) -> Hold:
        fields = list(dict.fromkeys(self._named_twice.values()))
        message = (
            f"The file has {_listed(fields)} under more than one name, among them "
            f"{_listed(list(self._named_twice))}, and one column cannot take both. Ask the source to send "
            "one. If they are different fields, take the name out of the aliases in the contract."
        )
        return Hold(Cause.BOTH_NAMES, message, can_be_overruled=False)

    def _missing_tables(self) -> Hold:
        message = (
            f"The archive has no member for {', '.join(self._emptied)}, and would replace those rows "
            "with none. Accept the change, or set the target's on_missing_field to publish."
        )
        fix = Fix("Accept the change: the source no longer sends it", accepts_shape=True)
        return Hold(Cause.MISSING_FIELD, message, (fix,), expected=self._expected, found=self._found)

    def _new_fields(self) -> Hold:
        message = (
            f"The file has {counted(len(self.new), 'new field')}, and the target's on_new_field is hold. "
            "Accept the change, or set that to publish."
        )
        fixes = (
            Fix("Accept the new fields", accepts_shape=True),
            Fix("Never hold this feed for a new field", target={"on_new_field": "publish"}),
        )
        return Hold(Cause.NEW_FIELD, message, fixes, expected=self._expected, found=self._found)

    @property
    def _expected(self) -> tuple[str, ...]:
        return _names(dict.fromkeys([*_keys(self._feed.known_shape.fields), *self.missing]))

    @property
    def _found(self) -> tuple[str, ...]:
        return _names(_keys(self.fields))


def _outline(level: Level) -> LevelProfile:
    """A minimal profile of a level, which only says whether each field has any value."""
    filled = {
        one.name: any(chunk.null_count < len(chunk) for chunk in level.column(one.column)())
        for one in level.fields
    }
    fields = tuple(FieldProfile(name, DataType.UNKNOWN, int(count), 0, 0) for name, count in filled.items())
    return LevelProfile(level.path, level.records, fields)


def _keys(fields: Fields) -> list[FieldKey]:
    return [(level, name) for level, names in fields.items() for name in names]


def _by_level(keys: Iterable[FieldKey]) -> dict[str, tuple[str, ...]]:
    fields: dict[str, list[str]] = {}
    for level, name in keys:
        fields.setdefault(level, []).append(name)
    return {level: tuple(names) for level, names in fields.items()}


def field_name(key: FieldKey) -> str:
    """A field's name for a message: `amount`, or `$.lines[].sku` in a nested level."""
    return key[1] if key[0] == ROOT else child_path(*key)


def _names(keys: Iterable[FieldKey]) -> tuple[str, ...]:
    return tuple(map(field_name, keys))


def _listed(keys: list[FieldKey]) -> str:
    more = len(keys) - _MOST_NAMED
    return ", ".join(_names(keys[:_MOST_NAMED])) + (f" and {more:,} more" if more > 0 else "")
