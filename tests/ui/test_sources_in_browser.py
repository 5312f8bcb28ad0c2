import pytest
from playwright.sync_api import expect

from tests.support.browser import screenshot, select_row, wait_until_idle
from tests.support.feeds import drop, published_rows, register, work

pytestmark = pytest.mark.browser


def test_an_unmatched_file_is_adopted_loaded_and_receipted(lake, console, page):
    drop(lake, "shop/orders_2026-03-14.csv", "id\n007\n")
    work(lake)
    page.goto(console(lake) + "/sources")
    page.get_by_role("button", name="Add a source file for").click()
    expect(page.get_by_role("textbox", name="File pattern")).to_have_value("shop/orders_*.csv")
    screenshot(page, "sources_form")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    wait_until_idle(page)
    page.get_by_role("button", name="Load Raw").click()
    page.get_by_role("button", name="Send 1 file").click()
    page.get_by_role("button", name="Done").click()
    work(lake)
    assert [row["id"] for row in published_rows(lake)] == ["007"]

    page.get_by_role("link", name="System Health").click()
    wait_until_idle(page)
    select_row(page, "actions", 0)
    # The visitor's own receipt, and that of the selected action.
    expect(page.get_by_test_id("stAlert").filter(has_text="1 published, 0 failed again")).to_have_count(2)


def test_a_source_file_is_edited_without_loss_paused_and_removed(lake, console, page):
    before = register(
        lake,
        weekdays=["mon"],
        due_by="06:00",
        expected_per_day=1,
        days_of_month=[1, "last"],
        holidays=["US-NY", "2026-12-24"],
        timezone="Asia/Tokyo",
        date_lag_days=0,
        paused=True,
        paused_until="2001-01-01",
        pause_reason="Moving",
        owner="Ann",
        contact="a@example.com",
        description="Two\nlines",
        ignore_before="2001-01-01",
        profile=False,
        options={
            "encoding": "cp1252",
            "delimiter": "\t",
            "skip_rows": 0,
            "header": False,
            "null_values": ["", "n/a"],
        },
        target={
            "table": "t",
            "method": "merge",
            "keys": ["id"],
            "partition_by": ["day"],
            "allow_empty": True,
        },
    )
    page.goto(console(lake) + "/sources")
    wait_until_idle(page)
    select_row(page, "sourcefiles", 0)
    page.get_by_role("button", name="Edit").click()
    expect(page.locator(".st-key-sourcefile_table input")).to_have_attribute("placeholder", "shop_orders")
    page.get_by_role("textbox", name="File pattern").fill("new/*")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert lake.sourcefiles() == [before.model_copy(update={"pattern": "new/*"})]

    page.get_by_role("button", name="Pause").click()
    page.get_by_role("textbox", name="Reason for the pause").fill("Stocktaking")
    page.get_by_role("dialog").get_by_role("button", name="Pause").click()
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    [paused] = lake.sourcefiles()
    assert (paused.paused, paused.paused_until, paused.pause_reason) == (True, None, "Stocktaking")
    page.get_by_role("button", name="Remove").click()
    page.get_by_role("dialog").get_by_role("button", name="Remove").click()
    expect(page.get_by_text("No source file yet")).to_be_visible()
