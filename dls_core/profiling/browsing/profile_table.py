"""The chosen profiles in an in-memory DuckDB: `profiles`, and its summaries `levels` and `fields`.

Sample values that the reader may not see are left out while it is loaded, so no query can reach them.
"""

import duckdb
import pyarrow as pa

from dls_core.auth.roles import Actor, Permission
from dls_core.contracts.contract import Contract
from dls_core.contracts.matching import Names, ignores_case
from dls_core.contracts.registry.catalog import registry_for
from dls_core.formats.levels.paths import ROOT
from dls_core.lake.catalog.read_options import FileType
from dls_core.lake.lake import Lake, cached_per_lake
from dls_core.profiling.browsing.profile_choice import Choice, read_rows
from dls_core.profiling.data_types import type_named
from dls_core.profiling.profile import DataType

_PROFILES = """
    create table profiles as
    with newest as (
        select * replace (coalesce(level, '$') as level) from stored
        qualify profiled_at = max(profiled_at) over (partition by file_key)
    ), spelled as (
        -- CSV and Excel names match in any letter case, and go by their newest spelling.
        select *, if(is_loose, arg_max(level, (detected_at, level)) over levels, level) as level_name,
            if(is_loose, arg_max(field, (detected_at, field)) over fields, field) as field_name
        from (
            select *, list_contains($loose_types, lower(file_type)) as is_loose,
                dense_rank() over (partition by file_key, level, lower(field) order by field) as twin
            from newest
        )
        window levels as (partition by is_loose, lower(level)),
            fields as (partition by is_loose, lower(level), lower(field), twin)
    )
    select distinct on (file_key, spelled.level, spelled.field)
        file_key, coalesce(file_name, file_key) as file_name,
        coalesce(detected_at, profiled_at) as detected_at,
        level_name as level, field_name as field,
        position, coalesce(types.type, 'Unknown') as type, format,
        coalesce(level_records, count + coalesce(nulls, 0)) as records,
        coalesce(count, level_records - nulls) as count, coalesce(nulls, level_records - count) as nulls,
        distinct_count, coalesce(distinct_is_estimate, false) as distinct_is_estimate, min_length, max_length,
        hidden.field is not null as hidden,
        $shows_values and hidden.field is null as shown,
        if(shown, min_value, null) as min, if(shown, max_value, null) as max,
        if(shown, top_values, null) as top_values,
        if(shown, kinds, to_json(from_json(try_cast(kinds as json), $kinds_alone))::varchar) as kinds
    from spelled
    left join types on types.name = data_type
    left join hidden on hidden.level = spelled.level and hidden.field = spelled.field
"""
_SUMMARIES = """
    create table levels as
    select level, any_value(fields) as fields, sum(records)::bigint as records, count(*) as deliveries
    from (select level, file_key, max(records) as records from profiles group by all)
    join (select level, count(distinct field) as fields from profiles group by all) using (level)
    group by all;

    -- Ranges are text. Numbers are ordered as numbers, and long ids by more digits than a double has.
    create macro ordered(text) as (try_cast(text as double), try_cast(text as decimal(38, 10)));

    -- Only all is 100, and only none is 0.
    create macro percent(share) as case
        when share in (0, 100) or share between 0.01 and 99.99 then round(share, 2)
        when share is not null then least(greatest(round(share, 4), 0.0001), 99.9999) end;

    create table fields as
    select level, field, min(position) as position, bool_or(hidden) as hidden,
        string_agg(distinct type, ', ' order by type) filter (type <> 'Unknown') as known_types,
        coalesce(known_types, 'Unknown') as types,
        count(*) as deliveries, sum(count)::bigint as count,
        percent(100 * sum(nulls) / nullif(sum(count) + sum(nulls), 0)) as null_percent,
        max(distinct_count) as distinct_count, bool_or(distinct_is_estimate) as distinct_is_estimate,
        min(min_length) as min_length, max(max_length) as max_length,
        bool_and(type in ('Integer', 'Decimal', 'Unknown')) as is_number,
        if(is_number, arg_min(min, ordered(min)) filter (min is not null), min(min)) as min,
        if(is_number, arg_max(max, ordered(max)) filter (max is not null), max(max)) as max
    from profiles where field is not null group by level, field
"""


def load_profiles(lake: Lake, actor: Actor, choice: Choice) -> "ProfileTable":
    """Loads the chosen profiles as `actor` may see them. Rereads the contract, so hiding acts at once."""
    actor.require(Permission.SEE_TRACES)
    contract = registry_for(lake).get(choice.system, choice.sourcefile)
    return _loaded(lake, choice, contract, actor.may(Permission.SEE_VALUES))


class ProfileTable:
    def __init__(self, stored: pa.Table, contract: Contract | None, shows_values: bool) -> None:
        self.shows_values = shows_values
        self._db = duckdb.connect(config={"temp_directory": "", "autoinstall_known_extensions": False})
        self._db.execute(
            "set global timezone = 'UTC'; set enable_external_access = false; set lock_configuration = true"
        )
        inputs = {"stored": stored, "types": _types(stored), "hidden": _hidden(stored, contract)}
        with self._db.cursor() as cursor:
            for name, rows in inputs.items():
                cursor.register(name, rows)
            kinds_alone = '[{"type": "varchar", "count": "bigint"}]'
            loose_types = [one.value for one in FileType if ignores_case(one)]
            cursor.execute(
                _PROFILES,
                {"shows_values": shows_values, "kinds_alone": kinds_alone, "loose_types": loose_types},
            )
            cursor.execute(_SUMMARIES)

    def query(self, sql: str, values: dict[str, object] | None = None) -> pa.Table:
        with self._db.cursor() as cursor:
            return cursor.sql(sql, params=values).to_arrow_table()


@cached_per_lake(maxsize=4)
def _loaded(lake: Lake, choice: Choice, contract: Contract | None, shows_values: bool) -> ProfileTable:
    return ProfileTable(read_rows(lake, choice), contract, shows_values)


def _types(stored: pa.Table) -> pa.Table:
    names = stored["data_type"].unique().drop_null()
    types = [(type_named(name) or DataType.UNKNOWN).value for name in names.to_pylist()]
    return pa.table({"name": names, "type": pa.array(types, pa.string())})


def _hidden(stored: pa.Table, contract: Contract | None) -> pa.Table:
    """The fields that the contract hides, as the profiles name them. No file type is treated like CSV."""
    found = set()
    if contract and (
        marked := {key for key, field in contract.keyed_fields() if field.exclude_from_profiling}
    ):
        names = Names.of(contract)
        for place in stored.group_by(["file_type", "level", "field"]).aggregate([]).to_pylist():
            file_type, level, field = place["file_type"], place["level"] or ROOT, place["field"]
            if (
                field is not None
                and names.key(level, field, not file_type or ignores_case(file_type)) in marked
            ):
                found.add((level, field))
    schema = pa.schema({"level": pa.string(), "field": pa.string()})
    return pa.Table.from_pylist([{"level": level, "field": field} for level, field in found], schema)
