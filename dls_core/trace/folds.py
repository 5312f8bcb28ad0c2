"""How events become one row per file and one row per operation.

Folding some events and merging the results gives what folding them all at once would, so a commit can be
applied by itself, whatever the order of its rows and however often they repeat.
"""

from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from dls_core.lake.rows import Step
from dls_core.trace.statuses import Status, statuses_of

STEPS = list(Step)


@dataclass(frozen=True)
class Fold:
    table: str
    key: str
    # Adds the columns that are quicker to work out in Arrow.
    prepare: Callable[[pa.Table], pa.Table]
    # From the relation `events`, which all belong to `$day`.
    fold: str
    # From the relation `parts`, which has the table's own columns.
    merge: str
    # Whether a key can have rows on several days.
    spans_days: bool


def _with_step_number(events: pa.Table) -> pa.Table:
    spellings = events["step"].unique()
    numbers = {step.value: number for number, step in enumerate(STEPS)}
    known = pa.array([numbers.get((s or "").strip().lower()) for s in spellings.to_pylist()], pa.int8())
    return events.append_column("step_number", pc.take(known, pc.index_in(events["step"], spellings)))


def _with_outcome(events: pa.Table) -> pa.Table:
    return events.append_column("outcome", statuses_of(events["status"]))


# A column, the column with the time of its value, and the value and the condition on an event.
_NEWEST = [
    ("system", "system_at", "system", "system is not null"),
    ("sourcefile", "sourcefile_at", "sourcefile", "sourcefile is not null"),
    ("file_type", "file_type_at", "file_type", "file_type is not null"),
    *((f"{s}_url", f"{s}_at", "url", f"step_number = {n} and has_url") for n, s in enumerate(STEPS)),
    *(
        (f"{s}_error", f"{s}_failed_at", "error", f"step_number = {n} and failed")
        for n, s in enumerate(STEPS)
    ),
]


def _current_failure(step: Step) -> str:
    # Publishing cleanly settles every step that it depends on, and it does not depend on the profile.
    cures = f"{step}_ok_at" if step is Step.PROFILE else f"{step}_ok_at, published_ok_at"
    return f"if({step}_failed_at > greatest({cures}, '-infinity'::timestamptz), {step}_failed_at, null)"


def _finished_files(folded: str) -> str:
    """Adds what the questions filter on. `reached` has one bit for each step."""
    failures = {step: _current_failure(step) for step in reversed(STEPS)}
    return f"""
        select *,
            system || '/' || sourcefile as source,
            ({" + ".join(f"if({s}_at is null, 0, {1 << n})" for n, s in enumerate(STEPS))})::tinyint as reached,
            (case {" ".join(f"when {s}_at is not null then {STEPS.index(s)}" for s in reversed(STEPS))} end
            )::tinyint as furthest,
            case greatest({", ".join(failures.values())})
                {" ".join(f"when {when} then {step}_error" for step, when in failures.items())} end as error,
            lower(concat_ws(chr(10), system || '/' || sourcefile, if(system is null, sourcefile, null),
                file_key, if(ends_with(landing_url, file_name), null, file_name), landing_url)) as searchable
        from ({folded})"""


_NEWEST_VALUES = ", ".join(
    f"arg_max({value}, at_) filter ({when}) as {name}, max(at_) filter ({when}) as {at}"
    for name, at, value, when in _NEWEST
)
_NEWEST_SUCCESSES = ", ".join(
    f"max(at_) filter (step_number = {number} and has_url and not failed) as {step}_ok_at"
    for number, step in enumerate(STEPS)
)
_FOLD_FILES = f"""
    select $day::date as day, file_key, min(detected_at) as detected_at, max(at_) as moved_at,
        max(file_name) as file_name, max(size_bytes) as size_bytes, {_NEWEST_VALUES}, {_NEWEST_SUCCESSES}
    from (
        select *, coalesce(event_at, detected_at) as at_,
            coalesce(url <> '', false) as has_url, coalesce(error <> '', false) as failed
        from events
    )
    group by file_key having file_key is not null"""

_MERGE_FILES = f"""
    select day, file_key, min(detected_at) as detected_at, max(moved_at) as moved_at,
        max(file_name) as file_name, max(size_bytes) as size_bytes,
        {", ".join(f"arg_max({name}, {at}) as {name}, max({at}) as {at}" for name, at, _, _ in _NEWEST)},
        {", ".join(f"max({step}_ok_at) as {step}_ok_at" for step in STEPS)}
    from parts group by day, file_key"""

# A final status wins a tie; the rest of the order only makes the choice repeatable.
_NEWEST_OF_OPERATION = f"""
    qualify row_number() over (partition by publish_id order by event_at desc nulls last,
        outcome = '{Status.IN_PROGRESS}', outcome desc, started_at desc) = 1"""

FILES = Fold(
    table="files",
    key="file_key",
    prepare=_with_step_number,
    fold=_finished_files(_FOLD_FILES),
    merge=_finished_files(_MERGE_FILES),
    spans_days=False,
)
OPERATIONS = Fold(
    table="operations",
    key="publish_id",
    prepare=_with_outcome,
    fold=f"select $day::date as day, * from events {_NEWEST_OF_OPERATION}",
    merge=f"select * from parts {_NEWEST_OF_OPERATION}",
    spans_days=True,
)
