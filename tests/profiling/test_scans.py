import random
from datetime import date

import pyarrow as pa
import pytest

from dls_core.formats.levels.level import Origin
from dls_core.formats.reading import read_file
from dls_core.lake.catalog.read_options import ReadOptions
from dls_core.profiling import scans as scans_module
from dls_core.profiling.inference.evidence import decide_formats
from dls_core.profiling.inference.format_choice import FormatChoice
from dls_core.profiling.inference.shapes import Grammar
from dls_core.profiling.inference.type_stats import TypeStats
from dls_core.profiling.profiler import profile_file
from dls_core.profiling.scans import ColumnScans
from dls_core.profiling.statistics.text_field import scan_text, scan_together, text_profile

GRAMMAR = Grammar(True, None, date(2026, 3, 14))
FAMILIES = [
    ["1", "22", "-3", "-0", "007", "1e3", "2E-2", "123456789012345678901234567890"],
    ["1.5", "1.50", "1.250", "12,5", "1,250", "1.234,50", "1,234.50", "(4.20)", "$5", "€5", "1.2.3.4"],
    ["2026-03-04", "03/04/2026", "13/04/2026", "04/13/2026", "01/01/2026", "2026-02-30", "26-03-04"],
    ["2026-03-04 10:00:00", "2026-03-04T10:00:00.25Z", "2026-03-04T11:00:00.25+01:00", "10:30"],
    ["true", "FALSE", "True"],
    ["NULL", "n/a", " ", None],
    ["apple", "Åsa", "x1"],
]


def columns(seed):
    dice = random.Random(seed)
    for _ in range(120):
        families = dice.sample(FAMILIES, dice.choice([1, 1, 2, 3]))
        pool = [dice.choice(family) for family in families for _ in range(3)]
        yield pa.chunked_array([dice.choices(pool, k=dice.randrange(9))], pa.string())


@pytest.mark.parametrize("seed", range(3))
def test_columns_scanned_together_are_as_each_alone(seed):
    chunks = [lambda one=one: [one] for one in columns(seed)]
    for one, together in zip(chunks, scan_together(chunks, Origin.TEXT, GRAMMAR), strict=True):
        alone = scan_text(one, Origin.TEXT, GRAMMAR)
        assert facts(together.stats) == facts(alone.stats)
        for notations in (1 | 2 | 16, 1 | 4 | 8 | 32):
            profiles = [text_profile("x", 9, it, FormatChoice(notations), None) for it in (together, alone)]
            assert profiles[0] == profiles[1]


def test_a_column_counted_value_by_value_is_as_one_counted_whole():
    for column in columns(3):
        stats = TypeStats()
        for value in filter(str.strip, column.drop_null().to_pylist()):
            stats.add(pa.array([value]), GRAMMAR)
        assert facts(stats) == facts(scan_text(lambda column=column: [column], Origin.TEXT, GRAMMAR).stats)


def test_the_format_check_and_the_profiles_of_several_files_share_one_scan(tmp_path, monkeypatch):
    files = []
    for number in range(3):
        (path := tmp_path / f"{number}.csv").write_text(f"id,price\n{number},{number}.25\n7,8.5\n")
        files.append((read_file(path, tmp_path), ColumnScans()))
    alone = [profile_file(parsed) for parsed, _ in files]
    sizes = []

    def counted(chunks, *others):
        sizes.append(len(chunks))
        return scan_together(chunks, *others)

    monkeypatch.setattr(scans_module, "scan_together", counted)
    monkeypatch.delattr(scans_module, "scan_text")
    files[0][1].following = files[1:]
    for parsed, scans in files:
        assert decide_formats(parsed, ReadOptions(), {}, scans=scans)["$", "price"].format == "."
    assert [profile_file(parsed, scans=scans) for parsed, scans in files] == alone
    assert sizes == [6]


def facts(stats):
    """All but the positions, which only order a column's values."""
    typed = {
        key: vars_of(one, "low", "high", "fraction_digits", "format", "grouped", "is_canonical")
        | vars_of(one.value_count, "count", "example")
        for key, one in stats.typed.items()
    }
    counts = {key: (one.count, one.example) for key, one in stats.by_notations.items()}
    words = None if stats.has_text else (stats.null_words, stats.null_texts)
    currencies = sorted(stats.currencies, key=stats.currencies.get)
    return stats.count, typed, counts, stats.ambiguous, stats.has_written_point, currencies, words


def vars_of(thing, *names):
    return {name: getattr(thing, name) for name in names}
