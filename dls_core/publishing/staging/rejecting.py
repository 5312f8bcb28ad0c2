"""Finding every row of a file that does not fit, and deciding whether the others may be published."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dls_core.contracts.contract import FieldKey, hints_of
from dls_core.formats.findings import LONGEST_LISTED, MOST_LISTED, of_member
from dls_core.formats.levels.level import PARENT, Level
from dls_core.formats.levels.paths import ROOT
from dls_core.holds.checking import Checked
from dls_core.holds.feed import Feed
from dls_core.lake.catalog.read_options import FileType
from dls_core.profiling.columns import Chunks
from dls_core.profiling.conversion.convert import Converter
from dls_core.profiling.conversion.from_text import DoesNotFit
from dls_core.profiling.statistics.native_field import native_text
from dls_core.publishing.failures import ErrorType, PublishError
from dls_core.publishing.rejects import COLUMNS, RejectCounts, Rejects
from dls_core.publishing.staging.contract_types import ContractTypes
from dls_core.publishing.staging.flatten import FlatRows
from dls_core.publishing.staging.table_shape import FieldId

EMPTY_KEY = "is empty, but the field is a merge key"
EMPTY_SEQUENCE = "is empty, but the field is the target's sequence_by"

_ERROR_TYPES = {EMPTY_KEY: ErrorType.NULL_MERGE_KEY, EMPTY_SEQUENCE: ErrorType.BAD_SEQUENCE}


class TooManyRejects(PublishError):
    def __init__(self, error_type: ErrorType, message: str, rejects: Rejects) -> None:
        super().__init__(error_type, message)
        self.rejects = rejects


class _Unfit(NamedTuple):
    # The index of the row within its table's level.
    row: int
    field: FieldId
    value: str | None
    reason: str


class _Entry(NamedTuple):
    # The position of its top level, that of its member in an archive, and its row as the source counts it.
    order: tuple[int, int, int]
    level: str
    field: str | None
    value: str | None
    reason: str
    # The same for an error message, without the value.
    sentence: str


class Rejector:
    """The rejected rows of one file. A value that does not fit rejects its whole top-level record."""

    def __init__(self, checked: Checked, types: ContractTypes | None) -> None:
        self._checked, self._types = checked, types
        self._levels = {level.path: level for level in checked.parsed.levels}
        self._tops = [level for level in checked.parsed.levels if level.parent_path is None]
        self._ragged = checked.parsed.ragged
        # By level, a mask of its rejected rows. Empty while every value fits.
        self._masks: dict[str, NDArray[np.bool_]] = {}
        self._unfit: dict[str, list[_Unfit]] = {}
        self._values = 0

    @property
    def rejects_rows(self) -> bool:
        return bool(self._masks)

    def kept(self, rows: FlatRows) -> FlatRows:
        """Returns a batch without its rejected rows."""
        if not self._masks:
            return rows
        keep = pa.array(~self._mask_of(rows))
        return FlatRows(
            rows.level,
            rows.first_row,
            rows.row_ids.filter(keep),
            None if rows.parent_ids is None else rows.parent_ids.filter(keep),
            {field: values.filter(keep) for field, values in rows.values.items()},
            rows.delete_ids,
        )

    def kept_column(self, level: str, column: str) -> Chunks:
        """Returns a column without its rejected rows, which must not decide the type of the others."""
        if not self._masks:
            return self._levels[level].column(column)
        mask = self._masks[level]
        return lambda: (chunk.filter(~mask[span]) for span, chunk in _spans(self._levels[level], column))

    def scan(self, batches: Iterable[FlatRows], converters: Mapping[FieldId, Converter]) -> None:
        """Rejects the records that have a value which its converter refuses."""
        masks = {path: np.zeros(level.records, bool) for path, level in self._levels.items()}
        for batch in batches:
            rows = np.flatnonzero(~self._mask_of(batch)) if self._masks else np.arange(len(batch.row_ids))
            unfit = self._unfit.setdefault(batch.level, [])
            for field, values in self.kept(batch).values.items():
                try:
                    converters[field](values)
                except DoesNotFit as error:
                    numbers = rows[error.positions] + batch.first_row
                    masks[batch.level][numbers] = True
                    self._values += len(numbers)
                    last = unfit[-1].row if len(unfit) == MOST_LISTED else numbers[-1]
                    listed = min(int(numbers.searchsorted(last, "right")), MOST_LISTED)
                    texts = native_text(values.take(error.positions[:listed])).to_pylist()
                    found = zip(numbers[:listed].tolist(), texts, error.reasons[:listed], strict=True)
                    unfit += [
                        _Unfit(row, field, text and text[:LONGEST_LISTED], why) for row, text, why in found
                    ]
                    unfit[:] = sorted(unfit, key=lambda one: one.row)[:MOST_LISTED]
        self._spread_over_records(masks)
        self._masks = {path: mask | self._masks.get(path, False) for path, mask in masks.items()}

    def rejects(self) -> Rejects | None:
        if not (self._values or self._ragged.count):
            return None
        entries = self._entries()
        listed = [(one.level, one.order[2], one.field, one.value, one.reason) for one in entries]
        return Rejects(self._counts(), pa.table([*map(list, zip(*listed, strict=True))], schema=COLUMNS))

    def refusal(self, accepted: Callable[[], int]) -> TooManyRejects | None:
        """Returns the error that stops the whole file, if any. It may always lose `accepted()` rows."""
        if not (self._values or self._ragged.count):
            return None
        counts, target = self._counts(), self._checked.feed.sourcefile.target
        if any(self._is_emptied(level) for level in self._tops):
            rule = "Whatever max_rejected allows, a table needs at least one good row."
        elif self._ragged.ends_file:
            rule = "The file ends in the middle of a row and may be cut off, which max_rejected never allows."
        elif counts.rejected <= target.most_rejected(counts.rows) or counts.rejected <= accepted():
            return None
        elif target.max_rejected:
            rule = f"That is more than max_rejected ({target.max_rejected}) allows."
        else:
            again = " and load it again" if self._ragged.count else ""
            rule = f"To publish the other rows, set max_rejected{again}."
        rejects, verb = self.rejects(), "does" if counts.rejected == 1 else "do"
        assert rejects is not None
        message = f"{self._entries()[0].sentence} In all, {counts} {verb} not fit; see its timeline. {rule}"
        reason = rejects.listed["reason"][0].as_py()
        kinds = (kind for ending, kind in _ERROR_TYPES.items() if reason.endswith(ending))
        return TooManyRejects(next(kinds, ErrorType.VALUE_DOES_NOT_FIT), message, rejects)

    @cached_property
    def _is_hidden(self) -> Callable[[str, str | None], bool]:
        return hiding(self._checked.feed, self._types, self._checked.stand_ins)

    @cached_property
    def _member_order(self) -> dict[str | None, tuple[int, int]]:
        return {
            member: (top, position)
            for top, level in enumerate(self._tops)
            for position, member in enumerate(level.members)
        }

    def _mask_of(self, rows: FlatRows) -> NDArray[np.bool_]:
        return self._masks[rows.level][rows.first_row : rows.first_row + len(rows.row_ids)]

    def _spread_over_records(self, masks: Mapping[str, NDArray[np.bool_]]) -> None:
        """Marks the parents of marked rows up to the top, and then all that lies below those."""
        children = [(one, masks[one.parent_path]) for one in self._levels.values() if one.parent_path]
        for level, above in reversed(children):
            for span, parents in _spans(level, PARENT):
                above[parents.to_numpy()[masks[level.path][span]]] = True
        for level, above in children:
            for span, parents in _spans(level, PARENT):
                masks[level.path][span] = above[parents.to_numpy()]

    def _is_emptied(self, top: Level) -> bool:
        if not top.records:
            # Past the end of the list, it is not known which member a ragged row is from.
            is_cut = self._ragged.count > len(self._ragged.listed)
            return is_cut or any(one.member in (None, *top.members) for one in self._ragged.listed)
        return bool(self._masks and self._masks[top.path].all())

    def _counts(self) -> RejectCounts:
        ragged = self._ragged.count
        return RejectCounts(
            file_key=self._checked.delivery.file_key,
            rows=self._checked.parsed.records + ragged,
            rejected=sum(int(self._masks[one.path].sum()) for one in self._tops if self._masks) + ragged,
            ragged=ragged,
            entries=self._values + ragged,
        )

    def _entries(self) -> list[_Entry]:
        entries = [*self._ragged_entries()]
        for path, unfit in self._unfit.items():
            entries += self._value_entries(self._levels[path], unfit) if unfit else ()
        return sorted(entries, key=lambda entry: entry.order)[:MOST_LISTED]

    def _ragged_entries(self) -> Iterator[_Entry]:
        for row in self._ragged.listed:
            text = None if self._is_hidden(ROOT, None) else row.text
            top, member = self._member_order.get(row.member, (0, 0))
            reason = f"{of_member(row.member)}The row {row.reason}"
            yield _Entry((top, member, row.line), self._tops[top].path, None, text, reason, row.error)

    def _value_entries(self, level: Level, unfit: list[_Unfit]) -> Iterator[_Entry]:
        own, records = level, np.array([one.row for one in unfit])
        while level.parent_path:
            records, level = level.numbers_at(PARENT, records), self._levels[level.parent_path]
        top = [one.path for one in self._tops].index(level.path)
        for one, record, row in zip(unfit, records.tolist(), level.places(records).tolist(), strict=True):
            member = level.member_at(record)
            number = one.row + 1 - own.members.get(member or "", 0)
            if self._checked.parsed.file_type is FileType.EXCEL:
                place = f"row {row:,} of the sheet"
            elif level.first_line:
                place = f"row {number} (line {row:,})"
            else:
                place = f"row {number}" + f" (in record {row:,})" * (one.field.level != level.path)
            data_type = self._types.type_of(one.field) if self._types else None
            sentence = (
                f'{of_member(member)}Field "{one.field.name}" of {one.field.level} is {data_type} '
                f"in the contract, but the value in {place} {one.reason}. "
                "Widen the contract or have the source correct the file, then restart it."
            )
            if one.reason == EMPTY_KEY:
                sentence = (
                    f'{of_member(member)}The merge key "{one.field.name}" is empty in {place}. '
                    "Have the source send a corrected file, or change the target's keys."
                )
            elif one.reason == EMPTY_SEQUENCE:
                sentence = (
                    f'{of_member(member)}The sequence "{one.field.name}" is empty in {place}. '
                    "Have the source send a corrected file, or change the target's sequence_by."
                )
            value = None if self._is_hidden(*one.field) else one.value
            order = (top, self._member_order.get(member, (0, 0))[1], row)
            yield _Entry(order, *one.field, value, f"{of_member(member)}The value {one.reason}", sentence)


def required(convert: Converter, reason: str) -> Converter:
    """Returns a converter that also refuses empty values."""

    def converted(values: pa.ChunkedArray) -> pa.ChunkedArray:
        problems = []
        try:
            values = convert(values)
        except DoesNotFit as error:
            problems = [*error.problems]
        if values.null_count:
            problems.append((np.flatnonzero(values.is_null().to_numpy()), reason))
        if problems:
            raise DoesNotFit(problems)
        return values

    return converted


def hiding(
    feed: Feed, types: ContractTypes | None, stand_ins: Iterable[FieldKey] = ()
) -> Callable[[str, str | None], bool]:
    """Returns a test of whether a field's values are hidden. None for the field stands for a ragged row."""
    marked = (key for key, hint in hints_of(feed.contract).items() if hint.hidden)
    hidden = {feed.path_of(*key) for key in (*marked, *stand_ins)}
    typed = types.contract.keyed_fields() if types else ()
    hides_any = bool(hidden) or any(one.exclude_from_profiling for _, one in typed)

    @cache
    def is_hidden(level: str, name: str | None) -> bool:
        if name is None:  # any of its cells may be a hidden field's
            return hides_any
        found = types.find(FieldId(level, name)) if types else None
        return feed.path_of(level, name) in hidden or bool(found and found.exclude_from_profiling)

    return is_hidden


def _spans(level: Level, column: str) -> Iterator[tuple[slice, pa.ChunkedArray]]:
    start = 0
    for chunk in level.column(column)():
        yield slice(start, start + len(chunk)), chunk
        start += len(chunk)
