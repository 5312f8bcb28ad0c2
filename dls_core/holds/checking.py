"""The one check that a parsed delivery passes before any table changes."""

import json
import re
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from dls_core.contracts.contract import FieldKey, hints_of
from dls_core.contracts.renames import under_contract_names
from dls_core.formats.control_totals import check_totals
from dls_core.formats.findings import Doubt, DoubtKind
from dls_core.formats.levels.level import ParsedFile
from dls_core.holds.delete_rows import with_empty_fields
from dls_core.holds.feed import Feed
from dls_core.holds.feed_history import FeedHistory
from dls_core.holds.format_check import FormatCheck
from dls_core.holds.hold import Cause, Fix, Hold
from dls_core.holds.readings import Past, formats_json
from dls_core.holds.shape_check import ShapeCheck
from dls_core.lake.catalog.business_dates import named_date
from dls_core.lake.catalog.totals_pattern import stated_totals
from dls_core.lake.tables.rows import Delivery, FileReading
from dls_core.profiling.profile import Profile
from dls_core.profiling.profiler import profile_file
from dls_core.profiling.scans import ColumnScans

_FURTHEST_AHEAD = timedelta(days=31)
_AMBIGUOUS = (Cause.NUMBERS, Cause.DATES)
# What a reader decided about a file that is not the feed's can be names from that file.
_NAMELESS_DECISIONS = ("compression", "encoding", "delimiter", "layout")


@dataclass(frozen=True)
class Checked:
    feed: Feed
    delivery: Delivery
    parsed: ParsedFile
    shape: ShapeCheck
    formats: FormatCheck
    scans: ColumnScans
    holds: tuple[Hold, ...]
    overruled: tuple[str, ...]
    # Whether it was published before with the same reading, and so adds nothing to the feed's history.
    is_repeat: bool

    @property
    def records(self) -> int:
        return 0 if self.shape.is_empty_document else self.parsed.records

    @property
    def has_trusted_names(self) -> bool:
        """Whether its field names may be stored and shown."""
        doubted = any(doubt.kind is DoubtKind.NAMES for doubt in self.parsed.doubts)
        return not (self.holds or self.overruled) or (self.shape.is_recognised and not doubted)

    @property
    def stand_ins(self) -> list[FieldKey]:
        """The new fields that may be a hidden field under another name, or a repeat of one."""
        if self.shape.new and self.shape.lacks_hidden_field:
            return self.shape.new
        hidden = {self.feed.path_of(*key) for key, one in hints_of(self.feed.contract).items() if one.hidden}
        new = self.shape.new if hidden else []
        return [
            (level, name)
            for level, name in new
            if hidden & {self.feed.path_of(level, one) for one in (name, re.sub(r"_\d+$", "", name))}
        ]

    def profile(self) -> Profile:
        hints = dict(hints_of(self.feed.contract))
        hidden = {self.feed.path_of(*key) for key in (*self.feed.hidden_fields, *self.stand_ins)}
        for key in {*self.formats.decisions, *self.stand_ins}:
            hints[key] = replace(self.formats.hint(key), hidden=self.feed.path_of(*key) in hidden)
        profile = profile_file(
            self.parsed, self.feed.sourcefile.options, hints, self.delivery.day, self.scans
        )
        return with_empty_fields(profile, self.shape.spared) if self.shape.spared else profile

    def reading(self, read_at: datetime, request: str) -> FileReading:
        is_open = self.has_trusted_names
        decisions = {
            k: one for k, one in self.parsed.decisions.items() if is_open or k in _NAMELESS_DECISIONS
        }
        return FileReading(
            file_key=self.delivery.file_key,
            day=self.delivery.day,
            read_at=read_at,
            request=request,
            records=self.records,
            options=self.feed.sourcefile.options.model_dump_json(exclude_defaults=True),
            decisions=json.dumps(decisions),
            left_out=json.dumps([vars(one) for one in self.parsed.left_out if is_open or one.rows]),
            formats=formats_json(self.formats.used),
            fields=json.dumps(self.shape.fields) if is_open else None,
            held=[hold.cause for hold in self.holds],
            overruled=list(self.overruled),
        )

    def add_to(self, history: FeedHistory) -> None:
        """Adds a published file's fields, encoding and formats to its feed's history."""
        file_key = self.delivery.file_key
        if self.is_repeat:
            return
        if any(self.shape.fields.values()) and not (self.shape.is_empty_document or self.shape.only_deletes):
            history.add_shape(self.shape.as_shape(file_key))
        if (encoding := self.parsed.decisions.get("encoding", "ascii")) != "ascii":
            history.add_encoding(encoding, file_key)
        for key, declared in self.formats.answered.items():
            history.formats[self.feed.path_of(*key)] = {declared: file_key}
        self.add_formats_to(history)

    def add_formats_to(self, history: FeedHistory) -> None:
        file_key = self.delivery.file_key
        for key, decision in self.formats.decisions.items():
            for shown in decision.shown:
                history.formats.setdefault(self.feed.path_of(*key), {}).setdefault(shown, file_key)


