"""One delivery's pass through the worker, with the trace events and errors that it produces."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import takewhile

from dls_core.errors import DlsError, PermanentError, RetryableError, describe
from dls_core.holds.hold import HELD
from dls_core.lake.catalog.sourcefiles import SourceFile, sourcefile_key
from dls_core.lake.lake import Lake
from dls_core.lake.markers import WAITING
from dls_core.lake.queue.commands import Command
from dls_core.lake.queue.messages import Message
from dls_core.lake.sql import one_of
from dls_core.lake.tables.rows import WITHDRAWN, Delivery, FileEvent, Step, TransientError
from dls_core.pipeline.outcome_log import log_outcome

# Maps the time a message was sent to a step's timestamp, so that replayed history can be backdated.
StepClock = Callable[[datetime], datetime]


@dataclass
class Job:
    delivery: Delivery
    message: Message
    clock: StepClock
    sourcefile: SourceFile | None = None
    # The file's trace events from before this job, oldest first.
    history: list[FileEvent] = field(default_factory=list)
    # New events that are not yet written to the trace.
    events: list[FileEvent] = field(default_factory=list)
    transient_errors: list[TransientError] = field(default_factory=list)
    # A transient error, for which the message will be retried.
    fault: str | None = None
    # Events that end this job, each with its word for the log, and not yet written to the trace.
    outcomes: list[tuple[str, FileEvent]] = field(default_factory=list)
    _latest: datetime | None = None

    @property
    def restarts(self) -> bool:
        return self.message.request.command in (Command.RESTART, Command.PUBLISH_ANYWAY)

    @property
    def overrules_wait(self) -> bool:
        """Whether this is Publish anyway, asked for while the file waited for its marker."""
        errors = [one.error for one in self.history if one.error and one.event_at <= self.message.sent_at]
        is_anyway = self.message.request.command is Command.PUBLISH_ANYWAY
        return is_anyway and bool(errors) and errors[-1].startswith(WAITING)

    def now(self) -> datetime:
        """Returns a timestamp after the file's earlier events, even if another worker's clock is ahead."""
        latest = self._latest or (self.history[-1].event_at if self.history else self.delivery.detected_at)
        self._latest = max(self.clock(self.message.sent_at), latest + timedelta(microseconds=1))
        return self._latest

    @property
    def traced_sourcefile(self) -> str | None:
        """The key of the source file that the trace last recorded for this file."""
        named = (
            sourcefile_key(one.system or "", one.sourcefile)
            for one in reversed(self.history)
            if one.sourcefile
        )
        return next(named, None)

    @property
    def is_withdrawn(self) -> bool:
        return any(event.step == WITHDRAWN for event in self.history) and not self.reached(Step.PUBLISHED)

    def reached(self, step: Step) -> bool:
        since = takewhile(
            lambda event: step != Step.PUBLISHED or event.step != WITHDRAWN, reversed(self.history)
        )
        return any(event.step == step and event.url for event in since)

    def succeeded_last(self, step: Step) -> bool:
        tries = [event for event in self.history if event.step == step]
        return bool(tries and tries[-1].url)

    def record(
        self, step: str, url: str | None = None, error: str | None = None, *, outcome: str = "failed"
    ) -> None:
        """Adds a trace event. `outcome` is the log's word for an error."""
        event = file_event(self.delivery, self.sourcefile, step, url, error, self.now())
        self.events.append(event)
        if step == WITHDRAWN or (step == Step.PUBLISHED and url):
            self.outcomes.append((step, event))
        elif error and step != Step.PROFILE:  # a file goes on without its profile
            self.outcomes.append(("held" if error.startswith(HELD) else outcome, event))

    def start_over(self, delivery: Delivery) -> None:
        """Forgets the steps that are not yet traced."""
        self.delivery, self.fault = delivery, None
        self.events, self.transient_errors, self.outcomes = [], [], []

    def postpone(self, step: Step, fault: str) -> None:
        self.fault = fault
        if not self.message.request.retries:
            self.record(step, error=f"{fault} The worker keeps trying.", outcome="retrying")
            self.transient_errors.append(TransientError(self.delivery.file_key, self.events[-1].event_at))

    @contextmanager
    def attempt(self, step: Step) -> Iterator[None]:
        """Catches and traces a step's error, to spare the batch. A transient one postpones the job."""
        try:
            yield
        except (RetryableError, OSError) as fault:
            self.postpone(step, str(fault))
        except PermanentError as error:
            self.record(step, error=str(error))
        except Exception as error:
            self.record(step, error=_describe_unexpected(error))


def write_trace(lake: Lake, jobs: Collection[Job]) -> None:
    """Stores the jobs' new events. The marks come first, so that no transient error ever looks permanent."""
    lake.transient_errors.append([mark for job in jobs for mark in job.transient_errors])
    lake.own.file_events.append([event for job in jobs for event in job.events])
    for job in jobs:
        for outcome, event in job.outcomes:
            log_outcome(outcome, event)
        job.events, job.transient_errors, job.outcomes = [], [], []


def transient_among(lake: Lake, events: Iterable[FileEvent]) -> set[FileEvent]:
    """Returns those of the stored events that are errors which the worker retries."""
    errors = [event for event in events if event.error]
    keys = one_of("file_key", (event.file_key for event in errors))
    marks = set(lake.transient_errors.rows(keys) if errors else ())
    return {event for event in errors if TransientError(event.file_key, event.event_at) in marks}


def file_event(
    delivery: Delivery,
    sourcefile: SourceFile | None,
    step: str,
    url: str | None,
    error: str | None,
    at: datetime,
) -> FileEvent:
    return FileEvent(
        file_key=delivery.file_key,
        system=sourcefile.system if sourcefile else None,
        sourcefile=sourcefile.name if sourcefile else None,
        file_name=delivery.landing_path.rpartition("/")[2],
        file_type=sourcefile.file_type if sourcefile else None,
        size_bytes=delivery.size_bytes,
        detected_at=delivery.detected_at,
        day=delivery.day,
        step=step,
        url=url,
        error=error,
        event_at=at,
    )


def zone_folder(zone: Step, sourcefile: SourceFile, delivery: Delivery) -> str:
    return f"{zone}/{sourcefile.system}/{sourcefile.name}/{delivery.day}/{delivery.file_key}"


def cause_of(error: Exception) -> str:
    return str(error) if isinstance(error, DlsError | OSError) else _describe_unexpected(error)


def _describe_unexpected(error: Exception) -> str:
    """Describes an unexpected error without its message, in which a library may quote the data."""
    return f"{describe(error, 'this file')} The worker's log says where."
