"""What is declared for a target: its source files, their contracts and the lake's time zone."""

import hashlib
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from dls_core.contracts.appending import appended, without_aliases
from dls_core.contracts.contract import Contract, FieldKey
from dls_core.contracts.matching import ignores_case
from dls_core.contracts.registry.catalog import registry_for
from dls_core.contracts.renames import without_aliased_columns
from dls_core.holds.feed import Feed, with_formats
from dls_core.holds.feed_history import read_history
from dls_core.lake.catalog.business_dates import business_date
from dls_core.lake.catalog.documents import Kind
from dls_core.lake.catalog.sourcefiles import SourceFile, Target, target_key
from dls_core.lake.lake import Lake, cached_per_lake
from dls_core.lake.tables.rows import Claim, Delivery
from dls_core.publishing.failures import PublishError
from dls_core.publishing.staging.contract_types import ContractTypes
from dls_core.publishing.targets.kinds import open_target

if TYPE_CHECKING:
    from dls_core.publishing.methods.sequences import SequenceOrder

# A delivery's sort key. Later deliveries sort higher.
Order = tuple[date, datetime, datetime, datetime, str, str]


@dataclass(frozen=True)
class DeclaredTarget:
    """A table and its child tables, with all the settings that decide what they hold."""

    # With `table` filled in. Source files that share a table agree on the method and its options.
    settings: Target
    # By key. A removed source file is kept as it was last declared, since its rows stay.
    sourcefiles: Mapping[str, SourceFile]
    removed: frozenset[str]
    contracts: Mapping[str, Contract]
    tz: ZoneInfo

    @property
    def table(self) -> str:
        return self.settings.table or ""

    @property
    def key(self) -> str:
        return target_key(self.table, self.settings.connection)

    @cached_property
    def types(self) -> dict[str, ContractTypes | None]:
        """The contract types of each source file, or None while the table has no contract at all."""
        widened = {key: self._widened(key) for key in self.sourcefiles}
        return {
            key: ContractTypes(self.sourcefiles[key], one, self.sourcefiles[key].tz(self.tz)) if one else None
            for key, one in widened.items()
        }

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the settings and contract types that decide what tables the deliveries make."""
        described = {"file_type", "options", "target", "date_in_name"}
        facts: list[object] = [self.tz.key, sorted(self.removed)]
        for key, one in sorted(self.sourcefiles.items()):
            fields = self.contracts[key].keyed_fields() if key in self.contracts else ()
            facts += [
                key,
                one.model_dump_json(include=described, exclude={"target": {"keep_history_days"}}),
                [(k, f.data_type, f.format) for k, f in fields],
                *([aliases] if (aliases := self.aliases(key)) else []),
                *([one.timezone] if one.timezone else []),
            ]
        return hashlib.sha256(repr(facts).encode()).hexdigest()

    def aliases(self, sourcefile: str) -> dict[FieldKey, str]:
        return self.contracts[sourcefile].aliases() if sourcefile in self.contracts else {}

    @cached_property
    def sequence_order(self) -> "SequenceOrder":
        """How text sequences compare, by the time zone and date format that all its source files share."""
        from dls_core.publishing.methods.sequences import SequenceOrder  # only a merge needs polars

        zones = {one.tz(self.tz) for one in self.sourcefiles.values()}
        formats = {one.options.date_format for one in self.sourcefiles.values()}
        return SequenceOrder(
            zones.pop() if len(zones) == 1 else None, formats.pop() if len(formats) == 1 else None
        )

    def business_date(self, sourcefile: str, delivery: Claim | Delivery) -> date:
        modified_at = min(delivery.modified_at, delivery.detected_at)
        return business_date(
            delivery.landing_path, modified_at, self.sourcefiles[sourcefile].date_in_name, self.tz
        )

    def order(self, claim: Claim) -> Order:
        """Returns a claim's sort key: its business date, then its modification time capped at detection."""
        times = (min(claim.modified_at, claim.detected_at), claim.detected_at, claim.modified_at)
        return self.business_date(claim.sourcefile, claim), *times, claim.landing_path, claim.file_key

    def feed(self, lake: Lake, key: str) -> Feed:
        types = self.types[key]
        return Feed(
            self.sourcefiles[key],
            self.contracts.get(key),
            read_history(lake, key),
            types.contract if types else None,
        )

    def with_columns(self, lake: Lake, feed: Feed, scratch: Path) -> Feed:
        """Adds the target's columns to a feed whose checks need them. Can raise `Unavailable`."""
        if self.settings.keys or not (feed.contract_fields or feed.history.shapes):
            # The publish itself reports such an error.
            with suppress(PublishError):
                shapes = open_target(lake, self.settings, scratch).shapes().values()
                return replace(
                    feed, columns=[c.field for one in shapes if not one.holds_deletions for c in one.columns]
                )
        return feed

    def _widened(self, key: str) -> Contract | None:
        """Returns a source file's contract, widened by those of the others that share its table.

        Each source file keeps its own date and number formats. Aliases are resolved before a file is typed.
        """
        own = without_aliases(self.contracts[key]) if key in self.contracts else None
        in_force = [one for one in self.sourcefiles if one not in self.removed] or [*self.sourcefiles]
        widened = own if key in in_force else None
        for other in (self.contracts[one] for one in in_force if one != key and one in self.contracts):
            bare = with_formats(without_aliases(other), dict.fromkeys(dict(other.keyed_fields())))
            widened = appended(widened, bare, ignore_case=ignores_case(self.sourcefiles[key].file_type))
        if key not in in_force and own and widened:
            return with_formats(widened, {place: one.format for place, one in own.keyed_fields()})
        return widened


