import hashlib
import re
from dataclasses import replace
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from dls_core.actions.contracts import write_contract
from dls_core.holds.hold import Cause
from dls_core.lake.clock import utc_now
from dls_core.lake.lake import open_lake
from dls_core.lake.queue.messages import decode_messages
from dls_core.publishing.failures import ErrorType
from dls_core.trace.causes import cause_words
from dls_core.trace.publishes import failure_groups
from tests.support import feeds
from tests.support.browser import screenshot, select_row, wait_until_idle
from tests.support.contracts import contract_json, contract_of
from tests.support.events import journey, publish
from tests.support.feeds import drop, published_rows, register, work
from tests.support.pages import errors_of, shown_text


def test_an_empty_window_does_not_look_healthy(lake, open_page):
    app = open_page(lake, "publishes")
    assert "No publish has started" in shown_text(app)
    assert not app.metric


@pytest.mark.parametrize(("actor", "buttons"), [(feeds.ADMIN, 3), (feeds.OPERATOR, 0)])
def test_another_writers_operations_are_shown_but_cannot_be_acted_on(
    lake, open_page, monkeypatch, actor, buttons
):
    monkeypatch.setattr("dls_core.ui.visit.current_actor", lambda: actor)
    feeds.configure(lake, zone_names={"published": "Gold"})
    at = utc_now() - timedelta(hours=2)
    bare = replace(publish("d", "failed", at), file_key=None, system=None, rows_inserted=None)
    lake.publish_events.append(
        [publish("a", "Success", at), publish("b", "loading", at), publish("c", "fail", at), bare]
    )
    app = open_page(lake, "publishes", status="nonsense")
    assert set(app.dataframe[-1].value["verdict"]) == {"✅ Gold", "⏳ loading, for 2 hours", "🔴 Failed"}
    assert "Only another pipeline has traced 1 file" in shown_text(app)
    assert [button.disabled for button in app.button if button.label.endswith("1 file")] == [True] * buttons
    assert all("another pipeline" in button.help for button in app.button if button.disabled)
    assert not errors_of(app)


def test_a_group_whose_files_were_published_meanwhile_offers_no_fix(lake, open_page, monkeypatch):
    at = utc_now() - timedelta(hours=2)
    lake.publish_events.append([publish("a", "failed", at)])

    def listed_and_then_published(*arguments):
        groups = failure_groups(*arguments)
        lake.publish_events.append([publish("a", "Success", at + timedelta(minutes=1))])
        return groups

    monkeypatch.setattr("dls_core.ui.trace.publish_failures.failure_groups", listed_and_then_published)
    app = open_page(lake, "publishes")
    assert not [button.label for button in app.button if button.label.startswith("Restart")]
    assert "These files have moved on" in shown_text(app)
    assert not errors_of(app)


def confirm(page, label):
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("button", name=label).dblclick()
    expect(dialog).to_contain_text("queued, in 1 batch")
    dialog.get_by_role("button", name="Done").click()
    expect(dialog).to_have_count(0)


def refresh(page):
    page.get_by_role("button", name="Refresh").click()
    wait_until_idle(page)


@pytest.mark.browser
def test_an_admin_cures_a_group_of_failures_and_then_an_expired_file(lake, console, page):
    register(lake)
    write_contract(lake, feeds.STEWARD, "shop", "orders", contract_json(amount="Integer"), append=False)
    then = utc_now() - timedelta(days=5)
    drop(lake, "shop/orders_old.csv", "amount\n9.5\n", then - timedelta(minutes=1))
    work(open_lake(lake.store.url(), lambda: then))
    for number in range(3):
        drop(lake, f"shop/orders_{number}.csv", f"amount\n{number}.5\n")
    work(lake)

    page.goto(console(lake) + "/publishes?window=7d&refresh=off")
    expect(page.get_by_test_id("stCode")).to_contain_text('Field "amount" of $ is Integer in the contract')
    screenshot(page, "failure-group")
    deviations = page.get_by_role("link", name="Review and accept the deviations")
    expect(deviations).to_have_attribute("href", re.compile(r"validation\?.*sourcefile=shop%2Forders"))
    page.get_by_role("link", name="Contract of shop/orders").click()
    page.get_by_role("tab", name="Import").click()
    wider = contract_of(amount="Decimal").model_dump_json(by_alias=True).encode()
    page.locator("input[type=file]").set_input_files(
        {"name": "c.json", "mimeType": "application/json", "buffer": wider}
    )
    page.get_by_role("button", name="Save as a new version").click()
    page.get_by_role("link", name="Show the failed publishes").click()

    page.get_by_role("button", name="Restart 4 files").click()
    expect(page.get_by_role("dialog")).to_contain_text("1 file left out")
    confirm(page, "Send 3 files")
    work(lake)
    refresh(page)
    expect(page.get_by_text("3 published, 0 failed again, 0 still waiting")).to_be_visible()
    assert len(published_rows(lake)) == 3

    select_row(page, "publishes", 0)
    expect(page.get_by_role("button", name="Re-publish selected")).to_be_disabled()
    expect(page.get_by_role("button", name="Restart File(s)")).to_be_disabled()
    page.get_by_role("link", name="Open in DLS Trace for Load Trusted").last.scroll_into_view_if_needed()
    screenshot(page, "expired-file")
    page.get_by_role("link", name="Open in DLS Trace for Load Trusted").last.click()
    expect(page.locator(".st-key-timeline")).to_contain_text("Timeline of orders_old.csv")
    wait_until_idle(page)
    page.get_by_role("button", name="Load Trusted").click()
    confirm(page, "Send 1 file")
    work(lake)
    assert sorted(float(row["amount"]) for row in published_rows(lake)) == [0.5, 1.5, 2.5, 9.5]


