"""Deciding which of a target's deliveries count, for publishing, withdrawing, rebuilding and verifying."""

import hashlib
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum

from dls_core.errors import PermanentError
from dls_core.lake.archive import fetch_archived
from dls_core.lake.catalog.sourcefiles import OnResend
from dls_core.lake.lake import Lake
from dls_core.lake.tables.rows import Claim, ClaimState
from dls_core.publishing.declarations import DeclaredTarget
from dls_core.publishing.methods.base import publish_method

_BLOCK_BYTES = 2**20


class Effect(StrEnum):
    """What a delivery does to its target."""

    COUNTS = "counts"
    DUPLICATE = "duplicate"
    SUPERSEDED = "superseded"
    EMPTY = "empty"
    WITHDRAWN = "withdrawn"


@dataclass(frozen=True)
class Verdict:
    effect: Effect
    # The delivery that it repeats, or loses to.
    other: Claim | None = None

    @property
    def counts(self) -> bool:
        return self.effect is Effect.COUNTS


class Precedence:
    def __init__(self, lake: Lake, declared: DeclaredTarget) -> None:
        # Claims whose first bytes had to be compared, with the result. Storing them avoids a second read.
        self.compared: dict[str, Claim] = {}
        self._lake = lake
        self._declared = declared
        self._method = publish_method(declared.settings.method)
        self._takes_snapshots = declared.settings.method.takes_snapshots

    def of(self, claims: Iterable[Claim]) -> dict[str, Verdict]:
        """Returns each claim's verdict by file key, in any publish order. Pass all of a path's versions."""
        by_path = defaultdict(list)
        for claim in claims:
            by_path[claim.sourcefile, claim.landing_path].append(claim)
        verdicts = {key: one for versions in by_path.values() for key, one in self._among_versions(versions)}
        slots: dict[Hashable, list[Claim]] = defaultdict(list)
        for claim in (
            one for versions in by_path.values() for one in versions if verdicts[one.file_key].counts
        ):
            if self._takes_snapshots and not claim.records and not self._allows_empty(claim):
                verdicts[claim.file_key] = Verdict(Effect.EMPTY)
            elif (slot := self.slot(claim)) is not None:
                slots[slot].append(claim)
        for rivals in slots.values():
            newest: dict[str, Claim] = {}
            for claim in sorted(rivals, key=self._declared.order, reverse=True):
                winner = newest.setdefault(claim.sourcefile, claim)
                if claim.sourcefile in self._declared.removed:
                    winner = next(iter(newest.values()))  # a removed source file yields to its successor
                if winner is not claim:
                    verdicts[claim.file_key] = Verdict(Effect.SUPERSEDED, winner)
        return verdicts

    def counting(self, claims: Iterable[Claim]) -> list[Claim]:
        """Returns the claims that count, oldest first."""
        claims = list(claims)
        verdicts = self.of(claims)
        return sorted((one for one in claims if verdicts[one.file_key].counts), key=self._declared.order)

    def slot(self, claim: Claim) -> Hashable | None:
        target = self._declared.sourcefiles[claim.sourcefile].target
        return self._method.slot(
            target, claim.landing_path, self._declared.business_date(claim.sourcefile, claim)
        )

    def _among_versions(self, versions: list[Claim]) -> Iterator[tuple[str, Verdict]]:
        """Yields (file key, verdict) for one path's versions. A file's later verdict replaces its earlier."""
        versions.sort(
            key=lambda claim: (claim.detected_at, claim.modified_at, claim.size_bytes, claim.file_key)
        )
        on_resend = self._declared.sourcefiles[versions[0].sourcefile].target.on_resend
        # `last` is the latest version with new data, and `held` the one that brought the path's latest bytes.
        # They differ after a withdrawal, which touching the file must not undo.
        last = held = None
        for claim in versions:
            repeated = next((one for one in (last, held) if one and one.sha256 == claim.sha256), None)
            held = held if held and held.sha256 == claim.sha256 else claim
            if claim.state == ClaimState.WITHDRAWN:
                yield claim.file_key, Verdict(Effect.WITHDRAWN)
            elif repeated:
                yield claim.file_key, Verdict(Effect.DUPLICATE, repeated)
            else:
                if last and on_resend is not OnResend.APPEND and self._begins_with(claim, last):
                    yield last.file_key, Verdict(Effect.SUPERSEDED, claim)
                last = claim
                yield claim.file_key, Verdict(Effect.COUNTS)

    def _allows_empty(self, claim: Claim) -> bool:
        return self._declared.sourcefiles[claim.sourcefile].target.allow_empty

    def _begins_with(self, claim: Claim, earlier: Claim) -> bool:
        claim = self.compared.get(claim.file_key, claim)
        if earlier.size_bytes >= claim.size_bytes or earlier.sha256 in claim.differs_from:
            return False
        if earlier.sha256 in claim.begins_with:
            return True
        try:
            begins = self._checksum_of_start(claim, earlier.size_bytes) == earlier.sha256
        except PermanentError:  # a replay that needs its rows reports the damage
            return False
        known = "begins_with" if begins else "differs_from"
        self.compared[claim.file_key] = replace(claim, **{known: [*getattr(claim, known), earlier.sha256]})  # type: ignore[arg-type]
        return begins

    def _checksum_of_start(self, claim: Claim, size: int) -> str:
        start = hashlib.sha256()
        with (
            self._lake.store.scratch() as scratch,
            fetch_archived(self._lake.store, claim, scratch).open("rb") as whole,
        ):
            while block := whole.read(min(size - whole.tell(), _BLOCK_BYTES)):
                start.update(block)
        return start.hexdigest()