def check_delivery(
    feed: Feed,
    delivery: Delivery,
    parsed: ParsedFile,
    past: Past,
    *,
    overrule: bool = False,
    scans: ColumnScans | None = None,
) -> Checked:
    """Checks a parsed delivery for holds. `overrule` waives the causes for which it was last held."""
    parsed = under_contract_names(parsed, feed.contract)
    shape = ShapeCheck(feed, parsed)
    scans = scans or ColumnScans()
    formats = FormatCheck(feed, parsed, delivery, past, scans)
    doubts = [doubt for doubt in parsed.doubts if _is_open(doubt, feed, parsed)]
    if shape.is_recognised:
        holds = [*(_hold_for(doubt, feed) for doubt in doubts), *shape.holds(), *formats.holds()]
    else:
        garbled = (doubt for doubt in doubts if doubt.kind is DoubtKind.ENCODING)
        holds = [*shape.holds(), *(_hold_for(doubt, feed) for doubt in garbled), *formats.holds()]
    holds += _dated_ahead(feed, delivery)
    parsed, mismatches = _against_marker(feed, parsed, past, is_empty=shape.is_empty_document)
    holds += mismatches
    cleared = past.cleared(feed.sourcefile.options)
    is_repeat = bool(past.published_at and (cleared or not past.readings))
    if cleared or is_repeat:
        holds = [hold for hold in holds if hold.cause in _AMBIGUOUS]
    elif past.published_at:
        # The feed's shape has moved on since; and without a contract, this file helped to make it.
        stale = (
            Cause.MISSING_FIELD,
            Cause.NEW_FIELD,
            Cause.BOTH_NAMES,
            Cause.FUTURE_DATE,
            *(() if feed.contract else (Cause.UNRECOGNISED,)),
        )
        holds = [hold for hold in holds if hold.cause not in stale]
    asked_about = past.before_request if overrule else None
    waived = [*asked_about.held, *asked_about.overruled] if asked_about else []
    if past.published_at:
        waived += [cause for one in past.readings for cause in one.overruled]
    overruled = [
        *(cleared.overruled if cleared else ()),
        *(one.cause for one in holds if one.cause in waived),
    ]
    if shape.is_empty_document and not shape.has_values:
        parsed = _without_rows(parsed)
    holds = [hold for hold in holds if hold.cause not in waived or not hold.can_be_overruled]
    return Checked(
        feed,
        delivery,
        parsed,
        shape,
        formats,
        scans,
        tuple(holds),
        tuple(dict.fromkeys(overruled)),
        is_repeat,
    )


def _dated_ahead(feed: Feed, delivery: Delivery) -> list[Hold]:
    """A hold for a file dated over a month ahead, which would stay the newest until that day."""
    named = named_date(delivery.landing_path, feed.sourcefile.date_in_name)
    if named is None or named <= delivery.day + _FURTHEST_AHEAD:
        return []
    message = (
        f"Its name is dated {named}, more than a month ahead. Have the source correct the name. If that is "
        "no date, or is read wrongly, set the source file's date_in_name to none or to its format."
    )
    return [Hold(Cause.FUTURE_DATE, message)]


def _against_marker(
    feed: Feed, parsed: ParsedFile, past: Past, *, is_empty: bool
) -> tuple[ParsedFile, list[Hold]]:
    """Checks the marker's totals. Returns the file with the outcome among its decisions, and any holds."""
    marker, source = past.marker, feed.sourcefile
    # A published file keeps the pattern that its marker was written for.
    pattern = marker.totals if marker and past.published_at else source.marker_totals
    if not (marker and pattern and marker.text is not None):
        return parsed, []
    subject, again = f"The marker {marker.name}", "A corrected marker or file goes through by itself."
    stated = stated_totals(pattern, "\n".join(marker.text.splitlines()))
    if stated is None:
        message = f"{subject} lacks the totals that the option marker_totals looks for. {again}"
        return parsed, [Hold(Cause.MARKER_TOTALS, message)]
    rows = _without_rows(parsed) if is_empty else parsed
    totals = check_totals(
        stated,
        rows,
        subject=subject,
        option="marker_totals",
        decimal=source.options.decimal,
        aliases=feed.alias_names,
    )
    holds = [
        Hold(
            Cause.MARKER_TOTALS, f"{one.message} {again}", example=None if feed.hidden_fields else one.example
        )
        for one in totals.doubts[:1]
    ]
    return replace(parsed, decisions={**parsed.decisions, "marker_totals": totals.summary}), holds


def _hold_for(doubt: Doubt, feed: Feed) -> Hold:
    # A whole line has every field's value.
    is_shown = not feed.hidden_fields
    example = doubt.example if is_shown else None
    fixes = [Fix(one.label, one.example if is_shown else None, one.options) for one in doubt.choices]
    if doubt.kind is not DoubtKind.ENCODING:
        return Hold(Cause.LAYOUT, doubt.message, tuple(fixes), example)
    fixes = [replace(fix, options={}, encoding=str(fix.options["encoding"])) for fix in fixes]
    return Hold(Cause.ENCODING, doubt.message, tuple(fixes), example, can_be_overruled=bool(fixes))


def _is_open(doubt: Doubt, feed: Feed, parsed: ParsedFile) -> bool:
    is_chosen = parsed.decisions.get("encoding") == feed.history.chosen_encoding
    return not (doubt.kind is DoubtKind.ENCODING and doubt.choices and is_chosen)


def _without_rows(parsed: ParsedFile) -> ParsedFile:
    """Empties every level of its rows and fields, since nulls that stand for empty lists are no columns."""
    levels = (
        replace(one, fields=(), nested_json=(), records=0, data=one.schema.empty_table())
        for one in parsed.levels
    )
    return replace(parsed, levels=tuple(levels))
