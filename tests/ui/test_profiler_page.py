import json

import pytest

from dls_core.contracts.registry import registry_for
from dls_core.trace.profiles.contract_draft import draft_of
from dls_core.ui.contracts.contract_review import Review
from dls_core.ui.visit import Visit
from tests.support import feeds
from tests.support.pages import shown_text
from tests.support.stored_profiles import agree, everything, field, store

WINDOW = {"from": "2026-03-10", "to": "2026-03-11"}


@pytest.fixture
def source(lake):
    store(
        lake,
        "a",
        1,
        [field("email", "secret-a"), field("id", 1)],
        notes=("One *note*.",),
        decisions={"separator": ";"},
    )
    store(lake, "b", 2, [field("email", "secret-b"), field("total", 5)])
    return feeds.register(lake, file_type="json")


def table_with(app, column):
    return next(frame.value for frame in app.dataframe if column in frame.value)


def fields(app):
    return table_with(app, "types")["field"].tolist()


def with_generator(app):
    app.session_state["generator"] = True
    return app.run()


def test_empty_states_say_the_next_step(lake, open_page):
    assert "Add one" in shown_text(open_page(lake, "profiler"))
    feeds.register(lake)
    assert "Choose a longer window, or upload a file" in shown_text(open_page(lake, "profiler"))
    assert "Choose a system" in shown_text(open_page(lake, "profiler", sourcefile="shop/gone"))
    assert "no such profile" in shown_text(open_page(lake, "profiler", profile="gone"))


def test_the_pickers_live_in_the_url(lake, source, open_page):
    feeds.register(lake, "bank", "rates")
    app = open_page(lake, "profiler", **WINDOW)
    app.selectbox("profiler_system").select("shop").run()
    assert app.query_params["sourcefile"] in ("shop/orders", ["shop/orders"])
    assert fields(app) == ["email", "total"]


def test_a_selection_stays_with_its_files_when_a_newer_one_arrives(lake, source, open_page):
    app = open_page(lake, "profiler", **WINDOW)
    app.checkbox("profile_a").check().run().checkbox("profile_b").uncheck().run()
    store(lake, "c", 3, [field("other", 1)])
    assert fields(app.run()) == ["email", "id"]
    assert set(fields(app.checkbox("url_all_profiles").check().run())) == {"email", "id", "total", "other"}


def test_the_filter_builder_combines_conditions(lake, source, open_page):
    app = open_page(lake, "profiler", all_profiles="on", fields_where="types:is:integer", **WINDOW)
    assert fields(app) == ["id", "total"]
    app.button("fields_add_condition").click().run()
    app.selectbox("fields_condition_1_column").select("max").run()
    app.selectbox("fields_condition_1_operator").select("is above").run()
    assert fields(app.text_input("fields_condition_1_value").input("2").run()) == ["total"]
    assert fields(app.button("fields_condition_1_remove").click().run()) == ["id", "total"]


def test_a_detailed_profile_tells_how_it_was_read_whatever_the_window(lake, source, open_page):
    app = open_page(lake, "profiler", profile="a")
    assert "Separator" in shown_text(app)
    assert "One *note*." in shown_text(app)
    assert fields(app) == ["email", "id"]


@pytest.mark.parametrize(("actor", "sees"), [(feeds.STEWARD, True), (feeds.OPERATOR, False)])
def test_operators_get_no_value_and_cannot_write(lake, source, open_page, monkeypatch, actor, sees):
    monkeypatch.setattr("dls_core.ui.visit.current_actor", lambda: actor)
    app = with_generator(open_page(lake, "profiler", fields_where="min:starts with:secret", **WINDOW))
    charts = [chart.proto.spec for chart in app.get("plotly_chart")]
    assert len(charts) == 2
    for sent in (shown_text(app), str(charts), "".join(frame.value.to_csv() for frame in app.dataframe)):
        assert ("secret-b" in sent) is sees
    assert app.button("contract_replace").disabled is not sees
    assert ("upload_open" in [button.key for button in app.button]) is sees


def test_a_write_is_based_on_the_version_that_was_shown_and_applied_once(lake, source):
    visit = Visit(lake, feeds.STEWARD, lake.settings())
    stale, fresh = (
        Review(source, None, draft_of(lake, everything(lake), None), append) for append in (True, False)
    )
    fresh.write(visit)
    fresh.write(visit)
    stale.write(visit)
    assert (fresh.reply.status, stale.reply.status) == (200, 409)
    assert len(registry_for(lake).history("shop", "orders")) == 1


def test_append_shows_the_diff_and_backtest_and_then_the_reply(lake, source, open_page):
    agree(lake, {"name": "email", "dataType": "Varchar"})
    app = with_generator(open_page(lake, "profiler", **WINDOW))
    with_generator(app.button("contract_display").click().run())
    assert json.loads(app.code[0].value)["version"] == 1
    app.button("contract_append").click()
    with_generator(app)
    assert table_with(app, "verdict")["why"].tolist() == ["Missing In Contract: $.id", ""]
    assert table_with(app, "change")["field"].tolist() == ["total"]
    app.button("review_confirm").click()
    assert "PUT answered 200 OK" in shown_text(with_generator(app))
    assert app.code[-1].value == registry_for(lake).get("shop", "orders").model_dump_json(by_alias=True)
