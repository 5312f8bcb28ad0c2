import io

import openpyxl
import pytest
import yaml
from playwright.sync_api import expect

from dls_core.actions.tokens import bearer_of, list_tokens
from dls_core.contracts.registry.catalog import registry_for
from tests.support.browser import screenshot, wait_until_idle
from tests.support.feeds import ADMIN, published_tables, register, work
from tests.support.stored_profiles import agree, field, store

pytestmark = pytest.mark.browser

PROFILER = "/profiler?from=2026-03-10&to=2026-03-11&generate=on"


def click(page, name, role="button"):
    page.get_by_role(role, name=name).first.click()
    wait_until_idle(page)


def describe(page, position, text, *, leave_open=False):
    page.bring_to_front()
    grid = page.locator(".st-key-draft_fields_table [data-testid=stDataFrame]")
    grid.scroll_into_view_if_needed()
    height = grid.locator("canvas").nth(1).evaluate("header => parseFloat(header.style.height) - 1")
    cell = {"x": grid.bounding_box()["width"] * 0.72, "y": height * (position + 1.5)}
    grid.hover(position=cell)
    grid.click(position=cell, delay=50)
    wait_until_idle(page)
    if not page.locator("#portal textarea").count():  # a click selects a cell, and opens a selected one
        grid.click(position=cell, delay=50)
    page.locator("#portal textarea").fill(text)
    if not leave_open:
        page.keyboard.press("Enter")
        expect(page.get_by_text("edited, not yet registered")).to_be_visible()
        wait_until_idle(page)


def descriptions(lake):
    history = registry_for(lake).history("shop", "orders")
    return [[one.description for _, one in version.contract.keyed_fields()] for version in history[1:]]


def test_two_tabs_edit_one_description(lake, console, page):
    register(lake)
    store(lake, "a", 1, [field("id", 1), field("total", 5)])
    agree(lake, {"name": "id", "dataType": "Integer"}, {"name": "total", "dataType": "Integer"})
    url, other = console(lake), page.context.new_page()
    for tab in (page, other):
        tab.goto(f"{url}/documentation")
        click(tab, "Edit", "tab")
    describe(page, 0, "Mine")
    describe(other, 0, "Theirs")
    describe(other, 1, "Still open", leave_open=True)
    other.get_by_role("button", name="Save as a new version").click(delay=300)
    expect(other.get_by_text("Saved as a new version")).to_be_visible()
    assert descriptions(lake) == [["Theirs", "Still open"]]

    other.goto(url + PROFILER)
    wait_until_idle(other)
    describe(other, 1, "From the draft")

    describe(page, 1, "Elsewhere")
    expect(page.get_by_text("version 2 was saved after you began on version 1")).to_be_visible()
    expect(page.get_by_role("button", name="Save as a new version")).to_have_count(0)
    page.set_viewport_size({"width": 1366, "height": 650})
    page.get_by_role("button", name="Carry my changes over").first.scroll_into_view_if_needed()
    screenshot(page, "draft-conflict")
    click(page, "Carry my changes over to version 2")
    page.get_by_role("button", name="Save as a new version").dblclick()
    wait_until_idle(page)
    assert descriptions(lake)[1:] == [["Mine", "Elsewhere"]]

    click(other, "Append to Contract")
    expect(other.get_by_text("version 3 was saved after you began on version 2")).to_be_visible()
    expect(other.get_by_role("dialog")).to_have_count(0)
    click(other, "Carry my changes over to version 3")
    click(other, "Append to Contract")
    click(other, "Register version 4")
    assert descriptions(lake)[2:] == [["Mine", "From the draft"]]

    click(other, "Done")
    click(other, "Display Contract")
    with other.expect_download() as download:
        other.get_by_role("button", name="Download ODCS YAML").click()
    odcs = yaml.safe_load(download.value.path().read_text())
    assert (odcs["version"], odcs["status"]) == ("0.0.0", "draft")

    other.set_viewport_size({"width": 390, "height": 800})
    records = other.locator(".st-key-profile_list [data-testid=stText]").nth(1)
    assert records.evaluate("cell => getComputedStyle(cell, '::before').content") == '"Records"'
    records.scroll_into_view_if_needed()
    screenshot(other, "profile-list-narrow")
    other.locator(".st-key-course").scroll_into_view_if_needed()
    screenshot(other, "profile-chart-narrow")


def test_forms_act_once_and_end_when_they_are_left(lake, console, page):
    page.emulate_media(color_scheme="dark")
    page.goto(console(lake) + "/settings")
    wait_until_idle(page)
    colors = page.get_by_role("button", name="Save settings").evaluate(
        "b => ['color', 'backgroundColor'].map(key => getComputedStyle(b)[key].match(/\\d+/g).map(Number))"
    )
    assert (luminance(*colors[0]) + 0.05) / (luminance(*colors[1]) + 0.05) >= 4.5

    page.get_by_role("textbox", name="Name for Trusted").fill("Silver")
    page.get_by_role("button", name="Save settings").dblclick(delay=60)
    expect(page.get_by_text("Days to keep files in Silver")).to_be_visible()
    wait_until_idle(page)
    expect(page.get_by_text("Someone else")).to_have_count(0)

    page.get_by_role("textbox", name="What it is for").fill("nightly")
    page.get_by_role("button", name="Create token").dblclick(delay=60)
    expect(page.get_by_text("Copy the token now")).to_be_visible()
    wait_until_idle(page)
    assert [token.name for token in list_tokens(lake, ADMIN)] == ["nightly"]
    assert "nightly" in bearer_of(lake, page.get_by_test_id("stCode").inner_text().strip()).name

    click(page, "Sources", "link")
    click(page, "Add source file")
    expect(page.get_by_role("dialog")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("button", name="Create token")).to_be_visible()
    click(page, "Sources", "link")
    expect(page.get_by_role("button", name="Start from a file")).to_be_visible()
    expect(page.get_by_role("dialog")).to_have_count(0)

    click(page, "Start from a file")
    file = {"name": "Sales December 2026.xlsx", "mimeType": "application/zip", "buffer": two_sheets()}
    page.locator("input[type=file]").set_input_files(file)
    expect(page.get_by_role("textbox", name="File pattern")).to_have_value("Sales *.xlsx")
    page.get_by_role("button", name="Save and send the file").dblclick(delay=60)
    expect(page.get_by_role("dialog")).to_have_count(0)
    work(lake)
    expect(page.get_by_text("is published to the tables")).to_contain_text(", ".join(published_tables(lake)))


def luminance(*rgb):
    red, green, blue = (((part / 255 + 0.055) / 1.055) ** 2.4 if part > 10 else part / 3294 for part in rgb)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def two_sheets():
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for sheet in (book.active, book.create_sheet("South")):
        sheet.append(["id", "amount"])
        sheet.append([1, 2])
    book.save(saved)
    return saved.getvalue()
