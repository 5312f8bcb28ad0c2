import pytest
from playwright.sync_api import expect

from dls_core.actions.file_actions.skip import SKIP
from dls_core.trace.unresolved import unresolved_files
from tests.support.browser import screenshot, select_row, wait_until_idle
from tests.support.feeds import drop, published_rows, register, work
from tests.support.tables import act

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
    expect(dialog).to_contain_text("250 queued, in 3 batches")
    expect(dialog).to_contain_text("No worker is running")
    screenshot(page, "retrigger-result")
    assert lake.queue.depth().waiting == 250
    dialog.get_by_role("button", name="Done").click()

    work(lake)
    expect(page.locator(".st-key-box_healthy_raw")).to_contain_text("251")
    expect(page.locator(".st-key-admin_console")).to_contain_text("250 published, 0 failed again")
    assert sorted(int(row["id"]) for row in published_rows(lake)) == list(range(250))


def test_from_the_checklist_to_a_day_a_drop_and_its_timeline(lake, console, page):
    register(lake, file_type="json")
    drop(lake, "shop/orders_whole.json", '[{"id": 1}]')
    drop(lake, "shop/orders_*cut*.json", '[{"id": 1')
    drop(lake, "shop/orders_skipped.json", "[{")
    work(lake)
    act(lake, SKIP, *(file for file in unresolved_files(lake).files if "skipped" in file.file_name))

    page.set_viewport_size({"width": 390, "height": 650})
    page.goto(console(lake) + "/trace")
    title, legend = page.get_by_text("Arrivals per"), page.locator(".st-key-arrivals .legend")
    expect(legend).to_be_visible()
    assert title.bounding_box()["y"] + title.bounding_box()["height"] <= legend.bounding_box()["y"]

    page.set_viewport_size({"width": 1366, "height": 650})
    page.goto(page.url.replace("/trace", "").rstrip("/") + "/checklist")
    page.locator(".day-grid a.unpublished").click()
    page.get_by_role("button", name="Show 1 missing").click()
    expect(page.locator(".st-key-admin_console")).to_contain_text("1 file.")
    expect(page.locator(".st-key-files_table")).to_be_in_viewport(ratio=1)
    screenshot(page, "missing")
    wait_until_idle(page)
    select_row(page, "files", 0)
    expect(page.locator(".st-key-timeline")).to_contain_text("Timeline of orders_*cut*.json")
    expect(page.locator(".st-key-timeline")).to_contain_text("Failed")
    screenshot(page, "timeline")
