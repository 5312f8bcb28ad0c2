"""Acting on published files and tables as an admin would."""

from dataclasses import replace

from dls_core.actions.catalog import save_sourcefile, stored_version
from dls_core.actions.rebuild import find_target, start_rebuild
from dls_core.actions.retrigger import plan_files
from dls_core.actions.retrigger_sending import apply_plan
from dls_core.lake.catalog.documents import Kind
from dls_core.lake.catalog.sourcefiles import SourceFile
from tests.support.feeds import ADMIN, work


def act(lake, kind, *files):
    plan = replace(plan_files(lake, kind, files), reason="It is wrong")
    assert not plan.left_out, plan.left_out
    apply_plan(lake, ADMIN, plan)
    work(lake)


def rebuild(lake, table="shop_orders"):
    start_rebuild(lake, ADMIN, find_target(lake, table))
    work(lake)


def edit(lake, key="shop/orders", *, confirmed=True, **changes):
    """`target` and `options` are laid over the stored ones."""
    values = lake.catalog.document(Kind.SOURCEFILE, key, SourceFile).model_dump()
    values |= {name: values[name] | one if isinstance(one, dict) else one for name, one in changes.items()}
    version = stored_version(lake, Kind.SOURCEFILE, key)
    save_sourcefile(lake, ADMIN, SourceFile.model_validate(values), version, rebuild=confirmed)
