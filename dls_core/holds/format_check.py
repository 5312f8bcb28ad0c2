"""Decides how a delivery's ambiguous numbers and dates are read, or holds it."""

from collections.abc import Iterator
from dataclasses import replace

from dls_core.contracts.contract import FieldKey
from dls_core.contracts.field_formats import DATES, DECIMAL_MARKS, NUMBERS
from dls_core.contracts.matching import Names
from dls_core.formats.levels.level import ParsedFile
from dls_core.holds.feed import Feed
from dls_core.holds.hold import Cause, Fix, Hold
from dls_core.holds.readings import Past, UsedFormat, formats_of
from dls_core.holds.shape_check import field_name
from dls_core.lake.tables.rows import Delivery
from dls_core.profiling.inference.evidence import FormatDecision, decide_formats
from dls_core.profiling.profile import FieldHint
from dls_core.profiling.scans import ColumnScans
from dls_core.wording import counted

_FORMAT_WORDS = {
    ".": "The decimal mark is a point",
    ",": "The decimal mark is a comma",
    "d": "The day comes first",
    "m": "The month comes first",
    "y": "The year comes first",
}


class FormatCheck:
    """The number and date formats decided for one delivery, keyed by the file's own field names."""

    def __init__(
        self, feed: Feed, parsed: ParsedFile, delivery: Delivery, past: Past, scans: ColumnScans
    ) -> None:
        self._feed = feed
        self._parsed = parsed
        self._names = Names.of(feed.types) if feed.types else Names({})
        self._typed = dict(feed.types.keyed_fields()) if feed.types else {}
        keys = [(level.path, one.name) for level in parsed.levels for one in level.fields]
        # A format that was declared after the file was read answers its hold, or corrects its reading.
        self.answered = {
            key: declared
            for reading in past.readings
            for key, used in formats_of(reading).items()
            if (declared := self._declared(key)) and declared != used.declared
        }
        everywhere = frozenset(one for formats in feed.history.formats.values() for one in formats)
        known = {key: self._known(key) for key in keys}
        self.decisions = decide_formats(
            parsed, feed.sourcefile.options, known, everywhere, delivery.day, scans
        )
        settled = {
            (one.field or one.option, one.after)
            for one in feed.history.settlements
            if one.file_key == delivery.file_key
        }
        kept = formats_of(past.cleared(feed.sourcefile.options))
        for key, decision in self.decisions.items():
            declared = self._declared(key)
            if key in kept and kept[key].declared == declared and (decision.doubt or kept[key].format):
                self.decisions[key] = replace(decision, format=kept[key].format, doubt=None)
            # Other deliveries, most of them later, cannot overrule what a published file itself proves.
            elif (past.published_at and decision.shown and not declared) or any(
                (subject, declared) in settled
                for subject in (self._in_contract(key), "decimal", "date_format")
            ):
                self.decisions[key] = replace(decision, doubt=None)

    @property
    def used(self) -> dict[FieldKey, UsedFormat]:
        """The format used and the format declared, for each field typed as a number or a date."""
        return {
            key: UsedFormat(one.format, self._declared(key), one.doubt is not None)
            for key, one in self.decisions.items()
            if self._option_for(key)
        }

    def hint(self, key: FieldKey) -> FieldHint:
        """The profiler's hint for a field, so that the profile reads it as the table will."""
        known, decision = self._known(key), self.decisions.get(key)
        if decision and decision.format and not decision.doubt:
            return FieldHint(decision.format, data_type=known.data_type)
        return known

    def holds(self) -> Iterator[Hold]:
        for cause, option in ((Cause.NUMBERS, "decimal"), (Cause.DATES, "date_format")):
            doubted = {
                k: one for k, one in self.decisions.items() if one.doubt and self._option_for(k) == option
            }
            if doubted:
                yield self._hold(cause, option, doubted)

    def _hold(self, cause: Cause, option: str, doubted: dict[FieldKey, FormatDecision]) -> Hold:
        doubts = {self._in_contract(key): one.doubt for key, one in doubted.items() if one.doubt}
        hidden = self._feed.hidden_fields
        key, doubt = min(doubts.items(), key=lambda item: item[0] in hidden)
        is_shown = key not in hidden
        # Fields with the same ambiguity are fixed together; any others hold the file again.
        alike = [other for other, one in doubts.items() if one.readings.keys() == doubt.readings.keys()]
        others = f" So can values of {counted(len(doubts) - 1, 'other field')}." if len(doubts) > 1 else ""
        level = next((one for one in self._parsed.levels if one.path.casefold() == key[0].casefold()), None)
        row = level.row_name(doubt.row - 1) if level else f"row {doubt.row:,}"
        message = (
            f"The value of {field_name(key)} in {row} can be read in two ways: {doubt.reason}."
            f"{others} Choose the reading on the file's timeline, or set the option {option} or the field's "
            "format in the contract."
        )
        fixes = tuple(
            self._fix(option, alike, value_format, value if is_shown else None)
            for value_format, value in doubt.readings.items()
        )
        return Hold(cause, message, fixes, doubt.text if is_shown else None)

    def _fix(self, option: str, keys: list[FieldKey], value_format: str, example: str | None) -> Fix:
        label = _FORMAT_WORDS[
            value_format if value_format in DECIMAL_MARKS else value_format.lstrip("%-")[0].lower()
        ]
        own = dict(self._feed.contract.keyed_fields()) if self._feed.contract else {}
        # A field can have its type from the contract of another source file of its table.
        options = {} if all(key in own for key in keys) else {option: value_format}
        return Fix(label, example, options, formats={key: value_format for key in keys if key in own})

    def _known(self, key: FieldKey) -> FieldHint:
        typed = self._typed.get(self._in_contract(key))
        earlier = self._feed.history.formats.get(self._feed.path_of(*key), {})
        return FieldHint(
            format=typed.format if typed else None,
            data_type=typed.data_type if typed else None,
            earlier=frozenset([self.answered[key]] if key in self.answered else earlier),
        )

    def _in_contract(self, key: FieldKey) -> FieldKey:
        return self._names.key(*key, self._parsed.names_ignore_case)

    def _option_for(self, key: FieldKey) -> str | None:
        typed = self._typed.get(self._in_contract(key))
        data_type = typed.data_type if typed else None
        return "decimal" if data_type in NUMBERS else "date_format" if data_type in DATES else None

    def _declared(self, key: FieldKey) -> str | None:
        option = self._option_for(key)
        return option and (
            self._typed[self._in_contract(key)].format or getattr(self._feed.sourcefile.options, option)
        )
