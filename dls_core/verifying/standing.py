"""Which files a target should hold, by its claims and the publish trace."""

from dls_core.lake.lake import Lake
from dls_core.lake.sql import literal
from dls_core.publishing.target import TargetTables
from dls_core.verifying.ledger import Ledger

_OPERATIONS = """
create or replace table operations as
select * from target_events
qualify row_number() over (
    partition by publish_id order by event_at desc, status in ('started', 'retrying')) = 1
"""

# A later attempt that failed leaves the rows of the last one that worked.
_PUBLISHED = """
create or replace table published as
select * from target_events where status = 'published'
qualify row_number() over (partition by publish_id order by event_at desc) = 1
"""

_FILES = """
create or replace table files as
with ranked as (
    select *, dense_rank() over (order by modified_at, landing_path, file_key) as rank from target_claims
), how as (
    select file_key, unnest(arg_max(
        {'method': target_method, 'normalization': normalization, 'system': system, 'sourcefile': sourcefile},
        event_at))
    from published group by file_key
), carried_out as (
    from ranked join how using (file_key)
), overwritten as (
    select max(rank) as rank, max(claimed_at) as claimed_at
    from carried_out where effect = 'replaces' and method = 'overwrite'
), replaced as (
    select landing_path, max(rank) as rank, max(claimed_at) as claimed_at
    from carried_out where effect = 'replaces' group by landing_path
), newest as (
    from ranked left join how using (file_key)
    qualify row_number() over (partition by file_key order by claimed_at desc) = 1
), under_way as (
    from newest semi join (from operations where status in ('started', 'retrying')) using (file_key)
)
select f.file_key, f.rank, f.landing_path, f.sha256, f.records, f.effect, f.normalization,
       f.system, f.sourcefile, f.file_key in (select file_key from under_way) as under_way,
       case when f.file_key in (select file_key from under_way)
              or ($1 = 'append' and f.landing_path in (select landing_path from under_way))
              or ($1 = 'overwrite' and exists (from under_way)) then 'changing'
            when f.method is null then 'unpublished'
            when f.effect not in ('adds', 'replaces', 'merges')
              or f.rank < o.rank and (f.method = 'overwrite' or f.claimed_at <= o.claimed_at)
              or f.rank < r.rank and f.claimed_at <= r.claimed_at
              or f.file_key in (select completes from carried_out where completes is not null) then 'replaced'
            else 'held' end as standing
from newest f cross join overwritten o left join replaced r on r.landing_path = f.landing_path
"""


def read_publishes(lake: Lake, ledger: Ledger) -> None:
    """Of all targets at once, and sorted, so that finding one target's rows reads no other's."""
    ledger.copy("claims", lake.claims)
    ledger.copy("events", lake.publish_events)
    ledger.run("create or replace table claims as from claims order by target")
    ledger.run(
        """create or replace table events as
           select *, split_part(target_table, '__', 1) as target from events order by target"""
    )


def recall_files(ledger: Ledger, target: TargetTables, method: str) -> None:
    """Fills `files` and `published` from what `read_publishes` saw."""
    ledger.run("create or replace table target_claims as from claims where target = ?", target.key)
    ledger.run("create or replace table target_events as from events where target = ?", target.name)
    _work_out(ledger, method)


def read_files(lake: Lake, ledger: Ledger, target: TargetTables, method: str) -> None:
    """The same, from the lake as it is now."""
    ledger.copy("target_claims", lake.claims, f"target = {literal(target.key)}")
    tables = (
        f"target_table = {literal(target.name)} or starts_with(target_table, {literal(target.name + '__')})"
    )
    ledger.copy("target_events", lake.publish_events, tables)
    _work_out(ledger, method)


def _work_out(ledger: Ledger, method: str) -> None:
    # The trace names only the table, and another connection can have one of the same name.
    ledger.run("delete from target_events where file_key not in (select file_key from target_claims)")
    ledger.run(_OPERATIONS)
    ledger.run(_PUBLISHED)
    ledger.run(_FILES, method)
