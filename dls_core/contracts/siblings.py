"""Groups deviations of fields whose names differ only in an index, such as `score_1` and `score_2`."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from dls_core.contracts.deviations import Deviation

FEWEST_SIBLINGS = 3
_INDEX = re.compile(r"(\d+)")
Item = TypeVar("Item")


def fold_siblings(deviations: Iterable[Deviation]) -> list[tuple[Deviation, int]]:
    """Merges sibling deviations, and returns each with the number of fields that it stands for."""
    families = sibling_families(deviations, lambda one: (one, None))
    return [(deviation, len(family)) for deviation, family in families]


def sibling_families(
    items: Iterable[Item], key: Callable[[Item], tuple[Deviation, Hashable]]
) -> list[tuple[Deviation, list[Item]]]:
    """Groups items under a deviation that has * for the index.

    `key` gives an item's deviation, and whatever else siblings must have in common.
    """
    families: dict[Hashable, list[Item]] = defaultdict(list)
    for item in items:
        one, shared = key(item)
        around = tuple(tuple(_INDEX.split(text)[::2]) for text in (one.level, one.field))
        families[one.kind, around, one.contract_type, one.found_type, shared].append(item)
    return [
        (_as_one([key(item)[0] for item in group]), group)
        for family in families.values()
        for group in ([family] if len(family) >= FEWEST_SIBLINGS else [[item] for item in family])
    ]


def _as_one(family: Sequence[Deviation]) -> Deviation:
    level, field = _starred([one.level for one in family]), _starred([one.field for one in family])
    return replace(family[0], level=level, field=field)


def _starred(names: Sequence[str]) -> str:
    columns = zip(*map(_INDEX.split, names), strict=True)
    return "".join(parts[0] if len(set(parts)) == 1 else "*" for parts in columns)
