"""However a feed's files are saved, each is published with the clean file's values or is held."""

import csv
import io
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from dls_core.holds.readings import left_out_of
from tests.support.contracts import contract_json
from tests.support.feeds import drop, published_rows, register, work
from tests.support.holds import put_contract
from tests.support.lakes import new_lake
from tests.support.worker import errors, events, reached

pytestmark = pytest.mark.slow

NAMES = ["id", "city", "amount", "day"]
PROPERTY = settings(
    max_examples=15,
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.generate],
)
RECORDS = st.lists(
    st.tuples(
        st.sampled_from(["Malmö", "Lund", "Total", "a, b", "NA", "Åre; north"]),
        st.sampled_from(["1250", "1.25", "9.5", "0", "12000", "7", "1234567.5"]).map(Decimal),
        st.sampled_from([date(2026, 3, 4), date(2026, 2, 14), date(2026, 1, 1), date(2026, 12, 11)]),
    ),
    min_size=1,
    max_size=4,
)


@dataclass
class Saved:
    delimiter: str
    encoding: str
    title: bool
    blank_rows: bool
    order: list
    upper: bool
    new_column: bool
    # Another locale: a decimal mark, and a date format.
    mark: str = ""
    date_format: str = "%Y-%m-%d"
    trailer: bool = False

    def number(self, amount):
        if not self.mark:
            return str(amount)
        text = f"{amount:,}" if amount == int(amount) else f"{amount:,.3f}"
        return text if self.mark == "." else text.translate(str.maketrans(".,", ",."))

    def lines(self, first_id, records):
        extra = ["note"] * self.new_column
        rows = [[name.upper() if self.upper else name for name in (*self.order, *extra)]]
        for number, (city, amount, day) in enumerate(records, first_id):
            cells = dict(
                zip(NAMES, (number, city, self.number(amount), day.strftime(self.date_format)), strict=True)
            )
            rows += [[*map(cells.get, self.order), *extra], *[[]] * self.blank_rows]
        if self.trailer:
            rows.append(["END", len(records), *[""] * (len(rows[0]) - 2)])
        return [["Orders of the day"], []] * self.title + rows

    def content(self, first_id, records):
        text = io.StringIO()
        csv.writer(text, delimiter=self.delimiter).writerows(self.lines(first_id, records))
        return text.getvalue().encode(self.encoding)


def ways(**more):
    ordinary = {
        "delimiter": st.sampled_from(",;\t|~"),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
        "order": st.permutations(NAMES),
    } | dict.fromkeys(("title", "blank_rows", "upper", "new_column"), st.booleans())
    return st.builds(Saved, **ordinary | more)


def publish_all(folder, deliveries, **declared):
    """Returns the names of the files that were held."""
    lake = new_lake(folder / "lake")
    register(lake)
    put_contract(
        lake, contract_json(id="Integer", city="Varchar", **{"amount": "Decimal", "day": "Date"} | declared)
    )
    for number, (saved, records) in enumerate(deliveries):
        drop(lake, f"shop/orders_{number}", saved.content(10 * number, records))
    work(lake)
    keys = {event.file_name: event.file_key for event in events(lake)}
    readings = {one.file_key: one for one in lake.readings.rows()}
    rows = published_rows(lake)
    for number, (saved, records) in enumerate(deliveries):
        name = f"orders_{number}"
        own = sorted(
            tuple(map(row.get, NAMES)) for row in map(in_lower_case, rows) if row["_file_key"] == keys[name]
        )
        if name in errors(lake):
            assert not own
            continue
        assert own == [(n, *record) for n, record in enumerate(records, 10 * number)]
        left_out = sum(part.rows for part in left_out_of(readings[keys[name]]))
        assert 1 + len(own) + left_out == len(saved.lines(0, records))
    return errors(lake)


def in_lower_case(row):
    return {name.lower(): value for name, value in row.items()}


@PROPERTY
@given(deliveries=st.lists(st.tuples(ways(), RECORDS), min_size=2, max_size=8))
def test_every_ordinary_variation_is_published(tmp_path_factory, deliveries):
    assert publish_all(tmp_path_factory.mktemp("feed"), deliveries) == {}


@PROPERTY
@given(data=st.data(), mark=st.sampled_from(".,"), date_format=st.sampled_from(["%d/%m/%Y", "%m/%d/%Y"]))
def test_a_file_in_any_locale_has_its_true_values_or_is_held(tmp_path_factory, data, mark, date_format):
    """The feed keeps to one locale: a lone 1.250 after a silent change can be told by nothing."""
    locale = ways(
        delimiter=st.sampled_from(";\t|" + "," * (mark == ".")),
        encoding=st.sampled_from(["utf-8", "utf-16", "cp1252"]),
        mark=st.just(mark),
        date_format=st.sampled_from([date_format, "%Y-%m-%d"]),
        trailer=st.sampled_from([False, False, True]),
    )
    publish_all(
        tmp_path_factory.mktemp("feed"),
        data.draw(st.lists(st.tuples(locale, RECORDS), min_size=2, max_size=8)),
    )


def test_the_public_files_are_published_and_again_as_known_feeds(lake, shared_data):
    types = {
        ".csv": "csv",
        ".tsv": "csv",
        ".json": "json",
        ".xml": "xml",
        ".parquet": "parquet",
        ".xlsx": "excel",
    }
    paths = [
        one for one in sorted(shared_data.rglob("*")) if one.suffix in types and one.name != "empty.xlsx"
    ]
    for number, path in enumerate(paths):
        register(lake, "public", f"n{number}", types[path.suffix], profile=False)
        for turn in (1, 2):
            drop(lake, f"public/n{number}_{number}_2026-03-0{turn}_{path.name}", path.read_bytes())
    work(lake)
    assert errors(lake) == {}
    assert len(reached(lake, "published")) == 2 * len(paths)
