"""The guard alone: none of this SQL reaches a server."""

import pytest

from dls_core.errors import InvalidInput
from dls_core.quality.engines.server_guard import guarded_select

REFUSED = {
    "postgres": [
        "select length(pg_read_file('own.txt'))",
        "select length(\"pg_read_file\" /* */ ('own.txt'))",
        "select pg_catalog.set_config('jit', 'on', false)",
        "select current_setting('jit')",
        "select * from dblink('other', 'select 1') as t(n int)",
        "select lo_import('own.txt')",
        "select query_to_xml('select 1', true, true, '')",
        "select sales.lower('a')",
        "with lo_import(a) as (select 1) select lo_import('own.txt')",
        "with gone as (delete from t returning 1) select count(*) from gone",
        "select 1 into other",
        "select 1 from t for update",
        "select 1; select 2",
        "select $a$ text $a$",
        "select e'\\''",
        'select t.U&"a" from t',
    ],
    "spark": [
        "select count(*) from parquet.`/data/own`",
        "select count(*) from identifier('t')",
        "select count(*) from t with (path = 'own')",
        "select reflect('java.lang.Math', 'abs', 1)",
        "select try_reflect('java.lang.Math', 'abs', 1)",
        "select `java_method`('java.lang.Math', 'abs', 1)",
        "select transform(id) using 'cat' from t",
        "select map(id) using 'cat' from t",
        "select ${env:HOME}",
        "insert into t select 1",
        "from t insert into u select *",
        "set spark.sql.ansi.enabled = false",
    ],
}


@pytest.mark.parametrize(("dialect", "sql"), [(name, sql) for name, each in REFUSED.items() for sql in each])
def test_what_is_more_than_reading_tables_is_refused(dialect, sql):
    with pytest.raises(InvalidInput):
        guarded_select(sql, dialect)


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("postgres", "with t(n) as (values (1)) select count(*) filter (where n in (1, 2)) from t"),
        ("postgres", "select percentile_cont(0.5) within group (order by (a)::numeric(9, 2)) from s.t"),
        ("postgres", "select sum(n) from generate_series(1, 3) g(n) where 'lo_import(' <> e'\\n--$'"),
        ("postgres", "select count(*) from t where at > now() - interval '1 day' and j ->> 'a' ~ '\\d'"),
        ("spark", "select rank() over (partition by (a) order by b) from `s`.`t` join u using (id)"),
        (
            "spark",
            "select count_if(x rlike r'\\d') from t lateral view explode(xs) e as x where y = \"it's\"",
        ),
    ],
)
def test_ordinary_sql_runs_as_written(dialect, sql):
    assert guarded_select(f"-- first\n{sql}; /* last */", dialect) == sql
