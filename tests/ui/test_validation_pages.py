import json

import pytest
from playwright.sync_api import expect

from dls_core.actions.contracts import write_contract
from dls_core.contracts.registry.catalog import registry_for
from tests.support import feeds
from tests.support.browser import wait_until_idle
from tests.support.events import journey
from tests.support.pages import shown_text
from tests.support.validation import DAY, deliver, promise

WINDOW = {"from": "2026-03-10", "to": "2026-03-11", "day": str(DAY)}


@pytest.fixture
def drifted(lake):
    for name in ("orders", "returns"):
        promise(lake, name, id="Integer")
    deliver(
        lake, "a", id="Varchar", coupon="Varchar", phone_1="Varchar", phone_2="Varchar", phone_3="Varchar"
    )
    deliver(lake, "b", name="returns", id="Integer", coupon="Varchar")
    feeds.register(lake, name="bare")
    return lake


def click(app, label):
    return next(button for button in app.button if button.label == label).click().run()


def metrics(app):
    return {metric.label: metric.value for metric in app.metric}


def versions(lake):
    return {name: version for (_, name), version in registry_for(lake).versions().items()}


def test_choosing_systems_reading_the_summary_and_accepting(drifted, open_page):
    app = open_page(drifted, "validation", **WINDOW)
    assert "No system is chosen" in shown_text(app)
    click(app, "Select all systems")
    expected = {"Files profiled in the window": "2", "Total deviations": "6", "🟠 Missing In Contract": "5"}
    assert metrics(app).items() >= expected.items()
    recurring, orders, unchecked = (table.value for table in app.dataframe)
    assert recurring["sources"].tolist() == ["shop/orders, shop/returns"]
    assert orders["field"].tolist() == ["id", "coupon", "phone_* (3 fields)"]
    assert unchecked["reason"].tolist() == ["No contract"]

    click(app, "Accept all")
    assert "Accepted 5 deviations" in shown_text(app)
    assert metrics(app)["Total deviations"] == "1"
    assert versions(drifted) == {"orders": 2, "returns": 1}


def test_accepting_is_refused_when_the_contract_has_moved_on(drifted, open_page):
    app = open_page(drifted, "validation", system="shop", **WINDOW)
    promise(drifted, id="Date")
    click(app, "Accept all")
    assert "HTTP 409" in shown_text(app)
    assert versions(drifted)["orders"] == 2


def test_an_operator_reads_but_cannot_change(drifted, open_page, monkeypatch):
    monkeypatch.setattr("dls_core.ui.visit.current_actor", lambda: feeds.OPERATOR)
    app = open_page(drifted, "validation", system="shop", **WINDOW)
    assert metrics(app)["Total deviations"] == "6"
    assert not [button for button in app.button if "Accept" in button.label]
    assert [tab.label for tab in open_page(drifted, "documentation").tabs] == [
        "Fields",
        "JSON",
        "ODCS",
        "Versions",
    ]


def test_a_link_opens_a_version_and_never_another_contract(drifted, open_page):
    wider = {"levels": [{"path": "$", "fields": [{"name": "id", "dataType": "Decimal"}]}]}
    write_contract(drifted, feeds.STEWARD, "shop", "returns", wider, append=False)
    app = open_page(drifted, "documentation", contract="shop/returns", version="1")
    assert app.dataframe[0].value["type"].tolist() == ["Integer"]
    assert "Version 2 is in force" in shown_text(app)
    for view, sign in {"JSON": '"dataType": "Integer"', "ODCS": "apiVersion"}.items():
        app.session_state["contract_view"] = view
        assert sign in app.run().code[0].value
    app.session_state["contract_view"] = "Versions"
    assert app.run().dataframe[1].value[["before", "after"]].values.tolist() == [["Integer", "Decimal"]]
    assert "shop/gone has no contract" in shown_text(
        open_page(drifted, "documentation", contract="shop/gone")
    )


def test_the_timeline_shows_a_files_deviations(drifted, open_page):
    drifted.file_events.append(journey("a"))
    text = shown_text(open_page(drifted, "trace", file_key="a", **WINDOW))
    assert "$.id: Integer in the contract, Varchar in the file" in text
    assert "3 fields, Varchar in the file" in text


def tick_first_row(page, table):
    page.locator(f".st-key-{table}_table").get_by_test_id("stDataFrame").click(position={"x": 16, "y": 52})


@pytest.mark.browser
def test_a_steward_accepts_a_recurring_issue_edits_and_imports(drifted, console, page):
    url = console(drifted)
    page.goto(f"{url}/validation?system=shop&day={DAY}")
    wait_until_idle(page)
    tick_first_row(page, "recurring")
    page.get_by_role("button", name="Accept for 2 source files").dblclick()
    expect(page.get_by_text("New contract version for shop/orders, shop/returns")).to_be_visible()
    wait_until_idle(page)
    assert versions(drifted) == {"orders": 2, "returns": 2}

    page.get_by_role("link", name="Open the contract, version 2").click()
    page.get_by_role("tab", name="Edit").click()
    wait_until_idle(page)
    grid = page.locator(".st-key-draft_fields_table").get_by_test_id("stDataFrame")
    grid.click(position={"x": 30, "y": 86})
    page.keyboard.press("Enter", delay=200)
    # The button moves while the table of differences above it is drawn.
    expect(page.get_by_role("button", name="Save as a new version")).to_be_visible()
    wait_until_idle(page)
    page.get_by_role("button", name="Save as a new version").dblclick()
    expect(page.get_by_role("button", name="Save as a new version")).to_have_count(0)
    wait_until_idle(page)
    assert versions(drifted)["orders"] == 3

    page.get_by_role("tab", name="Import").click()
    document = {
        "apiVersion": "v3.1.0",
        "servers": [{}],
        "schema": [{"name": "t", "properties": [{"name": "n"}]}],
    }
    file = {"name": "t.json", "mimeType": "application/json", "buffer": json.dumps(document).encode()}
    page.locator("input[type=file]").set_input_files(file)
    expect(page.get_by_text("Not used:")).to_be_visible()
    wait_until_idle(page)
    page.get_by_role("button", name="Save as a new version").click()
    expect(page.get_by_role("button", name="Save as a new version")).to_have_count(0)
    contract = registry_for(drifted).get("shop", "orders")
    assert (contract.version, [key for key, _ in contract.keyed_fields()]) == (4, [("$", "n")])