@dataclass(frozen=True)
class Declarations:
    """A lake's source files, contracts and time zone, as they are or as an edit would leave them."""

    lake: Lake
    sourcefiles: Mapping[str, SourceFile]
    removed: Mapping[str, SourceFile]
    tz: ZoneInfo
    # Contracts that override the registered ones, by source file. None removes one.
    contracts: Mapping[str, Contract | None] = field(default_factory=dict)

    @classmethod
    def of(cls, lake: Lake) -> "Declarations":
        return _declarations(lake, lake.catalog.table.version())

    def with_sourcefiles(self, edited: Iterable[SourceFile]) -> "Declarations":
        changed = {one.key: one for one in edited if self.sourcefiles.get(one.key) != one}
        if not changed:
            return self
        current = {**self.sourcefiles, **changed}
        return replace(
            self, sourcefiles=current, removed={k: one for k, one in self.removed.items() if k not in current}
        )

    def without_sourcefiles(self, keys: Collection[str]) -> "Declarations":
        kept = {key: one for key, one in self.sourcefiles.items() if key not in keys}
        gone = {key: one for key, one in self.sourcefiles.items() if key in keys}
        return replace(self, sourcefiles=kept, removed={**self.removed, **gone})

    def last_declared(self, key: str) -> SourceFile | None:
        return self.sourcefiles.get(key) or self.removed.get(key)

    def targets(self) -> dict[str, Target]:
        """Returns the settings of every source file's target, removed ones included, by target key."""
        return {
            one.target_key: one.named_target for one in (*self.removed.values(), *self.sourcefiles.values())
        }

    def target(self, settings: Target) -> DeclaredTarget:
        """Returns the declarations for the table that `settings` names.

        The rest of `settings` is used only if no source file publishes to that table.
        """
        key = target_key(settings.table or "", settings.connection)
        sharing = dict(self._by_target.get(key, {}))
        sources = [(one.system, one.name) for k, one in sharing.items() if k not in self.contracts]
        registered = {"/".join(source): one for source, one in registry_for(self.lake).many(sources).items()}
        contracts = registered | {k: one for k, one in self.contracts.items() if one and k in sharing}
        settings = next((one.named_target for one in sharing.values()), settings)
        if any(one.aliases() for one in contracts.values()):
            settings = without_aliased_columns(settings, contracts.values())
        return DeclaredTarget(
            settings,
            sharing,
            frozenset(sharing.keys() & self.removed.keys()),
            contracts,
            self.tz,
        )

    @cached_property
    def _by_target(self) -> dict[str, dict[str, SourceFile]]:
        sharing: dict[str, dict[str, SourceFile]] = {}
        for key, one in (*self.sourcefiles.items(), *self.removed.items()):
            sharing.setdefault(one.target_key, {})[key] = one
        return sharing


@cached_per_lake(1)
def _declarations(lake: Lake, _catalog_version: int) -> Declarations:
    current = {one.key: one for one in lake.sourcefiles()}
    removed = lake.catalog.removed_documents(Kind.SOURCEFILE, SourceFile)
    return Declarations(lake, current, removed, lake.settings().tz)


def declared_feed(lake: Lake, sourcefile: SourceFile) -> tuple[DeclaredTarget, Feed]:
    declared = Declarations.of(lake).with_sourcefiles([sourcefile]).target(sourcefile.named_target)
    return declared, declared.feed(lake, sourcefile.key)
