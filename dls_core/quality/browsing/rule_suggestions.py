"""Rules worth having on a published table, from its contract, its merge keys and its recent profiles."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

import pyarrow.compute as pc

from dls_core.auth.roles import Actor, Permission
from dls_core.contracts.contract import ContractField
from dls_core.contracts.registry.catalog import registry_for
from dls_core.lake.catalog.sourcefiles import SourceFile, target_key, top_table
from dls_core.lake.lake import Lake
from dls_core.lake.tables.rows import ProfileRow
from dls_core.profiling.browsing.profile_list import list_profiles, stored_rows
from dls_core.profiling.profile import DataType, FieldProfile, Profile
from dls_core.profiling.stored import from_rows
from dls_core.publishing.staging.contract_types import ContractTypes
from dls_core.publishing.staging.table_shape import Column, TableShape
from dls_core.publishing.targets.kinds import open_target
from dls_core.quality.rules.gallery import template_named
from dls_core.quality.rules.rule import Rule
from dls_core.quality.runs.run_index import is_one_of, run_index
from dls_core.trace.window import Window

_RECENT = timedelta(days=30)
_MOST_PROFILES = 30
# Fewer values than this say little about the next delivery.
_ENOUGH_VALUES = 20


@dataclass(frozen=True)
class Suggestion:
    rule: Rule
    reason: str


def suggest_rules(
    lake: Lake, actor: Actor, table: str, existing: list[Rule], connection: str | None = None
) -> list[Suggestion]:
    """Suggests rules for a table, except those it has already. A suggestion may quote sample values."""
    actor.require(Permission.SEE_VALUES)
    sourcefiles = [
        one for one in lake.sourcefiles() if one.target_key == target_key(top_table(table), connection)
    ]
    if not sourcefiles:
        return []
    with tempfile.TemporaryDirectory() as scratch:
        shapes = open_target(lake, sourcefiles[0].named_target, Path(scratch)).shapes().values()
    shape = next((shape for shape in shapes if shape.name == table), None)
    if shape is None or shape.holds_deletions:
        return []
    measured = {(rule.metric, rule.columns) for rule in existing}
    names = {rule.name for rule in existing}
    fresh: dict[str, Suggestion] = {}
    for suggestion in _suggestions(lake, sourcefiles, shape):
        rule = suggestion.rule
        if (rule.metric, rule.columns) not in measured and rule.name not in names:
            fresh.setdefault(rule.name, suggestion)
    return [*fresh.values()]


def _suggestions(lake: Lake, sourcefiles: list[SourceFile], shape: TableShape) -> Iterator[Suggestion]:
    registry, tz = registry_for(lake), lake.settings().tz
    contracts = [
        ContractTypes(one, contract, tz)
        for one in sourcefiles
        if (contract := registry.get(one.system, one.name))
    ]
    profiles = [profile for one in sourcefiles for profile in _recent_profiles(lake, one)]
    target = sourcefiles[0].target
    if not shape.parent_level:
        keys = [found.name for key in target.keys if (found := shape.column_called(key))]
        if keys and len(keys) == len(target.keys):
            yield _suggested("No duplicates", "The table is merged on this key.", columns=keys)
        if not target.allow_empty:
            yield _suggested("Not empty", "A delivery without rows is usually a failed export.")
        if len(profiles) >= 7:
            yield _suggested("No sudden drop in rows", "Deliveries come often enough to have an average.")
    hidden = {
        (path.casefold(), name.casefold())
        for types in contracts
        for (path, name), field in types.contract.keyed_fields()
        if field.exclude_from_profiling
    }
    seen: dict[tuple[str, str], list[FieldProfile]] = {}
    for profile in profiles:
        for level in profile.levels:
            for field in level.fields:
                seen.setdefault((level.path, field.name), []).append(field)
    for column in shape.columns:
        fields = seen.get(column.field, [])
        agreed = next(filter(None, (types.find(column.field) for types in contracts)), None)
        yield from _from_counts(column, agreed, fields)
        # Profiles from before a field was hidden still hold its values.
        if (column.field.level.casefold(), column.field.name.casefold()) not in hidden:
            yield from _from_values(column, [field for field in fields if field.count])


def _recent_profiles(lake: Lake, sourcefile: SourceFile) -> list[Profile]:
    now, source = lake.clock(), (sourcefile.system, sourcefile.name)
    listed = list_profiles(lake, *source, Window(now - _RECENT, now + timedelta(days=1)))[:_MOST_PROFILES]
    keys = is_one_of("file_key", [profile.file_key for profile in listed])
    # A rule learned from a blocked delivery would let the next one like it through.
    blocked = run_index(lake, pc.field("held_back") & keys)["file_key"].to_pylist()
    listed = [profile for profile in listed if profile.file_key not in blocked]
    rows = stored_rows(lake, *source, listed, lake.profiles.schema.names).to_pylist()
    return [stored.profile for stored in from_rows(ProfileRow(**row) for row in rows)]


def _from_counts(
    column: Column, agreed: ContractField | None, fields: list[FieldProfile]
) -> Iterator[Suggestion]:
    columns, values = [column.name], sum(field.count for field in fields)
    enough = values >= _ENOUGH_VALUES
    if not any(field.nulls for field in fields):
        if agreed and agreed.required:
            yield _suggested("No nulls", "The contract requires this field.", columns=columns)
        elif enough and not agreed:
            yield _suggested("No nulls", f"None of {values:,} recent values is null.", columns=columns)
    is_key = all(
        field.distinct == field.count and field.type in (DataType.INTEGER, DataType.VARCHAR)
        for field in fields
    )
    if is_key and any(field.count >= _ENOUGH_VALUES for field in fields):
        yield _suggested("No duplicates", "No recent delivery repeats a value.", columns=columns)


def _from_values(column: Column, fields: list[FieldProfile]) -> Iterator[Suggestion]:
    columns, values = [column.name], sum(field.count for field in fields)
    if values < _ENOUGH_VALUES:
        return
    is_text = str(column.type) == "string"
    listed = sorted({top.value for field in fields for top in field.top_values})
    is_complete = all(sum(top.count for top in field.top_values) == field.count for field in fields)
    # A typed field's profile counts words such as NULL as nulls, and a text column keeps them.
    is_verbatim = all(field.type is DataType.VARCHAR or not field.nulls for field in fields)
    if is_text and is_complete and is_verbatim and len(listed) <= min(12, values / 5):
        reason = f"{values:,} recent values are all one of these."
        yield _suggested("Only allowed values", reason, columns=columns, values=listed)
    is_number = not is_text and all(field.type in (DataType.INTEGER, DataType.DECIMAL) for field in fields)
    if is_number and all(field.min and not Decimal(field.min).is_signed() for field in fields):
        yield _suggested("Never negative", f"None of {values:,} recent values is negative.", columns=columns)


def _suggested(template: str, reason: str, **given: object) -> Suggestion:
    return Suggestion(template_named(template).rule(**given), reason)
