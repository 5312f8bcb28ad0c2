from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browser import screenshot, select_row, wait_until_idle
from tests.support.feeds import drop, published_rows, register, work

pytestmark = pytest.mark.browser


def customers(lake):
    return sorted(row["customer"] for row in published_rows(lake))


def test_a_strong_rule_from_the_gallery_blocks_a_bad_file_and_alerts_once(lake, webhook, console, page):
    register(lake)
    drop(lake, "shop/orders_1.csv", "id,customer\n1,a\n")
    work(lake)
    url = console(lake)
    page.goto(url + "/quality")
    wait_until_idle(page)
    select_row(page, "quality_tables", 0)
    page.get_by_role("button", name="Add from gallery").click()
    page.get_by_role("button", name="No nulls").click()
    wait_until_idle(page)
    page.get_by_role("combobox", name="Column").click()
    page.get_by_role("option", name="customer").click()
    page.get_by_role("dialog").get_by_text("Strong", exact=True).click()
    wait_until_idle(page)
    expect(page.get_by_role("checkbox", name="each delivery before it is published")).to_be_checked()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    wait_until_idle(page)

    page.get_by_role("tab", name="Test run").click()
    page.get_by_role("button", name="Run test").click()
    expect(page.get_by_text("The null count of customer is 0")).to_be_visible()
    expect(page.get_by_text("Range: delivery")).to_be_visible()
    assert webhook.alerts == []

    drop(lake, "shop/orders_2.csv", "id,customer\n2,b\n")
    drop(lake, "shop/orders_3.csv", "id,customer\n3,c\n4711,\n")
    work(lake)
    work(lake)
    assert customers(lake) == ["a", "b"]
    (alert,) = webhook.wait_for(1)
    assert "No nulls: customer" in alert["detail"]

    page.goto(f"{url}/quality?{alert['url'].partition('?')[2]}")
    expect(page.get_by_text("orders_3.csv").first).to_be_visible()
    expect(page.get_by_text("Blocked").first).to_be_visible()
    expect(page.get_by_text("1 problem row kept")).to_be_visible()
    screenshot(page, "quality_blocked")
    with page.expect_download() as download:
        page.get_by_role("button", name="Export CSV").first.click()
    header, row = Path(download.value.path()).read_text("utf-8-sig").splitlines()
    assert header.startswith('"id","customer"')
    assert row.startswith('"4711",,')

    page.get_by_role("button", name="All runs").click()
    wait_until_idle(page)
    screenshot(page, "quality_runs")
    select_row(page, "runs", 2)
    expect(page.get_by_text("The null count of customer is 0")).to_be_visible()

    drop(lake, "shop/orders_4.csv", "id,customer\n5,d\n")
    work(lake)
    work(lake)
    assert customers(lake) == ["a", "b", "d"]
    assert [one["change"] for one in webhook.wait_for(2)] == ["started", "recovered"]
