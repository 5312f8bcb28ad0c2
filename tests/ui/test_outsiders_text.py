"""One lake in which every name, value and error is markup, seen on every page and in every export."""

import csv
import io
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from dls_core.actions.contracts import write_contract
from dls_core.actions.quality import save_monitor, save_rule
from dls_core.health.watchers.watch import watch
from dls_core.quality.monitors.monitor import Monitor
from dls_core.quality.rules.rule import Rule
from dls_core.ui.navigation import PAGES
from tests.support.browser import screenshot, select_row, wait_until_idle
from tests.support.contracts import contract_json
from tests.support.events import event, publish
from tests.support.feeds import STEWARD, configure, drop, register, work
from tests.support.worker import operations

pytestmark = pytest.mark.browser

# It can be a file's name. Each piece of markup holds "zq", so what it would become is easy to find.
NAME = """=<img src=zq> **zq** ![zq](zq) [zq](zq) `zq` $zq$ :red[zq] :smile: "q' &lt; www.zq.test"""
TEXT = f"{NAME} <b>zq</b> <a href='/zq'>zq</a> http://127.0.0.1:0/zq :material/bolt: a@zq.test -> %{{y}}"
ZONE = "=<i>zq</i> **zq** [zq](zq) $zq$ :red[zq]"
TABLE = "shop_orders"

_CAME_ALIVE = """() => [...document.querySelectorAll('body *')].filter(one =>
    one.matches('img[src*=zq], .katex')
    || (one.matches('a') && /^[^?#]*zq/.test(one.getAttribute('href') ?? ''))
    || one.textContent === 'zq'
    || (!one.children.length && /😄|^bolt$/.test(one.textContent))
).map(one => one.outerHTML.slice(0, 200))"""
_VIEWS = {
    "trace": ({}, [NAME, ZONE]),
    "checklist": ({}, ["shop/orders"]),
    "publishes": ({}, [TEXT]),
    "health": ({}, [NAME, ZONE]),
    "profiler": ({"sourcefile": "shop/orders", "all_profiles": "on"}, [NAME, TEXT]),
    "validation": ({"system": "shop", "open": "shop/orders"}, [TEXT]),
    "quality": ({"table": TABLE}, [NAME]),
    "documentation": ({"contract": "shop/orders"}, [TEXT]),
    "sources": ({}, [NAME, ZONE]),
    "alerts": ({}, [NAME]),
    "settings": ({}, [ZONE]),
}


@pytest.fixture
def address(lake, console, webhook):
    configure(lake, zone_names=dict.fromkeys(("landing", "raw", "trusted", "published"), ZONE))
    register(lake, pattern="shop/**", expected_per_day=1)
    contract = contract_json(**{TEXT: {"dataType": "Varchar", "description": TEXT}, NAME: "Integer"})
    contract["levels"][0]["description"] = TEXT
    write_contract(lake, STEWARD, "shop", "orders", contract, append=False)
    rule = Rule(
        name=NAME,
        description=TEXT,
        strength="strong",
        metric="invalid_count",
        columns=[TEXT],
        values=[TEXT],
        expect="= 0",
        keep_rows=True,
    )
    save_rule(lake, STEWARD, TABLE, rule, 0)
    save_monitor(lake, STEWARD, Monitor(name=NAME, table=TABLE, trigger="publish", rules=[NAME]), 0)
    deliveries = {"good": [TEXT, 1, TEXT], "misfit": [TEXT, TEXT, TEXT], "stopped": [f"{TEXT}!", 2, TEXT]}
    for name, row in deliveries.items():
        content = io.StringIO()
        csv.writer(content).writerows([[TEXT, NAME, f"{TEXT} new"], row])
        drop(lake, f"shop/{NAME}/{NAME} {name}.csv", content.getvalue())
    drop(lake, f"{NAME}/{NAME}.csv", "a\n1\n")
    work(lake)
    assert {one.error_type for one in operations(lake)} == {None, "ValueDoesNotFit", "QualityBlocked"}
    assert any(NAME in alert["title"] for alert in webhook.alerts)
    _append_as_another_pipeline(lake)
    watch(lake)
    return console(lake)


def test_markup_stays_text_on_every_page(address, page):
    for view in PAGES:
        parameters, typed = _VIEWS[view.path]
        open_view(page, address, view.path, **parameters)
        screenshot(page, f"markup_{view.path}")
        stays_text(page, *typed)
        _FURTHER.get(view.path, lambda _: None)(page)
    page.set_content("<b>zq</b> and <a href='/zq'>a link</a>")
    assert len(page.evaluate(_CAME_ALIVE)) == 2


