"""What a feed has shown so far, which a reader uses in place of a guess."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class KnownShape:
    """Empty for a feed's first delivery."""

    # Field names by level path: the contract's, or else those of the latest published deliveries.
    fields: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # The sheet that the latest workbook had as `$`.
    sheet: str | None = None
    # Of the latest delivery that was not plain ASCII.
    encoding: str | None = None


FIRST_DELIVERY = KnownShape()
