"""Turns alert states into alerts: one when a problem starts, worsens or recovers."""

import logging
import threading
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import pyarrow.compute as pc

from dls_core.alerts.problems import AlertState, Severity, Topic, Transition
from dls_core.alerts.subscriptions import subscriptions
from dls_core.config.environment import plain_name
from dls_core.errors import describe
from dls_core.lake.lake import Lake
from dls_core.lake.tables.rows import Alert

_log = logging.getLogger(__name__)

ALERTS_LOCK = "alerts"


@dataclass(frozen=True)
class ProblemState:
    """An open problem's alerts since it started."""

    first: Alert
    newest: Alert
    # The newest that was meant to be sent.
    announced: Alert
    # The subscribers that it was sent to.
    told: frozenset[str]
    # Sequences, or 0 for never.
    last_recovery: int
    last_worsening: int = 0

    def after(self, alert: Alert) -> "ProblemState":
        return replace(
            self,
            newest=alert,
            announced=self.announced if alert.change == Transition.EASED else alert,
            told=self.told.union(alert.subscribers),
            last_worsening=alert.sequence if alert.change == Transition.WORSENED else self.last_worsening,
        )


# By topic and subject.
OpenProblems = Mapping[tuple[str, str], ProblemState]


@dataclass(frozen=True)
class ProblemStates:
    """The open problems, by topic and subject, as of one version of the table."""

    version: int = -1
    sequence: int = 0
    problems: dict[tuple[str, str], ProblemState] = field(default_factory=dict)
    # The sequence of each subject's last recovery.
    recoveries: dict[tuple[str, str], int] = field(default_factory=dict)


class _Cache:
    def __init__(self) -> None:
        self.in_use = threading.Lock()
        self.known = ProblemStates()


def report(lake: Lake, alert_states: Sequence[AlertState]) -> None:
    """Queues an alert for each state that changed; a subject's last state counts. Never raises or sends."""
    if latest := list({(one.topic, one.subject): one for one in alert_states}.values()):
        report_in_turn(lake, lambda _problems: latest)


def report_in_turn(lake: Lake, alert_states: Callable[[OpenProblems], Iterable[AlertState]]) -> None:
    """Reports states one after another, in one commit. The open problems follow each state as it is taken."""
    try:
        if _new_alerts(lake, alert_states):
            with lake.store.lock(ALERTS_LOCK):
                # Checked again under the lock, since another worker may have queued it meanwhile.
                lake.alerts.append(_new_alerts(lake, alert_states))
    except Exception as error:
        _log.warning("An alert could not be queued. %s", describe(error))


def open_problems(lake: Lake, topic: Topic) -> dict[str, Alert]:
    """By subject, the newest alert of each problem that has not recovered."""
    return {
        subject: one.newest for (of, subject), one in problem_states(lake).problems.items() if of == topic
    }


def repeat(lake: Lake, alert: Alert) -> None:
    """Queues an earlier alert as a new one. The caller holds the lock on the alerts."""
    sequence = problem_states(lake).sequence + 1
    lake.alerts.append(
        [replace(alert, alert_id=str(uuid.uuid4()), sequence=sequence, raised_at=lake.clock())]
    )


def enqueue(lake: Lake, events: Sequence[Alert]) -> None:
    """Queues events that belong to no problem, and gives them their sequence."""
    if events:
        with lake.store.lock(ALERTS_LOCK):
            first = problem_states(lake).sequence + 1
            lake.alerts.append([replace(one, sequence=number) for number, one in enumerate(events, first)])


