"""With sign-in on, no delivered value reaches an operator: on no page, export, preview or alert."""

from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from dls_core.actions.quality import save_monitor, save_rule
from dls_core.health.watchers.watch import watch
from dls_core.quality.monitors.monitor import Monitor
from dls_core.quality.rules.rule import Rule
from dls_core.ui.navigation import PAGES
from tests.support.browser import screenshot, wait_until_idle
from tests.support.contracts import contract_json
from tests.support.feeds import STEWARD, drop, register, work
from tests.support.holds import put_contract
from tests.support.sign_in import console_with_sign_in, running_provider, sign_in
from tests.support.worker import errors, events

pytestmark = [pytest.mark.browser, pytest.mark.slow]

WORD, NUMBER = "marzipan", "86753091"
MARKERS = (WORD, NUMBER, "86,753,091", "867.530")
HEADER = "id;flavour;pay\n"
DELIVERIES = {
    "good": f"{HEADER}1;{WORD};{NUMBER}\n",
    "new_field": f"id;flavour;pay;note\n2;{WORD};1;{WORD}\n",
    "blocked": f"{HEADER}3;{WORD};-{NUMBER}\n",
    "misfit": f"{HEADER}4;{WORD};{WORD}\n",
    "ragged": f"{HEADER}5;{WORD}\n",
    "no_header": f"{WORD};{WORD}s;x{NUMBER}\na;b;c\n",
    "two_readings": f"{HEADER}6;{WORD};867.530\n",
    "trailer": f"{HEADER}7;a;1\n8;b;2\nTRAILER {WORD};2;\n",
    "repeated_key": f"{HEADER}{NUMBER};{WORD};1\n{NUMBER};{WORD};2\n",
}
RULES = [
    Rule(name="Never negative", strength="strong", metric="min", columns=["pay"], expect=">= 0"),
    Rule(name="Highest pay", metric="max", columns=["pay"], expect="< 5"),
    Rule(name="Flavours", metric="group_count", columns=["flavour"], expect="> 5"),
    Rule(
        name="Known", metric="invalid_count", columns=["flavour"], values=["a"], expect="= 0", keep_rows=True
    ),
    Rule(
        name="Query",
        metric="sql",
        sql="select max(pay) from (select pay, count(*) n from ${tableName} group by 1)",
        expect="< 5",
    ),
    Rule(name="Broken", metric="sql", sql="select sum(cast(flavour as int)) from ${tableName}", expect="= 0"),
]


@pytest.fixture
def planted(lake, webhook):
    register(lake, expected_per_day=1, target={"method": "merge", "keys": ["id"]})
    put_contract(lake, contract_json(id="Integer", flavour="Varchar", pay="Integer"))
    for rule in RULES:
        save_rule(lake, STEWARD, "shop_orders", rule, 0)
    monitor = Monitor(name="gate", table="shop_orders", trigger="publish", rules=[one.name for one in RULES])
    save_monitor(lake, STEWARD, monitor, 0)
    for name, content in DELIVERIES.items():
        drop(lake, f"shop/orders_{name}", content)
    drop(lake, "stray.csv", f"{WORD}\n")
    work(lake)
    watch(lake)
    assert len(errors(lake)) == len(DELIVERIES) - 1
    return {event.file_name: event.file_key for event in events(lake)}


def views(keys):
    quality = {"table": "shop_orders"}
    yield from ((view.path, {}) for view in PAGES)
    yield from (("trace", {"file_key": key}) for key in keys.values())
    yield "profiler", {"sourcefile": "shop/orders", "all_profiles": "on", "generate": "on"}
    yield "profiler", {"profile": keys["orders_misfit"]}
    yield "validation", {"system": "shop", "open": "shop/orders"}
    yield "documentation", {"contract": "shop/orders"}
    yield "quality", quality
    yield "quality", quality | {"file_key": keys["orders_blocked"]}


def open_all(page):
    """Every tab and closed section, and every export that is then in view."""
    for tab in [None, *page.get_by_role("tab").all()]:
        if tab and tab.is_visible():
            tab.click()
            wait_until_idle(page)
        for _ in range(page.locator("details:not([open]) > summary:visible").count()):
            page.locator("details:not([open]) > summary:visible").first.click()
            wait_until_idle(page)
        for button in page.get_by_role("button", name="Export CSV").all():
            if button.is_visible() and button.is_enabled() and "file_key" not in page.url:
                with page.expect_download() as download:
                    button.click()
                yield download.value.path().read_bytes()


def test_no_marker_reaches_an_operator_though_a_steward_sees_them(lake, planted, webhook, page, tmp_path):
    sent = bytearray()
    page.on("websocket", lambda socket: socket.on("framereceived", sent.extend))
    page.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda route: route.abort())
    assert webhook.alerts and not [one for one in MARKERS if one in repr(webhook.alerts)]

    with running_provider() as provider, console_with_sign_in(lake, tmp_path, provider) as url:
        sign_in(page, f"{url}/settings", "operator")
        expect(page.locator(".st-key-account")).to_contain_text("Operator")
        exports = 0
        for path, parameters in views(planted):
            page.goto(f"{url}/{path}?{urlencode(parameters | {'refresh': 'off'})}")
            wait_until_idle(page)
            exported = list(open_all(page))
            exports += len(exported)
            expect(page.locator("body"), page.url).not_to_contain_text("Something went wrong")
            assert not [one for one in MARKERS if one.encode() in b"".join([sent, *exported])], page.url
        assert exports > 5 and b"orders_two_readings" in sent

        page.context.clear_cookies()
        sign_in(page, f"{url}/trace?file_key={planted['orders_good']}", "steward")
        page.get_by_text("Look at the file").click()
        expect(page.locator("td", has_text=WORD)).to_be_attached()
        screenshot(page, "file_contents")
        assert WORD.encode() in sent and NUMBER.encode() in sent