def test_no_export_holds_a_formula(address, page):
    for path in (
        "trace",
        "publishes",
        "health",
        "profiler",
        "validation",
        "documentation",
        "sources",
        "alerts",
    ):
        open_view(page, address, path, **_VIEWS[path][0])
        cells = list(exported_cells(page))
        assert [cell for cell in cells if cell.lstrip().startswith("=")] == [], path
        assert any(NAME in cell for cell in cells), path
    open_view(page, address, "quality", table=TABLE, tab="runs")
    select_row(page, "runs", 0)
    problem_row = {f"'{TEXT}", f"'{TEXT}!"}
    assert problem_row <= set(exported_cells(page))


def _timeline(page):
    select_row(page, "files", 0)
    stays_text(page, "Timeline of =")


def _failure_and_dialog(page):
    if not page.locator("[class*=st-key-failures_] details[open]").count():
        page.locator("[class*=st-key-failures_] summary").first.click()
    click(page, "Recover")
    expect(page.get_by_role("dialog")).to_be_visible()
    stays_text(page)


def _charts_and_review(page):
    for chart, typed in (("distribution", TEXT), ("course", NAME)):
        page.locator(f".st-key-{chart} .bars .point").first.hover(force=True)
        expect(page.locator(f".st-key-{chart} .hoverlayer")).to_contain_text(typed)
        stays_text(page)
    page.get_by_text("Generate data contract").click()
    click(page, "Create/Replace Contract")
    expect(page.get_by_role("dialog")).to_contain_text("Backtest")
    stays_text(page)
    click(page, "Close")
    click(page, "Upload a file")
    # A browser sends a double quote in a file's name as %22.
    name = NAME.replace('"', "")
    page.locator("[role=dialog] input[type=file]").set_input_files(
        {"name": name, "mimeType": "text/csv", "buffer": b"\n"}
    )
    expect(page.get_by_role("dialog")).to_contain_text(f"{name}: The file is empty")
    stays_text(page)


def _tabs_dialog_and_toast(page):
    click(page, "Remove")
    expect(page.get_by_role("dialog")).to_contain_text(f"Remove {NAME}?")
    stays_text(page)
    click(page, "Close")
    page.get_by_role("button", name="Disable").click()
    expect(page.get_by_test_id("stToast")).to_contain_text(NAME[:30])
    stays_text(page)
    for tab in ("Columns", "Monitors"):
        click(page, tab, "tab")
        stays_text(page, NAME)
    click(page, "Run history", "tab")
    select_row(page, "runs", 0)
    stays_text(page, TEXT)


_FURTHER = {
    "trace": _timeline,
    "publishes": _failure_and_dialog,
    "profiler": _charts_and_review,
    "quality": _tabs_dialog_and_toast,
}


def _append_as_another_pipeline(lake):
    now, names = lake.clock(), {"system": TEXT, "sourcefile": TEXT}
    described = {**names, "file_name": TEXT, "file_type": TEXT}
    steps = [event(TEXT, "landing", now, **described), event(TEXT, "raw", now, error=TEXT, **described)]
    lake.file_events.append(steps)
    texts = dict.fromkeys(("source_level", "target_table", "target_method", "error_type", "error"), TEXT)
    operations = [publish(TEXT, "failed", now), publish(NAME, TEXT, now)]
    lake.publish_events.append([replace(one, **names, **texts) for one in operations])


def open_view(page, address, path, **parameters):
    page.goto(f"{address}/{path}?{urlencode(parameters | {'refresh': 'off'})}")
    wait_until_idle(page)


def click(page, name, role="button"):
    page.get_by_role(role, name=name).first.click()
    wait_until_idle(page)


def stays_text(page, *typed):
    # A grid lists its cells a moment after it has drawn them.
    for text in typed:
        expect(page.locator("body"), page.url).to_contain_text(text)
    expect(page.locator("body"), page.url).not_to_contain_text("Something went wrong")
    assert page.evaluate(_CAME_ALIVE) == [], page.url


def exported_cells(page):
    for button in page.get_by_role("button", name="Export CSV").all():
        if button.is_enabled():
            with page.expect_download() as download:
                button.click()
            text = Path(download.value.path()).read_text("utf-8-sig")
            yield from (cell for row in csv.reader(io.StringIO(text)) for cell in row)
