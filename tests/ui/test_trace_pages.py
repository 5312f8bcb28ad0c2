import shutil
from urllib.parse import parse_qsl

import pytest

from tests.support import feeds
from tests.support.events import journey
from tests.support.holds import deliver
from tests.support.lakes import new_lake
from tests.support.pages import errors_of, shown_text

WINDOW = {"from": "2026-03-10", "to": "2026-03-11"}


@pytest.mark.parametrize(
    ("actor", "buttons"),
    [(feeds.ADMIN, ["Load Bronze", "Load Silver"]), (feeds.STEWARD, []), (feeds.OPERATOR, [])],
)
def test_only_admins_see_the_admin_console(lake, open_page, monkeypatch, actor, buttons):
    monkeypatch.setattr("dls_core.ui.visit.current_actor", lambda: actor)
    feeds.configure(lake, zone_names={"raw": "Bronze", "trusted": "Silver"})
    lake.file_events.append(journey("a", "trusted"))
    app = open_page(lake, "trace", **WINDOW)
    assert [button.label for button in app.button if button.label.startswith("Load")] == buttons
    assert app.dataframe[0].value["zone"].tolist() == ["Silver"]
    assert "No file has reached Published" in shown_text(app)


def test_a_link_to_one_file_opens_its_timeline(lake, open_page):
    lake.file_events.append(journey("a") + journey("b"))
    app = open_page(lake, "trace", file_key="b", last_seen_on="nowhere", **WINDOW)
    assert app.dataframe[0].value["file_key"].tolist() == ["b"]
    assert "Timeline of b.csv" in shown_text(app)


@pytest.mark.parametrize(("path", "shown"), [("checklist", True), ("sources", False)])
def test_the_time_window_shows_only_where_it_counts(lake, open_page, path, shown):
    app = open_page(lake, path, window="7d")
    assert [box.value for box in app.sidebar.selectbox] == ["7d"] * shown


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("trace", "Welcome. This lake has no source file yet."),
        ("checklist", "deliveries are then ticked off"),
    ],
)
def test_empty_and_unreadable_look_different(lake, open_page, path, words):
    empty = open_page(lake, path)
    assert words in shown_text(empty)
    assert not errors_of(empty)
    shutil.rmtree(lake.file_events.folder.url)
    unreadable = shown_text(open_page(lake, path))
    assert "Could not read" in unreadable and words not in unreadable


@pytest.mark.slow
@pytest.mark.parametrize(("actor", "links"), [(feeds.STEWARD, 1), (feeds.OPERATOR, 0)])
def test_a_timeline_leads_stewards_to_the_files_rows(tmp_path, open_page, monkeypatch, actor, links):
    feeds.register(lake := new_lake(tmp_path / "live"))
    file = deliver(lake, "id\n1\n")
    deliver(lake, "id\n2\n3\n")
    monkeypatch.setattr("dls_core.ui.visit.current_actor", lambda: actor)
    page = open_page(lake, "trace", file_key=file.file_key)
    found = [one.proto for one in page.get("page_link") if "Its rows" in one.proto.label]
    assert len(found) == links
    for link in found:
        rows = open_page(lake, link.page, **dict(parse_qsl(link.query_string)))
        assert rows.dataframe[0].value["id"].astype(str).tolist() == ["1"]
