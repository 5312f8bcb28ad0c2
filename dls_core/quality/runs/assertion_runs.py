"""An assertion as a run of one SQL rule, which belongs to the first table that it reads."""

from collections.abc import Mapping
from datetime import UTC

from dls_core.errors import PermanentError
from dls_core.lake.lake import Lake
from dls_core.quality.baselines.selection import Past
from dls_core.quality.measuring.custom_sql import query_value
from dls_core.quality.measuring.measurement import Measurement
from dls_core.quality.monitors.monitor import Monitor
from dls_core.quality.monitors.ranges import Range
from dls_core.quality.queries.select_guard import parse_select, table_names
from dls_core.quality.queries.sql_templates import render_sql
from dls_core.quality.rules.rule import Rule
from dls_core.quality.runs.judging import judge
from dls_core.quality.runs.run import Run, RunKind, Verdict
from dls_core.quality.runs.running import new_run_id


def run_assertion(lake: Lake, rule: Rule, params: Mapping[str, object]) -> Run:
    now, sql, tables = lake.clock(), rule.sql or "", []
    try:
        sql = render_sql(sql, params, now, lake.settings().tz)
        read = {name.lower() for name in table_names(parse_select(sql, "duckdb"))}
        tables = [name for name in lake.store.folders("published") if name.lower() in read]
        measured = Measurement(query_value(lake, rule.sql or "", params, now), sql=sql)
    except PermanentError as error:
        measured = Measurement(sql=sql, error=str(error))
    result = judge(rule, measured, Past((), now, UTC))
    return Run(
        run_id=new_run_id(),
        monitor=Monitor(name=rule.name, table=next(iter(tables), "assertions"), rules=(rule.name,)),
        kind=RunKind.ASSERTION,
        at=now,
        range=str(Range()),
        results=(result,),
        blocked=result.verdict is not Verdict.PASS,
        ran_at=now,
    )
