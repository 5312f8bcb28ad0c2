from dls_core.actions.quality import run_test
from dls_core.actions.quality_checks import SavedChecks
from dls_core.quality.monitors.monitor import Monitor
from dls_core.quality.rules.gallery import GALLERY, template_named
from dls_core.quality.rules.rule import Baseline, Metric
from dls_core.quality.runs.run import Verdict
from tests.support.feeds import STEWARD, drop, register, work
from tests.support.gallery import filled_in


def test_every_template_gives_a_rule_that_can_be_saved_and_runs(lake):
    register(lake)
    drop(lake, "shop/orders_1.csv", "id,amount,day\n1,2.5,2026-03-14\n2,4,2026-03-15\n")
    work(lake)
    rules = [*map(filled_in, GALLERY)]
    checks = SavedChecks(lake)
    assert [mistake for rule in rules for mistake in checks.of_rule("shop_orders", None, rule)] == []

    run = run_test(lake, STEWARD, Monitor(name="all", table="shop_orders"), rules=rules)
    assert len({result.rule.name for result in run.results}) == len(GALLERY) >= 36
    assert [result.message for result in run.results if result.verdict is Verdict.ERROR] == []
    assert all((one.verdict is Verdict.NO_BASELINE) == bool(one.rule.baseline) for one in run.results)


def test_the_gallery_has_every_built_in_metric_and_every_baseline():
    assert {template.metric for template in GALLERY} == set(Metric) - {Metric.SQL}
    assert {baseline for template in GALLERY for baseline in template.rule().baseline} == set(Baseline)


def test_a_column_with_a_slash_gives_a_usable_name():
    assert template_named("No nulls").rule(columns=["km/h"]).name == "No nulls: km h"
