from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browser import screenshot, select_row, wait_until_idle
from tests.support.feeds import register, work
from tests.support.holds import deliver, table

pytestmark = pytest.mark.browser


@pytest.fixture
def wrong(lake, page):
    page.set_viewport_size({"width": 1366, "height": 768})
    register(lake, target={"method": "overwrite"})
    deliver(lake, "id\n1\n2\n", "orders_20250301.csv")
    return deliver(lake, "id\n9\n", "orders_20250302.csv")


def test_three_clicks_and_a_reason_withdraw_a_file_and_restart_takes_that_back(lake, wrong, console, page):
    page.goto(console(lake) + "/trace")
    wait_until_idle(page)
    timeline, dialog = page.locator(".st-key-timeline"), page.get_by_role("dialog")
    select_row(page, "files", 0)
    timeline.get_by_role("button", name="Withdraw").click()
    expect(dialog.get_by_role("row").last.get_by_role("cell")).to_have_text(
        ["shop_orders", "1", "1", "2", "2"]
    )
    expect(dialog.get_by_role("button", name="Withdraw 1 file")).to_be_disabled()
    dialog.get_by_role("textbox", name="Reason").fill("Test data")
    screenshot(page, "withdraw-plan")
    dialog.get_by_role("button", name="Withdraw 1 file").click()
    expect(dialog).to_contain_text("1 still waiting for a worker")
    work(lake)
    expect(dialog).to_contain_text("1 of 1 file withdrawn")
    assert table(lake, "id") == [("1",), ("2",)]

    dialog.get_by_role("button", name="Done").click()
    expect(page.locator(".st-key-box_healthy_published")).to_contain_text("1 left out on purpose")
    timeline.get_by_role("button", name="Restart").scroll_into_view_if_needed()
    screenshot(page, "withdrawn")
    timeline.get_by_role("button", name="Restart").click()
    dialog.get_by_role("button", name="Send 1 file").click()
    expect(dialog).to_contain_text("1 queued")
    work(lake)
    assert table(lake, "id") == [("9",)]


def test_a_purge_on_publisher_trace_is_typed_and_names_the_landing_object(lake, wrong, console, page):
    page.goto(console(lake) + "/publishes")
    wait_until_idle(page)
    select_row(page, "publishes", 0)
    page.get_by_role("button", name="Purge File(s)").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("This cannot be undone")
    expect(dialog).to_contain_text(wrong.landing_url)
    dialog.get_by_role("textbox", name="Reason").fill("Personal data")
    wait_until_idle(page)
    expect(dialog.get_by_role("button", name="Purge 1 file")).to_be_disabled()
    dialog.get_by_role("textbox", name="to confirm").fill("purge")
    screenshot(page, "purge-plan")
    dialog.get_by_role("button", name="Purge 1 file").click()
    expect(dialog).to_contain_text("still waiting")
    work(lake)
    expect(dialog).to_contain_text("1 of 1 file purged")
    expect(dialog).to_contain_text(wrong.landing_url)
    assert not Path(wrong.raw_url).exists()


def test_an_edit_is_confirmed_and_its_rebuild_is_followed(lake, wrong, console, page):
    page.goto(console(lake) + "/sources")
    wait_until_idle(page)
    select_row(page, "sourcefiles", 0)
    page.get_by_role("button", name="Edit").click()
    page.get_by_role("tab", name="Target").click()
    page.locator(".st-key-sourcefile_method input").click()
    page.get_by_role("option", name="replace_day").click()
    screenshot(page, "edit-form")
    page.get_by_role("button", name="Save").click()
    page.get_by_role("button", name="Back").click()
    wait_until_idle(page)
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_role("dialog")).to_contain_text("This rebuilds shop_orders")
    screenshot(page, "edit-plan")
    page.get_by_role("button", name="Save and rebuild").click()
    expect(page.locator(".st-key-rebuilds")).to_contain_text("waiting for a worker")
    screenshot(page, "rebuild-waiting")
    work(lake)
    expect(page.locator(".st-key-rebuilds")).to_contain_text("shop_orders: rebuilt")
    assert table(lake, "id") == [("1",), ("2",), ("9",)]
