import json

import pytest
import yaml
from playwright.sync_api import expect

from dls_core.contracts.registry.catalog import registry_for
from tests.support.browser import screenshot, select_row, wait_until_idle
from tests.support.feeds import drop, register, work

pytestmark = pytest.mark.browser


def click(page, name, role="button"):
    page.get_by_role(role, name=name).first.click()
    wait_until_idle(page)


def describe_field(page, position, text):
    """Types into the draft's grid, which is drawn on a canvas."""
    grid = page.locator(".st-key-draft_fields_table [data-testid=stDataFrame]")
    grid.scroll_into_view_if_needed()
    height = grid.locator("canvas").nth(1).evaluate("header => parseFloat(header.style.height) - 1")
    cell = {"x": grid.bounding_box()["width"] * 0.72, "y": height * (position + 1.5)}
    grid.hover(position=cell)
    grid.click(position=cell, delay=50)
    wait_until_idle(page)
    page.keyboard.press("Enter")
    page.locator("#portal textarea").fill(text)
    page.keyboard.press("Enter")
    expect(page.get_by_text("1 row edited")).to_be_visible()
    wait_until_idle(page)


def create_contract(page):
    click(page, "Create/Replace Contract")
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("0 would be flagged")
    screenshot(page, "profiler-review")
    dialog.get_by_role("button", name="Register version 1").dblclick()
    expect(dialog).to_contain_text("POST answered 200 OK")
    screenshot(page, "profiler-reply")
    click(page, "Done")


def test_a_steward_creates_a_contract_and_accepts_a_new_nested_field(lake, console, page):
    def deliver(name, order):
        drop(lake, f"shop/orders_{name}.json", json.dumps([order]))
        work(lake)

    register(lake, file_type="json")
    deliver("a", {"id": 1, "total": 9.5, "customer": {"city": "Lund"}})
    deliver("b", {"id": 2, "total": 12, "customer": {"city": "Oslo"}})
    page.goto(console(lake) + "/profiler")
    wait_until_idle(page)
    page.locator(".st-key-profile_list").get_by_text("orders_a.json").click()
    page.get_by_text("Generate data contract").click()
    expect(page.get_by_text("2 selected profiles")).to_be_visible()
    wait_until_idle(page)
    describe_field(page, 1, "With tax")
    create_contract(page)
    [created] = registry_for(lake).history("shop", "orders")
    total = dict(created.contract.keyed_fields())["$", "total"]
    assert (total.data_type, total.description) == ("Decimal", "With tax")

    deliver("c", {"id": 3, "total": 1, "customer": {"city": "Pori", "loyalty": {"tier": "gold"}}})
    click(page, "Contract Validation", "link")
    click(page, "Select all systems")
    key = "deviations_shop-orders"
    row = page.locator(f".st-key-{key}_table tbody tr")
    expect(row).to_have_count(1)
    for text in ("Missing In Contract", "$.customer.loyalty", "tier"):
        expect(row).to_contain_text(text)
    select_row(page, key, 0)
    click(page, "Accept selected")
    expect(page.get_by_text("No deviations")).to_be_visible()
    accepted = dict(registry_for(lake).get("shop", "orders").keyed_fields())
    assert accepted["$.customer.loyalty", "tier"].data_type == "Varchar"
    assert accepted["$", "total"] == total


def test_a_contract_from_an_upload_before_any_delivery(lake, console, page):
    register(lake)
    page.goto(console(lake) + "/profiler")
    click(page, "Upload a file")
    content = "id;<b>*city*</b>\n1;Malmö\n2;Lund\n".encode("cp1252")
    page.locator("input[type=file]").set_input_files(
        {"name": "*a*.csv", "mimeType": "text/csv", "buffer": content}
    )
    expect(page.locator(".st-key-profile_list")).to_contain_text("*a*.csv")
    wait_until_idle(page)
    click(page, "Detailed profile", "link")
    expect(page.locator(".st-key-reading")).to_contain_text("semicolon")
    screenshot(page, "profiler-detail")
    click(page, "All profiles of shop/orders")

    page.get_by_text("Generate data contract").click()
    click(page, "Display Contract")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download ODCS YAML").click()
    assert yaml.safe_load(download.value.path().read_text())["kind"] == "DataContract"
    create_contract(page)
    contract = registry_for(lake).get("shop", "orders")
    assert [name for (_, name), _ in contract.keyed_fields()] == ["id", "<b>*city*</b>"]
