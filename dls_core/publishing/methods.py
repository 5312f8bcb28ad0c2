"""The publish methods: which deliveries replace which."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from datetime import date

from dls_core.lake.catalog.sourcefiles import Method, OnResend, Target


@dataclass(frozen=True)
class MethodRules:
    # Of a source file's deliveries with one slot, only the newest counts. None is no slot.
    # It is given the target's settings, the delivery's path and its business date.
    slot: Callable[[Target, str, date], Hashable | None]
    # Slots span paths, and a delivery without rows takes one only with `allow_empty`.
    takes_snapshots: bool = False
    # Every delivery's rows stay, so the same rows must not come twice.
    accumulates: bool = False
    # The tables of a single delivery have its columns and no others.
    replaces_table: bool = False


METHODS = {
    Method.APPEND: MethodRules(
        lambda target, path, _day: path if target.on_resend is OnResend.REPLACE else None, accumulates=True
    ),
    Method.OVERWRITE: MethodRules(
        lambda _target, _path, _day: "table", takes_snapshots=True, replaces_table=True
    ),
    Method.REPLACE_DAY: MethodRules(lambda _target, _path, day: day, takes_snapshots=True),
    # Its rows give way one by one, by the target's keys.
    Method.MERGE: MethodRules(lambda _target, _path, _day: None),
}
