"""The shell and its widgets, around a page that is written for the purpose."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from dls_core.lake.lake import create_lake
from dls_core.ui.navigation import PAGES
from tests.support.browser import APP, running_console, select_row, wait_until_idle

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("shell")]

MARKUP = "www.a.test http://b.test a@b.test :tada: :material/home: :red[x] $x$ -> **b** <b>x</b> ![i](j)"
SCRIPT = f"""
import pyarrow as pa
import streamlit as st
from dls_core.ui.paged_table import Rows, paged_table
from dls_core.ui.text import as_markdown
from dls_core.ui.url_state import text_in_url
from dls_core.ui.visit import current_visit

@st.dialog("Question")
def ask():
    if st.button("Break"):
        raise KeyError("a secret")

state = st.session_state
state.runs = state.get("runs", 0) + 1
with st.container(key="markup"):
    st.markdown(as_markdown({MARKUP!r}))
with st.container(horizontal=True):
    st.text_input("Search", **text_in_url("search"))
    if st.button("Ask"):
        ask()
    if st.button("Arrive"):
        state.newest = state.get("newest", 0) + 1
    if st.button("Leave"):
        state.oldest = 1
keys = [n for n in range(70 + state.get("newest", 0), 0, -1) if n != 21 or "oldest" not in state]
rows = Rows.of(pa.table(dict(file_key=[f"k{{n}}" for n in keys], big=[2**60 + n for n in keys])))
chosen = paged_table("t", rows, dict(file_key="Key", big="Big"), zone=current_visit().tz, select="multi-row")
st.text(f"Chosen: {{sorted(chosen)}}")
st.text(f"Runs: {{state.runs}}")
"""


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("console")
    shutil.copytree(APP.parent / ".streamlit", folder / ".streamlit")
    (folder / "pages").mkdir()
    for listed in PAGES:
        (folder / "pages" / f"{listed.path}.py").write_text(SCRIPT)
    with running_console(create_lake(folder / "lake").store.url(), shutil.copy(APP, folder)) as address:
        yield address


def test_outsiders_text_stays_text(url, page):
    page.goto(url)
    expect(page.locator(".st-key-markup")).to_have_text(MARKUP)
    expect(page.locator(".st-key-markup").locator("a, img, b, strong, .katex")).to_have_count(0)


def test_the_window_and_filters_follow_the_menu(url, page):
    page.goto(f"{url}/trace?search=abc")
    page.locator(".st-key-time_window input").click()
    page.get_by_role("option", name="Yesterday").click()
    wait_until_idle(page)
    page.get_by_role("link", name="DLS Task Checklist").click()
    expect(page).to_have_url(f"{url}/checklist?search=abc&window=yesterday")
    expect(page.get_by_role("textbox", name="Search")).to_have_value("abc")


def test_a_selection_stays_on_its_rows_and_the_export_has_every_page(url, page):
    page.goto(f"{url}/?refresh=off")
    wait_until_idle(page)
    select_row(page, "t", 0)
    page.get_by_role("button", name="Arrive").dblclick(delay=400)
    wait_until_idle(page)
    select_row(page, "t", 2)
    expect(page.get_by_text("Chosen: ['k69', 'k70']")).to_be_visible()
    expect(page.get_by_test_id("glide-cell-2-0")).to_have_text(str(2**60 + 71))

    page.get_by_role("button", name="Next page").click()
    wait_until_idle(page)
    select_row(page, "t", 0)
    expect(page.get_by_text("Chosen: ['k21', 'k69', 'k70']")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="Export CSV").click()
    assert len(Path(download.value.path()).read_text().splitlines()) == 1 + 71

    page.get_by_role("button", name="Previous page").click()
    wait_until_idle(page)
    page.get_by_role("button", name="Leave").click()
    expect(page.get_by_text("Chosen: ['k69', 'k70']")).to_be_visible()


def test_a_refresh_waits_for_a_dialog_and_an_error_in_one_shows_no_detail(url, page):
    page.clock.install()
    page.goto(url)
    page.get_by_role("button", name="Ask").click()
    wait_until_idle(page)
    runs = page.get_by_text("Runs:").inner_text()
    page.clock.fast_forward(11_000)
    wait_until_idle(page)
    assert page.get_by_text("Runs:").inner_text() == runs

    page.get_by_role("button", name="Break").click()
    expect(page.get_by_role("dialog")).to_contain_text("Something went wrong")
    assert "a secret" not in page.content()
    page.keyboard.press("Escape")
    expect(page.get_by_text("Runs:")).not_to_have_text(runs)


@pytest.mark.parametrize(
    "act", [lambda page: page.mouse.click(900, 5), lambda page: page.keyboard.press("x")]
)
def test_a_refresh_never_follows_on_a_click_or_a_key_which_it_would_cancel(url, page, act):
    page.clock.install(time=0)
    page.goto(url)
    wait_until_idle(page)
    page.evaluate("""() => {
        const count = (event) => { window.refreshes++; event.stopPropagation(); };
        document.querySelector(".st-key-refresh_now button").addEventListener("click", count);
    }""")
    page.clock.pause_at(3600)
    page.evaluate("window.refreshes = 0")

    for _ in range(3):
        act(page)
        page.clock.run_for(9_000)
    assert page.evaluate("refreshes") == 0
    page.clock.run_for(11_500)
    assert page.evaluate("refreshes") == 2
