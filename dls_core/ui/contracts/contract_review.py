"""What a steward sees before a contract is written, and the API's answer afterwards."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from http.client import responses

import pyarrow as pa
import streamlit as st

from dls_core.actions.contracts import resulting_contract, write_contract
from dls_core.contracts.contract import Contract
from dls_core.contracts.deviations import Deviation
from dls_core.contracts.versions import Reply
from dls_core.formats.paths import child_path
from dls_core.lake.sourcefiles import SourceFile
from dls_core.trace.profiles.backtest import Trial, backtest
from dls_core.trace.profiles.contract_draft import unhidden
from dls_core.trace.profiles.profile_choice import Choice
from dls_core.ui.contracts.contract_diff import draw_contract_diff
from dls_core.ui.contracts.contract_effects import Effects, being_typed, draw_effects, effects_of
from dls_core.ui.contracts.draft_editor import forget_edits
from dls_core.ui.paged_table import Rows, paged_table
from dls_core.ui.text import as_markdown
from dls_core.ui.visit import Visit
from dls_core.wording import counted

_LAST = "contract_review"
_NAMED = 5
_HEADINGS = {"verdict": "Verdict", "file_name": "File name", "detected_at": "Detected", "why": "Deviations"}


@dataclass
class Review:
    """Exactly what was shown is written, once, on the version that it was shown against."""

    source: SourceFile
    registered: Contract | None
    draft: Contract
    append: bool
    effects: Effects = ()
    reply: Reply | None = None
    _writing: threading.Lock = field(default_factory=threading.Lock)

    @property
    def method(self) -> str:
        return "PUT" if self.append else "POST"

    def write(self, visit: Visit) -> None:
        with self._writing:
            if self.reply is None:
                system, name = self.source.system, self.source.name
                self.reply = write_contract(
                    visit.lake, visit.actor, system, name, self.draft, append=self.append
                )


def open_review(visit: Visit, review: Review, past: Choice) -> None:
    """Call it once, when a button is clicked; the dialog keeps the review."""
    after = resulting_contract(review.registered, review.draft, review.source, append=review.append)
    with st.spinner("Trying the draft on past deliveries"):
        trials = backtest(visit.lake, past, after)
    review.effects = effects_of(visit, review.source.key, after)
    verb = "Append to" if review.append else "Replace" if review.registered else "Create"
    title = f"{verb} the contract of {as_markdown(review.source.key)}"
    st.dialog(title, width="large", on_dismiss="rerun")(_draw_dialog)(visit, review, after, trials)


def draw_last_reply(source: SourceFile) -> None:
    review: Review | None = st.session_state.get(_LAST)
    if review and review.reply and review.source.key == source.key:
        _draw_reply(review, review.reply, "last_reply")


def _draw_dialog(visit: Visit, review: Review, after: Contract, trials: list[Trial]) -> None:
    with st.empty().container():
        if review.reply:
            _draw_reply(review, review.reply, "reply")
        else:
            possible = draw_effects(review.effects)
            _draw_plan(visit, review, after, trials)
        with st.container(horizontal=True, horizontal_alignment="right"):
            if review.reply:
                closed = st.button("Done", "review_done", type="primary")
            else:
                closed = st.button("Cancel", "review_cancel")
                st.button(
                    f"Register version {(review.draft.version or 0) + 1}",
                    "review_confirm",
                    on_click=_write,
                    args=(visit, review),
                    type="primary",
                    disabled=not possible,
                )
    if closed:
        st.rerun()


def _draw_plan(visit: Visit, review: Review, after: Contract, trials: list[Trial]) -> None:
    if shown := unhidden(review.registered, after, review.source.file_type):
        names = as_markdown(", ".join(child_path(*key) for key in shown))
        st.warning(
            f"**This shows values that are hidden now,** in older profiles too: {names}.",
            icon=":material/visibility:",
        )
    flagged = sum(bool(trial.deviations) for trial in trials)
    st.markdown("**Backtest**")
    st.markdown(
        f":green-badge[:material/check_circle: {len(trials) - flagged:,} would pass] "
        f":{'orange' if flagged else 'gray'}-badge[:material/warning: {flagged:,} would be flagged] "
        f":gray[of the {counted(len(trials), 'profile')} listed, selected or not.]"
    )
    rows = Rows(len(trials), lambda offset, limit: _rows(trials[offset : offset + limit]))
    paged_table("backtest", rows, _HEADINGS, zone=visit.tz, noun="profile", page_size=5)
    against = (
        f"from version {review.registered.version}"
        if review.registered
        else "(no contract is registered yet)"
    )
    st.markdown(f"**Changes** {against}")
    draw_contract_diff(visit, "draft_diff", review.registered, after)


def _rows(trials: Sequence[Trial]) -> pa.Table:
    return pa.table(
        {
            "verdict": ["🟠 Flagged" if trial.deviations else "✅ Passes" for trial in trials],
            "file_name": [trial.profile.file_name for trial in trials],
            "detected_at": [trial.profile.detected_at for trial in trials],
            "why": [_why(trial.deviations) for trial in trials],
        }
    )


def _why(deviations: Sequence[Deviation]) -> str:
    named = "; ".join(f"{one.kind.label}: {child_path(one.level, one.field)}" for one in deviations[:_NAMED])
    return f"{named}; and {len(deviations) - _NAMED:,} more" if len(deviations) > _NAMED else named


def _write(visit: Visit, review: Review) -> None:
    st.session_state[_LAST] = review
    review.write(visit)
    if review.reply and review.reply.ok:
        forget_edits(review.source.key)


def _draw_reply(review: Review, reply: Reply, key: str) -> None:
    status = f"**{review.method} answered {reply.status} {responses.get(reply.status, '')}".strip() + ".**"
    with st.container(key=key, gap="xsmall"):
        if reply.ok:
            st.success(
                f"{status} The contract is registered.{being_typed(review.effects)}",
                icon=":material/check_circle:",
            )
        else:
            st.error(f"{status} Your edits are kept.", icon=":material/error:")
        st.code(
            reply.body, language=None, wrap_lines=True, height=160 if len(reply.body) > 600 else "content"
        )
