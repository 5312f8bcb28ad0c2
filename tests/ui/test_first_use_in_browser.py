import sys

import pytest
from playwright.sync_api import expect

from dls_core.contracts.registry.catalog import registry_for
from tests.support.browser import screenshot, wait_until_idle
from tests.support.feeds import published_rows
from tests.support.servers import free_port, running

pytestmark = pytest.mark.browser


@pytest.fixture
def served(lake):
    port = free_port()
    command = [sys.executable, "-m", "dls_core", "serve", "--lake", lake.store.url(), "--port", str(port)]
    with running(command, port):
        yield f"http://127.0.0.1:{port}"


@pytest.mark.main_job
def test_from_an_empty_lake_ones_own_file_is_published_and_under_contract(lake, served, page, tmp_path):
    own = tmp_path / "Orders 2026-03-14.csv"
    own.write_text("id;customer;amount\n007;Åsa;1,50\n008;Bo;22,25\n", encoding="cp1252")
    page.set_viewport_size({"width": 1366, "height": 768})
    page.goto(served)
    screenshot(page, "first_welcome")
    page.get_by_role("button", name="Add your first source file").click()
    page.get_by_role("button", name="Start from a file").click()
    page.locator("input[type=file]").set_input_files(own)
    expect(page.get_by_role("textbox", name="File pattern")).to_have_value("Orders *.csv")
    page.get_by_role("textbox", name="System").fill("shop")
    expect(page.locator(".st-key-upload_preview")).to_contain_text("encoding: cp1252 · delimiter: semicolon")
    expect(page.locator(".st-key-upload_preview td", has_text="Åsa")).to_be_attached()
    screenshot(page, "first_form")
    page.get_by_role("button", name="Save and send the file").click()

    expect(page.get_by_text("is published to the table shop_orders")).to_be_visible(timeout=90_000)
    screenshot(page, "first_published")
    rows = sorted((row["id"], row["customer"], row["amount"]) for row in published_rows(lake))
    assert rows == [("007", "Åsa", "1,50"), ("008", "Bo", "22,25")]

    page.get_by_role("link", name="Generate its contract").click()
    wait_until_idle(page)
    screenshot(page, "first_generator")
    page.get_by_role("button", name="Create/Replace Contract").click()
    screenshot(page, "first_review")
    page.get_by_role("button", name="Register version 1").click()
    expect(page.get_by_role("dialog")).to_contain_text("The contract is registered")
    contract = registry_for(lake).get("shop", "orders")
    assert [field.data_type for field in contract.levels[0].fields] == ["Varchar", "Varchar", "Decimal"]
