import pytest

from dls_core.lake.catalog.patterns import Matcher
from dls_core.lake.catalog.sourcefiles import SourceFile


@pytest.mark.parametrize(
    ("pattern", "path", "matches"),
    [
        ("shop/orders_*.csv", "SHOP/Orders_1.CSV", True),
        ("shop/*.csv", "shop/old/a.csv", False),
        ("shop/**/*.csv", "shop/old/2026/a.csv", True),
        ("shop/**/*.csv", "shop/a.csv", True),
        ("a_?.csv", "a_12.csv", False),
        ("a_[0-9].csv", "a_7.csv", True),
        ("a_[!0-9].csv", "a_7.csv", False),
        ("a (1)+.csv", "a (1)+.csv", True),
        ("a.csv", "axcsv", False),
        ("shop\\år_*.csv", "shop/a\u030ar_1.csv", True),
    ],
)
def test_patterns(pattern, path, matches):
    sourcefile = SourceFile(system="s", name="n", pattern=pattern, file_type="csv", expected_per_day=0)
    assert bool(Matcher([sourcefile]).matches(path)) is matches