@pytest.mark.browser
def test_sorting_filtering_and_refreshing_never_move_a_selection(lake, console, page):
    start = utc_now() - timedelta(hours=3)

    def arrive(numbers):
        times = {f"k{number}": start + timedelta(minutes=number) for number in numbers}
        lake.file_events.append([row for key, at in times.items() for row in journey(key, "trusted", at)])
        lake.publish_events.append(
            [replace(publish(key, "failed", at), target_table=f"t_{key}") for key, at in times.items()]
        )

    def sort_and_read_first_table():
        grid = page.locator(".st-key-publishes_table")
        grid.get_by_test_id("stDataFrame").click(position={"x": 90, "y": 16})
        wait_until_idle(page)
        return grid.get_by_test_id("glide-cell-6-0").text_content()

    arrive(range(5))
    page.goto(console(lake) + "/publishes?refresh=off")
    wait_until_idle(page)
    assert sort_and_read_first_table() == "t_k0"
    select_row(page, "publishes", 1)
    arrive(range(5, 70))
    refresh(page)
    assert sort_and_read_first_table() == "t_k69", "A table of several pages must not sort one of them"
    select_row(page, "publishes", 0)
    page.get_by_role("textbox", name="Search").fill("t_k3")
    page.keyboard.press("Enter")
    wait_until_idle(page)
    page.get_by_role("button", name="Re-publish selected").click()
    expect(page.get_by_role("dialog")).to_contain_text("2 files will be sent")
    arrive([70])
    confirm(page, "Send 2 files")
    sent = [decode_messages(message.body)[0].request.file_key for message in lake.queue.receive(100)]
    assert sorted(sent) == ["k1", "k69"]


@pytest.mark.slow
def test_failures_have_plain_words_and_the_log_finds_file_names_and_error_types(lake, open_page):
    assert all(" " in cause_words(cause) for cause in (*ErrorType, *Cause))
    at = utc_now() - timedelta(hours=1)
    lake.file_events.append(journey("a", "trusted", at, file_name="New.csv") + journey("c", "trusted", at))
    lake.file_events.append(journey("b", "trusted", at - timedelta(days=40), file_name="Old.csv"))
    failed = replace(publish("a", "failed", at), error_type="RepeatedMergeKey")
    lake.publish_events.append([failed, publish("b", "published", at), publish("c", "published", at)])
    for search, name in {"new.CSV": "New.csv", "old": "Old.csv", "RepeatedMergeKey": "New.csv"}.items():
        app = open_page(lake, "publishes", search=search, window="7d")
        assert list(app.dataframe[-1].value["file_name"]) == [name]
    assert any(re.search("A merge key is repeated.*RepeatedMergeKey", one.label) for one in app.expander)


@pytest.mark.browser
def test_a_skipped_file_leaves_the_selection_with_its_group(lake, console, page):
    register(lake)
    write_contract(lake, feeds.STEWARD, "shop", "orders", contract_json(amount="Integer"), append=False)
    for number in range(3):
        drop(lake, f"shop/orders_{number}.csv", f"amount\n{number}.5\n")
    work(lake)
    group = f"failures_{hashlib.sha256(b'ValueDoesNotFit').hexdigest()[:12]}"

    page.goto(console(lake) + "/publishes?refresh=off")
    wait_until_idle(page)
    select_row(page, group, 0)
    page.get_by_role("button", name="Skip 1 selected file").click()
    confirm(page, "Skip 1 file")
    work(lake)
    refresh(page)
    expect(page.get_by_role("button", name="Skip 2 files")).to_be_visible()
    select_row(page, group, 0)
    page.get_by_role("button", name="Restart 1 selected file").click()
    confirm(page, "Send 1 file")
    work(lake)
    refresh(page)
    expect(page.get_by_text("0 published, 1 failed again, 0 still waiting")).to_be_visible()
