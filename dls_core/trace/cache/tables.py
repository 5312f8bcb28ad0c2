"""The cached tables: how events are reduced to one row per file and one row per publish operation.

Reducing some events and merging the results gives what reducing them all at once would, so a commit can be
applied by itself, whatever the order of its rows and however often they repeat.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, fields

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from dls_core.lake.sql import literal
from dls_core.lake.tables.rows import PublishEvent, Step
from dls_core.trace.cache.file_rows import NEVER, merged_files, microseconds, numbered, one_row_per_file
from dls_core.trace.cache.rollups import FILE_ROLLUP, OPERATION_ROLLUP, Rollup
from dls_core.trace.causes import cause_sql
from dls_core.trace.statuses import Status, statuses_of

STEPS = list(Step)
# Such a key is left out of `searchable`, since only a search for such text can find it.
HEX_KEY = "[0-9a-f-]+"
# A filter on this takes a third as long as one on the text.
_SYSTEM_NUMBER = "hash(system) as system_number"

# These URLs mostly hold the file's folder. `files` has a NUL in its place, which no URL holds, and so takes a
# fifth less memory.
_SHORTENED = ("raw_url", "trusted_url", "profile_url")
_FOLDER = "concat_ws('/', system, sourcefile, day, file_key)"
# The select item that gives each of them back.
FULL_URLS = {name: f"replace({name}_short, chr(0), {_FOLDER}) as {name}" for name in _SHORTENED}


@dataclass(frozen=True)
class TableSpec:
    name: str
    # The events' column that identifies a row, the table's column that stands for it, and SQL for that.
    id: str
    key: str
    key_sql: str
    # Turn rows of the event table, and rows that these two have made, into one row per key.
    reduce: Callable[[pa.Table], pa.Table]
    merge: Callable[[pa.Table], pa.Table]
    # Returns SQL that adds the derived columns to reduced rows, which it reads from the relation `reduced`.
    derive: Callable[[pa.Table], str]
    # Whether a key can have rows on several days.
    spans_days: bool
    rollup: Rollup
    # Select items for the reduced rows' columns that the table stores in another form.
    restored: Mapping[str, str] = field(default_factory=dict)

    @contextmanager
    def selecting(self, db: DuckDBPyConnection, reduced: pa.Table) -> Iterator[str]:
        """Yields a query that gives reduced rows as rows of the table."""
        db.register("reduced", reduced)
        try:
            yield self.derive(reduced)
        finally:
            db.unregister("reduced")


def _derive_files(_: pa.Table) -> str:
    """Returns SQL that adds the derived columns that queries filter on. `reached` has a bit per step."""
    bits = " + ".join(f"if({step}_at is null, 0, {1 << number})" for number, step in enumerate(STEPS))
    furthest = " ".join(f"when {step}_at is not null then {STEPS.index(step)}" for step in reversed(STEPS))
    failures = ", ".join(f"{_current_failure(step)} as {step}_failing_at" for step in STEPS)
    failing = ", ".join(f"{step}_failing_at" for step in STEPS)
    errors = " ".join(f"when {step}_failing_at then {step}_error" for step in reversed(STEPS))
    unless_withdrawn = ", ".join(
        f"if(withdrawn_at >= published_at, null, {name}) as {name}"
        for name in ("published_at", "published_url")
    )
    short_urls = ", ".join(f"replace({name}, {_FOLDER}, chr(0)) as {name}_short" for name in _SHORTENED)
    return f"""
        select * exclude ({failing}, {", ".join(_SHORTENED)}), {short_urls},
            system || '/' || sourcefile as source,
            {_SYSTEM_NUMBER}, ({bits})::tinyint as reached, (case {furthest} end)::tinyint as furthest,
            greatest({failing}) as error_at, case error_at {errors} end as error,
            lower(concat_ws(chr(10), coalesce(system || '/' || sourcefile, sourcefile),
                if(regexp_full_match(file_key, {literal(HEX_KEY)}), null, file_key),
                if(ends_with(landing_url, file_name), null, file_name), landing_url)) as searchable
        from (select * replace ({unless_withdrawn}), {failures} from reduced)"""


def _current_failure(step: Step) -> str:
    # A successful publish clears the failures of every step that it depends on, which excludes profiling.
    fixes = f"{step}_ok_at" if step is Step.PROFILE else f"{step}_ok_at, published_ok_at"
    return f"if({step}_failed_at > greatest({fixes}, '-infinity'::timestamptz), {step}_failed_at, null)"


def newest_per_operation(events: pa.Table) -> pa.Table:
    """Returns each publish operation's newest event, with its `outcome`."""
    if events["publish_id"].null_count:
        events = events.filter(events["publish_id"].is_valid())
    events = events.append_column("outcome", statuses_of(events["status"]))
    events = events.append_column("is_final", pc.not_equal(events["outcome"], Status.IN_PROGRESS.value))
    return newest_rows(events)


def newest_rows(events: pa.Table) -> pa.Table:
    """Returns the newest row of each operation, from rows that have `outcome` and `is_final`."""
    operations, times = numbered(events["publish_id"]), microseconds(events["event_at"])
    newest = np.full(operations.max(initial=-1) + 1, NEVER)
    np.maximum.at(newest, operations, times)
    events = events.take(np.flatnonzero(times == newest[operations]))
    if len(events) == len(newest):
        return events
    names = [name for name in _OPERATION_ORDER if name in events.column_names]
    order = pc.sort_indices(events, sort_keys=[(name, "descending") for name in names])
    ids = events["publish_id"].take(order)
    return events.take(order.take(pc.index_in(ids.unique(), ids)))


# A final status wins a tie; the rest of the order only makes the choice repeatable. The columns that
# extracts have come first, so that they choose alike.
_OPERATION_ORDER = dict.fromkeys(
    [
        "is_final",
        "outcome",
        "started_at",
        "error_type",
        "file_key",
        *(one.name for one in fields(PublishEvent)),
    ]
)


def _derive_operations(reduced: pa.Table) -> str:
    is_failed = pc.equal(reduced["outcome"], Status.FAILED.value)
    # Planning the rewrite of messages takes longer than the rest of a commit, and most failures have a type.
    untyped = pc.equal(pc.utf8_trim_whitespace(reduced["error_type"].fill_null("")), "")
    needs_message = pc.and_(pc.and_(is_failed, untyped), reduced["error"].is_valid())
    # The key hashes and the flags are much quicker to count and search than the text.
    return f"""select *, system || '/' || sourcefile as source, {_SYSTEM_NUMBER},
        if(file_key is null, null, hash(file_key)) as file_number, hash(publish_id) as publish_number,
        outcome = {literal(Status.FAILED)} as has_failed,
        lower(concat_ws(chr(10), concat_ws('/', system, sourcefile), target_table)) as searchable,
        if(has_failed, {cause_sql(reads_messages=pc.any(needs_message).as_py())}, null) as cause
        from reduced"""


FILES = TableSpec(
    name="files",
    id="file_key",
    key="file_key",
    key_sql="file_key",
    reduce=one_row_per_file,
    merge=merged_files,
    derive=_derive_files,
    spans_days=False,
    rollup=FILE_ROLLUP,
    restored=FULL_URLS,
)
OPERATIONS = TableSpec(
    name="operations",
    id="publish_id",
    key="publish_number",
    key_sql="hash(publish_id)",
    reduce=newest_per_operation,
    merge=newest_rows,
    derive=_derive_operations,
    spans_days=True,
    rollup=OPERATION_ROLLUP,
)
