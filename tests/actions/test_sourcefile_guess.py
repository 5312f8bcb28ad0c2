import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dls_core.actions.sourcefile_guess import guess_sourcefile
from dls_core.lake.patterns import Matcher


@pytest.mark.parametrize(
    ("path", "key", "pattern", "file_type"),
    [
        ("shop/orders_2026-03-14T06.csv", "shop/orders", "shop/orders_*.csv", "csv"),
        ("CRM/2026/03/Kunder v2 20260314.XLSX", "crm/kunder_v2", "CRM/*/*/Kunder v2 *.XLSX", "excel"),
        ("s3/hooks/0b1f8c2e-aaaa-4bbb-8ccc-0123456789ab.json", "s3/hooks", "s3/hooks/*.json", "json"),
        ("bank_rates_7.xml", "bank/bank_rates", "bank_rates_*.xml", "xml"),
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
