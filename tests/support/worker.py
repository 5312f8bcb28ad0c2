"""Talking to the worker directly, and reading what it traced."""

from dls_core.lake.detection import Feeds
from dls_core.lake.queue.messages import Message, Request
from dls_core.pipeline.landing.listing import LandingWatch


def detect(lake):
    """Lists Landing and queues what is new, without handling it."""
    LandingWatch(lake, 0, 0).take_all(Feeds(lake.sourcefiles(), lake.settings()))


def events(lake):
    return sorted(lake.file_events.rows(), key=lambda event: (event.event_at, event.file_key))


def reached(lake, step):
    return {event.file_name for event in events(lake) if event.step == step and event.url}


def errors(lake):
    """By file name, the error of each delivery whose last event is one."""
    last = {event.file_key: event for event in events(lake)}
    return {event.file_name: event.error for event in last.values() if event.error}


def operations(lake):
    """The newest row of each publish operation, oldest first."""
    rows = sorted(lake.publish_events.rows(), key=lambda row: row.event_at)
    return list({row.publish_id: row for row in rows}.values())


def message_for(lake, command, file_name, **more):
    landed = next(event for event in events(lake) if event.file_name == file_name)
    request = Request(command=command, file_key=landed.file_key, detected_at=landed.detected_at, **more)
    return Message(landed.url, lake.clock(), request)


def send(lake, command, file_name, times=1, **more):
    lake.queue.send([message_for(lake, command, file_name, **more).encode()] * times)
