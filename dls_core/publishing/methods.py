"""The publish methods: which deliveries replace which."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from datetime import date

from dls_core.lake.catalog.sourcefiles import Method, OnResend, Target


@dataclass(frozen=True)
class MethodRules:
    # Maps (target settings, path, business date) to a delivery's slot, or None. Of a source file's deliveries
    # with the same slot, only the newest counts.
    slot: Callable[[Target, str, date], Hashable | None]
    # Deliveries are snapshots: slots span paths, and an empty one takes a slot only with `allow_empty`.
    takes_snapshots: bool = False
    # Every delivery's rows stay, so the same rows must not come twice.
    accumulates: bool = False
    # The tables hold a single delivery, and get exactly its columns.
    replaces_table: bool = False


METHODS = {
    Method.APPEND: MethodRules(
        lambda target, path, _day: path if target.on_resend is OnResend.REPLACE else None, accumulates=True
    ),
    Method.OVERWRITE: MethodRules(
        lambda _target, _path, _day: "table", takes_snapshots=True, replaces_table=True
    ),
    Method.REPLACE_DAY: MethodRules(lambda _target, _path, day: day, takes_snapshots=True),
    # No slot: rows are replaced one by one, by the target's keys.
    Method.MERGE: MethodRules(lambda _target, _path, _day: None),
}
