"""From messages to jobs: which delivery each one means, and whether anything is left to do for it."""

import logging
from collections import defaultdict
from collections.abc import Sequence

from dls_core.lake.lake import Lake
from dls_core.lake.messages import Command, Message
from dls_core.lake.rows import Delivery, FileEvent, Step
from dls_core.lake.sql import one_of
from dls_core.pipeline import detection
from dls_core.pipeline.detection import DETECTION_LOCK, LANDING, Feeds
from dls_core.pipeline.job import Job, StepClock, is_passing

_log = logging.getLogger(__name__)


def take_in(lake: Lake, messages: Sequence[Message], feeds: Feeds, clock: StepClock) -> list[Job]:
    """The jobs that have steps ahead of them, in the order that they were asked for."""
    with lake.store.lock(DETECTION_LOCK):
        meant = _deliveries_meant(lake, messages, feeds)
        histories = _histories(lake, [delivery for _, delivery in meant])
        jobs = [Job(one, message, clock, history=histories[one.file_key]) for message, one in meant]
        jobs = [job for job in jobs if not _is_settled(job)]
        for job in jobs:
            _match(lake, job, feeds)
        lake.file_events.append([event for job in jobs for event in job.events])
    for job in jobs:
        job.events = []
    return sorted((job for job in jobs if job.sourcefile), key=lambda job: job.message.sent_at)


def _deliveries_meant(
    lake: Lake, messages: Sequence[Message], feeds: Feeds
) -> list[tuple[Message, Delivery]]:
    keys = [key for message in messages if (key := message.request.file_key)]
    since = min(message.request.detected_at or message.sent_at for message in messages)
    known = detection.find_deliveries(lake, keys, since) if keys else {}
    meant = [(message, known.get(message.request.file_key or "")) for message in messages]
    unknown = [(message, _delivery_at(lake, message, feeds)) for message, delivery in meant if not delivery]
    found = [(message, delivery) for message, delivery in unknown if delivery]
    if found:
        since = min(min(one.modified_at, one.detected_at) for _, one in found)
        known = detection.find_deliveries(lake, [one.file_key for _, one in found], since)
        new = {one.file_key: one for _, one in reversed(found) if one.file_key not in known}
        lake.deliveries.append(list(new.values()))
        meant += [(message, known.get(one.file_key) or new[one.file_key]) for message, one in found]
    return [(message, delivery) for message, delivery in meant if delivery]


def _delivery_at(lake: Lake, message: Message, feeds: Feeds) -> Delivery | None:
    """For an object that has no record yet: a store's own notification, or a crash during detection."""
    key, request = lake.store.key_of(message.url), message.request
    if key is None or not detection.is_delivery(key):
        if request.file_key:
            _log.warning("File %s is not one that this lake's workers detected.", request.file_key)
        return None
    stored, detected_at = lake.store.stat(key), request.detected_at or message.sent_at
    if stored and not request.file_key:
        return None if feeds.leaves_alone(stored) else detection.new_delivery(stored, detected_at)
    if stored and request.file_key == detection.file_key_of(stored):
        return detection.new_delivery(stored, detected_at)
    return detection.vanished_delivery(key, request.file_key, detected_at) if request.file_key else None


def _histories(lake: Lake, deliveries: Sequence[Delivery]) -> dict[str, list[FileEvent]]:
    days, keys = (one.day for one in deliveries), (one.file_key for one in deliveries)
    events = (
        lake.file_events.rows(f"{one_of('day', days)} and {one_of('file_key', keys)}") if deliveries else []
    )
    histories = defaultdict(list)
    for event in sorted(events, key=lambda event: event.event_at):
        histories[event.file_key].append(event)
    return histories


def _is_settled(job: Job) -> bool:
    """A repeated detection does nothing for a file that was published, or that failed for good."""
    if job.message.request.command is not Command.DETECT or not job.history:
        return False
    last = job.history[-1]
    return job.reached(Step.PUBLISHED) or (
        bool(last.error) and not is_passing(last) and last.step != Step.PROFILE
    )


def _match(lake: Lake, job: Job, feeds: Feeds) -> None:
    named = [(event.system or "", event.sourcefile or "") for event in job.history if event.sourcefile]
    earlier = feeds.by_name.get(named[-1]) if named else None
    if earlier and job.message.request.command is not Command.LOAD_RAW:
        job.sourcefile = earlier
        return
    match = feeds.match(job.delivery.landing_path)
    job.sourcefile = match.sourcefile or earlier
    if job.sourcefile is None or job.sourcefile is not earlier:
        job.record(Step.LANDING, lake.store.url(LANDING + job.delivery.landing_path), match.problem)
