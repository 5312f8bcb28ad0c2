import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dls_core.actions.sourcefile_guess import guess_sourcefile
from dls_core.lake.catalog.business_dates import named_date
from dls_core.lake.catalog.patterns import Matcher


@pytest.mark.parametrize(
    ("path", "key", "pattern", "file_type"),
    [
        ("shop/orders_2026-03-14T06.csv", "shop/orders", "shop/orders_*.csv", "csv"),
        ("CRM/2026/03/Kunder v2 20260314.XLSX", "crm/kunder_v2", "CRM/*/*/Kunder v2 *.XLSX", "excel"),
        ("s3/hooks/0b1f8c2e-aaaa-4bbb-8ccc-0123456789ab.json", "s3/hooks", "s3/hooks/*.json", "json"),
        ("bank_rates_7.xml", "bank/bank_rates", "bank_rates_*.xml", "xml"),
        ("a/may_call_market_1.csv", "a/may_call_market", "a/may_call_market_*.csv", "csv"),
        ("geo/län.tsv", "geo/län", "geo/län.tsv", "csv"),
        ("a/list[b].csv", "a/list_b", "a/list?b?.csv", "csv"),
    ],
)
def test_dates_and_numbers_become_wildcards(path, key, pattern, file_type):
    guess = guess_sourcefile(path)
    assert (guess.key, guess.pattern, guess.file_type) == (key, pattern, file_type)


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.from_regex(r"[a1_\[*å(][aT019 _.\[\]*?å-]{0,9}[a1)]", fullmatch=True), min_size=1, max_size=3)
)
def test_the_guess_matches_its_file(parts):
    path = "/".join(parts)
    assert Matcher([guess_sourcefile(path)]).matches(path)


@pytest.mark.parametrize(
    ("name", "pattern", "date_in_name", "next_one"),
    [
        ("Sales December 2026.xlsx", "Sales *.xlsx", "%B %Y", "Sales January 2027.xlsx"),
        ("sales_14Dec2026.csv", "sales_*.csv", "%d%B%Y", "sales_01Jan2027.csv"),
        ("sales 2026-May.csv", "sales *.csv", "%Y-%B", "sales 2027-Jan.csv"),
        ("sales Dec 14, 2026.csv", "sales *.csv", "%B %d, %Y", "sales Jan 01, 2027.csv"),
    ],
)
def test_a_named_month_is_part_of_the_date(name, pattern, date_in_name, next_one):
    guess = guess_sourcefile(name)
    assert (guess.name, guess.pattern, guess.date_in_name) == ("sales", pattern, date_in_name)
    assert Matcher([guess]).matches(next_one)
    assert str(named_date(next_one, guess.date_in_name)) == "2027-01-01"
