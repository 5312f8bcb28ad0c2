"""The parts of the confirmation dialog and the receipt that are specific to withdrawals and purges."""

from collections.abc import Sequence
from datetime import datetime

import pyarrow as pa
import streamlit as st

from dls_core.actions.file_actions.base import Kind
from dls_core.actions.file_actions.purge import PURGE
from dls_core.actions.rebuild import plan_withdrawal
from dls_core.actions.retrigger import Plan
from dls_core.errors import DlsError
from dls_core.health.rebuilds import withdrawal_outcome
from dls_core.health.status import worker_is_down
from dls_core.rebuilding.forecast import Forecast
from dls_core.ui.paged_table import Rows, paged_table
from dls_core.ui.text import as_markdown, as_message
from dls_core.ui.trace.receipts import NO_WORKER
from dls_core.ui.visit import Visit
from dls_core.wording import counted

# What happens to the tables, or why the files cannot be taken out of them.
Effects = Sequence[Forecast] | DlsError

_FEW = 5


def effects_of(visit: Visit, plan: Plan) -> Effects:
    try:
        with st.spinner("Working out what changes"):
            return plan_withdrawal(visit.lake, [trigger.file_key for trigger in plan.triggers])
    except DlsError as error:
        return error


def draw_landing_objects(visit: Visit, plan: Plan, key: str) -> None:
    urls = [*dict.fromkeys(trigger.url for trigger in plan.triggers)]
    with st.container(gap="xsmall"):
        st.markdown(
            f"**Delete {'this' if len(urls) == 1 else 'these'} from {as_markdown(visit.zones.landing)} "
            "yourself.** A purge changes nothing there, but never takes the same bytes in again."
        )
        if len(urls) <= _FEW:
            st.code("\n".join(urls), language=None, wrap_lines=True)
        else:
            rows = Rows.of(pa.table({"url": urls}))
            paged_table(
                key,
                rows,
                {"url": "Object"},
                zone=visit.tz,
                noun="object",
                filters=plan.action_id,
                page_size=_FEW,
            )


def draw_outcome(visit: Visit, kind: Kind, file_keys: Sequence[str], since: datetime) -> None:
    outcome = withdrawal_outcome(visit.lake, file_keys, since)
    done = "purged" if kind is PURGE else "withdrawn"
    text = f"**{outcome.done:,} of {counted(len(file_keys), 'file')} {done}.**"
    if outcome.waiting:
        text += f" {outcome.waiting:,} still waiting for a worker."
        text += f" {NO_WORKER}" if worker_is_down(visit.lake) else ""
    if outcome.failed:
        text += f" {outcome.failed:,} could not be {done}.  \n{as_message(outcome.error)}"
        st.error(text, icon=":material/error:")
    elif outcome.waiting:
        st.info(text, icon=":material/schedule:")
    else:
        st.success(text, icon=":material/check_circle:")
