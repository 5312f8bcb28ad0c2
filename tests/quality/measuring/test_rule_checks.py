import pyarrow as pa
import pytest

from dls_core.quality.measuring.columns import columns_of
from dls_core.quality.rules.checks import check_rule
from tests.support.measuring import rule, sql

COLUMNS = columns_of(
    pa.schema({"id": pa.int64(), "note": pa.string(), "day": pa.date32(), "paid": pa.bool_()})
)


@pytest.mark.parametrize(
    ("checked", "cause"),
    [
        (rule("null_count", "nope"), "no column nope"),
        (rule("avg", "day"), "needs numbers"),
        (rule("freshness", "paid"), "needs dates"),
        (rule("invalid_count", "id", values=("one",)), "cannot be compared"),
        (rule("invalid_count", "day", between=("soon", None)), "cannot be compared"),
        (rule("invalid_count", "id", between=(5, 1)), "Swap"),
        (rule("invalid_count", "note", format="emial"), "email"),
        (rule("invalid_count", "note", regex="(?!a)b"), "regex is wrong"),
        (sql("drop table orders"), "one SELECT"),
        (sql("select {{ n }}"), "lacks a parameter"),
        (sql("select 1", flags=("set memory_limit = '1TB'",)), "not allowed"),
    ],
)
def test_a_mistake_is_named(checked, cause):
    (problem,) = check_rule(checked, COLUMNS)
    assert cause in problem


@pytest.mark.parametrize(
    ("dialect", "own"),
    [
        ("postgres", sql("select jsonb_array_length(note::jsonb) from ${tableName}", flags=("jit = off",))),
        ("spark", sql("select nvl(`id`, 0) from ${tableName}", flags=("SET spark.sql.caseSensitive=true",))),
    ],
)
def test_sql_is_checked_in_the_connections_dialect(dialect, own):
    assert check_rule(own, COLUMNS, dialect) == []
    assert len(check_rule(own, COLUMNS, "spark" if dialect == "postgres" else "postgres")) == 2


def test_a_regex_that_postgres_cannot_run_is_named():
    letters = rule("invalid_count", "note", regex=r"\p{L}+")
    assert check_rule(letters, COLUMNS, "spark") == []
    assert "On PostgreSQL" in check_rule(letters, COLUMNS, "postgres")[0]


def test_right_rules_pass():
    rules = [
        rule("row_count"),
        rule("sum", "NOTE"),
        rule("duplicate_count", "id", "day"),
        sql("from ${tableName}"),
    ]
    assert [check_rule(each, COLUMNS) for each in rules] == [[]] * 4
