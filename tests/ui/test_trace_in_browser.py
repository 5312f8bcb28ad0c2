import pytest
from playwright.sync_api import expect

from tests.support.browser import screenshot, select_row, wait_until_idle
from tests.support.feeds import drop, published_rows, register, work

pytestmark = pytest.mark.browser


def test_an_operator_cures_an_amber_box(lake, console, page):
    register(lake, name="returns")
    drop(lake, "shop/returns_1.csv", "id\n1\n")
    for number in range(250):
        drop(lake, f"shop/orders_{number}.csv", f"id,amount\n{number},5\n")
    work(lake)
    register(lake)

    page.goto(console(lake) + "/trace")
    expect(page.locator(".st-key-box_loss_raw")).to_contain_text("Possible loss")
    wait_until_idle(page)
    page.locator(".st-key-url_last_seen_on input").click()
    page.get_by_role("option", name="Landing").click()
    page.keyboard.press("Escape")
    expect(page.locator(".st-key-admin_console")).to_contain_text("250 files")
    assert "last_seen_on=landing" in page.url
    wait_until_idle(page)

    page.get_by_role("button", name="Load Raw").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("250 files will be sent")
    screenshot(page, "retrigger-plan")
    dialog.get_by_role("button", name="Send 250 files").dblclick()
    expect(dialog).to_contain_text("250 queued and 0 failed, in 3 batches")
    screenshot(page, "retrigger-result")
    assert lake.queue.depth().waiting == 250
    dialog.get_by_role("button", name="Done").click()

    work(lake)
    expect(page.locator(".st-key-box_healthy_raw")).to_contain_text("251")
    expect(page.locator(".st-key-admin_console")).to_contain_text("250 of 250 have reached Published")
    assert sorted(int(row["id"]) for row in published_rows(lake)) == list(range(250))


def test_from_the_checklist_to_a_day_a_drop_and_its_timeline(lake, console, page):
    register(lake, file_type="json")
    drop(lake, "shop/orders_whole.json", '[{"id": 1}]')
    drop(lake, "shop/orders_*cut*.json", '[{"id": 1')
    work(lake)

    page.goto(console(lake) + "/checklist")
    page.locator(".day-grid a.delivered").click()
    page.get_by_role("button", name="Show 1 missing").click()
    expect(page.locator(".st-key-admin_console")).to_contain_text("1 file.")
    wait_until_idle(page)
    select_row(page, "files", 0)
    expect(page.locator(".st-key-timeline")).to_contain_text("Timeline of orders_*cut*.json")
    expect(page.locator(".st-key-timeline")).to_contain_text("Failed")
    screenshot(page, "timeline")