def _new_alerts(lake: Lake, alert_states: Callable[[OpenProblems], Iterable[AlertState]]) -> list[Alert]:
    known = problem_states(lake)
    problems, recoveries = dict(known.problems), dict(known.recoveries)
    of_system = {system: one.channels for system, one in subscriptions(lake).items()}
    alerts: list[Alert] = []
    for alert_state in alert_states(problems):
        problem = problems.get((alert_state.topic, alert_state.subject))
        before, told = (problem.newest, problem.told) if problem else (None, frozenset[str]())
        transition, system = (
            _transition(before, alert_state),
            alert_state.system or (before.system if before else None),
        )
        subscribers = {plain_name(name) for name in alert_state.subscribers}.union(
            *(of_system.get(one or "", ()) for one in (system, *alert_state.other_systems))
        )
        if before and transition in (None, Transition.EASED) and subscribers - told:
            # It starts for those who have subscribed since.
            transition, subscribers = Transition.STARTED, subscribers - told
        if transition:
            alerts.append(
                Alert(
                    alert_id=str(uuid.uuid4()),
                    sequence=known.sequence + len(alerts) + 1,
                    topic=alert_state.topic,
                    subject=alert_state.subject,
                    change=transition,
                    severity=alert_state.severity.name.lower(),
                    title=alert_state.title,
                    detail=alert_state.detail,
                    link=alert_state.link,
                    causes=sorted(alert_state.causes),
                    system=system,
                    subscribers=sorted(
                        subscribers | told if transition is Transition.RECOVERED else subscribers
                    ),
                    creator=alert_state.creator or (before.creator if before else None),
                    raised_at=lake.clock(),
                )
            )
            _apply(alerts[-1], problems, recoveries)
    return alerts


def _transition(before: Alert | None, now: AlertState) -> Transition | None:
    if now.severity is Severity.FINE:
        return Transition.RECOVERED if before else None
    if before is None:
        return Transition.STARTED
    severity, causes = Severity[before.severity.upper()], set(before.causes)
    if now.severity > severity or now.causes - causes:
        return Transition.WORSENED
    return Transition.EASED if now.severity < severity or causes - now.causes else None


def problem_states(lake: Lake) -> ProblemStates:
    cache = lake.cache(_Cache, _Cache)
    with cache.in_use:
        known, version = cache.known, lake.alerts.version()
        if version < known.version:  # restored from a backup
            known = ProblemStates()
        if version != known.version:
            known = cache.known = _caught_up(lake, known, version)
        return known


def _caught_up(lake: Lake, known: ProblemStates, version: int) -> ProblemStates:
    """Adds the alerts since `known`. It reads in full only those of problems that are still open."""
    alerts = lake.alerts.read(f"sequence > {known.sequence}", ["topic", "subject", "change", "sequence"])
    if not alerts.num_rows:
        return replace(known, version=version)
    recovered = alerts.filter(pc.equal(alerts["change"], Transition.RECOVERED.value))
    recovered = recovered.group_by(["topic", "subject"]).aggregate([("sequence", "max")])
    ended = {(one["topic"], one["subject"]): one["sequence_max"] for one in recovered.to_pylist()}
    still_open = alerts.join(recovered, ["topic", "subject"]).filter(
        (pc.field("change") != Transition.COMPLETE.value)
        & (pc.field("sequence_max").is_null() | (pc.field("sequence") > pc.field("sequence_max")))
    )
    problems = {key: one for key, one in known.problems.items() if key not in ended}
    recoveries = known.recoveries | ended
    if listed := ", ".join(map(str, still_open["sequence"].to_pylist())):
        for alert in sorted(lake.alerts.rows(f"sequence in ({listed})"), key=lambda one: one.sequence):
            _apply(alert, problems, recoveries)
    return ProblemStates(version, pc.max(alerts["sequence"]).as_py(), problems, recoveries)


def _apply(
    alert: Alert, problems: dict[tuple[str, str], ProblemState], recoveries: dict[tuple[str, str], int]
) -> None:
    key = alert.topic, alert.subject
    if alert.change == Transition.RECOVERED:
        problems.pop(key, None)
        recoveries[key] = alert.sequence
    elif alert.change != Transition.COMPLETE:
        started = ProblemState(alert, alert, alert, frozenset(), recoveries.get(key, 0))
        problems[key] = problems.get(key, started).after(alert)
