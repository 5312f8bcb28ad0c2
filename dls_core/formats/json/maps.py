"""Tells JSON objects whose keys are data, such as ids or dates, from records that are wide or sparse."""

import re
from collections import Counter
from collections.abc import Collection, Iterator

from dls_core.formats.findings import Doubt, DoubtKind
from dls_core.formats.levels.builder import LevelBuilder
from dls_core.formats.levels.paths import build_path, parse_path

_MANY = 50
_VERY_MANY = 1000
# A number, date, time, UUID, hash or email address. Years are ordinary names for columns.
_VALUE = re.compile(r"(?!(19|20)\d\d$)-?\d[\d\s.,:/+TZ-]*|[0-9a-fA-F-]{16,}|[^@\s]+@[^@\s]+\.\w+")
_DIGIT = re.compile(r"\d")


def map_doubts(root: LevelBuilder) -> tuple[Doubt, ...]:
    """At most one doubt about objects whose keys are data. It names no path, since paths consist of keys."""
    request = root.tree.request
    known_steps = map(parse_path, request.known.fields)
    known_levels = {build_path(steps[: end + 1]) for steps in known_steps for end in range(len(steps))}
    for level in [root] if request.nested_as_json else _levels(root):
        keys = _new_keys(level, known_levels)
        if _is_map(level, keys):
            place = f"at depth {level.depth}" if level.depth else "at the top level"
            as_text = ", or set normalization to none to publish them as JSON text" if level.depth else ""
            message = (
                f"The objects {place} are maps whose keys are data, such as ids or dates: each of "
                f"{len(keys):,} keys would become a column or a table. "
                f"Ask the source for a list of records with the key as a field{as_text}."
            )
            return (Doubt(DoubtKind.NAMES, message, example=next(reversed(keys))),)
    return ()


def _levels(level: LevelBuilder) -> Iterator[LevelBuilder]:
    yield level
    for child in level.children.values():
        yield from _levels(child)


def _new_keys(level: LevelBuilder, known_levels: Collection[str]) -> dict[str, int]:
    """The keys that are new to the feed, each with the approximate number of objects that have it."""
    keys = {name: level.value_counts[name] for name in level.fields}
    known = set(level.tree.request.known.fields.get(level.path, ()))
    for step, child in level.children.items():
        if step.name is not None:
            keys[step.name] = min(child.records, level.records)
            if child.path in known_levels:
                known.add(step.name)
    return {key: count for key, count in keys.items() if key not in known}


def _is_map(level: LevelBuilder, keys: dict[str, int]) -> bool:
    if len(keys) < _MANY:
        return False
    values = sum(1 for key in keys if _VALUE.fullmatch(key))
    objects_per_key = sum(keys.values()) / len(keys)
    if objects_per_key > max(1, level.records / 2):  # wide records, which share their keys
        return values >= _VERY_MANY
    numbered = sum(1 for key in keys if _DIGIT.search(key))
    if values >= _MANY or numbered >= _VERY_MANY or _like_children(level, keys) >= _MANY:
        return True
    # Names such as `u17` may be ids or fields. Fields come again, or stand beside ordinary names.
    keys_seldom_recur = level.records > 1 and objects_per_key < 2
    return keys_seldom_recur and (len(keys) >= _VERY_MANY or numbered == len(keys))


def _like_children(level: LevelBuilder, keys: Collection[str]) -> int:
    """The largest number of keys that hold objects or arrays of one shape."""
    shapes = Counter(
        (frozenset(child.fields), frozenset(child.children))
        for step, child in level.children.items()
        if step.name in keys and (child.fields or child.children) and not child.holds_scalars
    )
    return max(shapes.values(), default=0)
