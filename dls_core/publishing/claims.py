"""Which deliveries a target has taken, and in what order they came."""

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from enum import StrEnum

from dls_core.lake.lake import Lake
from dls_core.lake.rows import Claim, Delivery
from dls_core.lake.sql import literal
from dls_core.publishing.shapes import FILE_KEY, TableShape
from dls_core.publishing.target import TargetTables


class Effect(StrEnum):
    """What a delivery does to its target."""

    ADDS = "adds"
    # The earlier rows of its path go, or under `overwrite` all of them.
    REPLACES = "replaces"
    MERGES = "merges"
    DUPLICATE = "duplicate"
    SUPERSEDED = "superseded"
    EMPTY = "empty"

    @property
    def writes(self) -> bool:
        return self in (Effect.ADDS, Effect.REPLACES, Effect.MERGES)


def order_of(delivery: Claim | Delivery) -> tuple[datetime, str, str]:
    return delivery.modified_at, delivery.landing_path, delivery.file_key


def read_claims(lake: Lake, target: str, predicate: str) -> dict[str, Claim]:
    """The newest claim of each file, by file key."""
    claims = lake.claims.rows(f"target = {literal(target)} and ({predicate})")
    return {claim.file_key: claim for claim in sorted(claims, key=lambda claim: claim.claimed_at)}


def files_present(target: TargetTables, shapes: Mapping[str, TableShape], among: Collection[str]) -> set[str]:
    """A claim is made before the commit, so only the table can say that it was carried out.

    The top tables are written last: a file that is in one of them is in its child tables too.
    """
    tops: Iterable[TableShape] = (shape for shape in shapes.values() if shape.parent_level is None and among)
    chunks = (chunk for shape in tops for chunk in target.read(shape, [FILE_KEY], among))
    return {key for chunk in chunks for key in chunk[FILE_KEY].unique().to_pylist()}
