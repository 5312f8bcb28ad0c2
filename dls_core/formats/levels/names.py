"""Makes duplicate names unique."""

from collections.abc import Callable, Sequence


def distinct_names(names: Sequence[str], key: Callable[[str], str] = str) -> list[str]:
    """Numbers repeated names, avoiding names that exist: `a, a, a_2` becomes `a, a_3, a_2`."""
    taken = {key(name) for name in names}
    if len(taken) == len(names):
        return list(names)
    last_number: dict[str, int] = {}
    distinct = []
    for name in names:
        if key(name) not in last_number:
            last_number[key(name)] = 1
            distinct.append(name)
            continue
        number = last_number[key(name)] + 1
        while key(f"{name}_{number}") in taken:
            number += 1
        last_number[key(name)] = number
        taken.add(key(f"{name}_{number}"))
        distinct.append(f"{name}_{number}")
    return distinct
