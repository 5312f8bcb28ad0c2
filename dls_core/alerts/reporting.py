"""Turning how things stand into alerts: one when a problem starts, worsens or recovers."""

import logging
import threading
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from dls_core.alerts.problems import Severity, Standing, Topic, Turn
from dls_core.alerts.subscriptions import subscriptions
from dls_core.errors import describe
from dls_core.lake.deployment import plain_name
from dls_core.lake.lake import Lake
from dls_core.lake.rows import Alert

_log = logging.getLogger(__name__)


@dataclass
class _Known:
    """The problems that stand, by topic and subject, as of one version of the table."""

    version: int = -1
    sequence: int = 0
    problems: dict[tuple[str, str], Alert] = field(default_factory=dict)


_known: WeakKeyDictionary[Lake, _Known] = WeakKeyDictionary()
_in_use = threading.Lock()


def report(lake: Lake, standings: Sequence[Standing]) -> None:
    """Never raises and never sends. Of several standings on one subject, the last counts."""
    try:
        latest = list({(one.topic, one.subject): one for one in standings}.values())
        if latest and _news(lake, latest):
            with lake.store.lock("alerts"):
                # Asked again, since another worker may have told it meanwhile.
                lake.alerts.append(_news(lake, latest))
    except Exception as error:
        _log.warning("An alert could not be queued. %s", describe(error))


def open_problems(lake: Lake, topic: Topic) -> dict[str, Alert]:
    """By subject, the newest alert of each problem that has not recovered."""
    return {subject: alert for (of, subject), alert in _caught_up(lake).problems.items() if of == topic}


def _news(lake: Lake, standings: Sequence[Standing]) -> list[Alert]:
    known = _caught_up(lake)
    turns = [
        (standing, turn)
        for standing in standings
        if (turn := _turn(known.problems.get((standing.topic, standing.subject)), standing))
    ]
    if not turns:
        return []
    of_system = {system: one.channels for system, one in subscriptions(lake).items()}
    return [
        Alert(
            alert_id=str(uuid.uuid4()),
            sequence=sequence,
            topic=standing.topic,
            subject=standing.subject,
            change=turn,
            severity=standing.severity.name.lower(),
            title=standing.title,
            detail=standing.detail,
            link=standing.link,
            causes=sorted(standing.causes),
            system=standing.system,
            subscribers=sorted(
                {*map(plain_name, standing.subscribers or of_system.get(standing.system or "", ()))}
            ),
            creator=standing.creator,
            raised_at=lake.clock(),
        )
        for sequence, (standing, turn) in enumerate(turns, known.sequence + 1)
    ]


def _turn(before: Alert | None, now: Standing) -> Turn | None:
    if now.severity is Severity.FINE:
        return Turn.RECOVERED if before else None
    if before is None:
        return Turn.STARTED
    severity, causes = Severity[before.severity.upper()], set(before.causes)
    if now.severity > severity or now.causes - causes:
        return Turn.WORSENED
    return Turn.EASED if now.severity < severity or causes - now.causes else None


def _caught_up(lake: Lake) -> _Known:
    with _in_use:
        known, version = _known.get(lake, _Known()), lake.alerts.version()
        if version < known.version:  # restored from a backup
            known = _Known()
        if version != known.version:
            problems, sequence = dict(known.problems), known.sequence
            for alert in sorted(lake.alerts.rows(f"sequence > {sequence}"), key=lambda one: one.sequence):
                problems[alert.topic, alert.subject], sequence = alert, alert.sequence
                if alert.change == Turn.RECOVERED:
                    del problems[alert.topic, alert.subject]
            known = _known[lake] = _Known(version, sequence, problems)
        return known
