"""Checking a batch's deliveries against their feeds, as if its earlier files were already published."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from dls_core.errors import PermanentError, RetryableError, Unavailable
from dls_core.formats.levels.level import ParsedFile
from dls_core.holds.checking import Checked, check_delivery
from dls_core.holds.feed import Feed
from dls_core.holds.feed_history import editing_history
from dls_core.holds.hold import HELD
from dls_core.holds.readings import Past, readings_of
from dls_core.lake.catalog.sourcefiles import SourceFile
from dls_core.lake.lake import Lake
from dls_core.lake.markers import kept_marker
from dls_core.lake.queue.commands import Command
from dls_core.lake.tables.rows import Claim, Step
from dls_core.pipeline.job import Job, cause_of
from dls_core.pipeline.steps.trusted import Reader
from dls_core.profiling.scans import ColumnScans
from dls_core.publishing.declarations import DeclaredTarget, declared_feed
from dls_core.publishing.rejects import Rejects, accepted_rejects, write_rejects
from dls_core.publishing.staging.staged_file import FileToPublish, refusal_of


class Checker:
    def __init__(self, lake: Lake, jobs: Sequence[Job], scratch: Path) -> None:
        # By source file, why its target was unreachable. Its files cannot be checked in full.
        self.unreachable: dict[str, str] = {}
        self._lake = lake
        self._scratch = scratch
        self._feeds: dict[str, Feed] = {}
        self._targets: dict[str, DeclaredTarget] = {}
        self._rejects: list[tuple[str, Rejects]] = []
        # The feeds as the batch found them. Those in `_feeds` also count its files that passed.
        self._stored_feeds: dict[str, Feed] = {}
        self._readings = readings_of(lake, [job.delivery for job in jobs if job.reached(Step.TRUSTED)])

    def feed_of(self, job: Job, sourcefile: SourceFile) -> Feed:
        if (key := sourcefile.key) not in self._feeds:
            self._targets[key], feed, fault = _load(self._lake, sourcefile, self._scratch)
            self._feeds[key] = self._stored_feeds[key] = feed
            self.unreachable |= {key: fault} if fault else {}
        return self._feeds[key].as_published_at(self.past_of(job).published_at)

    def outdated(self) -> set[str]:
        """The source files whose deliveries might be judged otherwise by now, after other batches."""

        def is_current(feed: Feed) -> bool:
            with suppress(RetryableError):
                return _evidence(_load(self._lake, feed.sourcefile, self._scratch)[1]) == _evidence(feed)
            return False

        return {key for key, feed in self._stored_feeds.items() if not is_current(feed)}

    def depends_on_batch(self, job: Job, sourcefile: SourceFile, reader: Reader) -> bool:
        """Whether a file would be read or judged otherwise if the batch's earlier files failed to publish."""
        key, past = sourcefile.key, self.past_of(job)
        feeds = self.feed_of(job, sourcefile), self._stored_feeds[key].as_published_at(past.published_at)
        if key in self.unreachable or _evidence(feeds[0]) == _evidence(feeds[1]):
            return False

        def verdict(feed: Feed) -> object:
            try:
                parsed, scans = reader(past.known_shape(feed))
            except PermanentError as error:
                return str(error)
            checked = self.check(job, feed, parsed, scans).checked
            rows = parsed.levels, parsed.ragged, parsed.decisions.get("encoding")
            return rows, checked.holds, checked.formats.decisions, checked.stand_ins, checked.records

        return verdict(feeds[0]) != verdict(feeds[1])

    def past_of(self, job: Job) -> Past:
        published = (one.event_at for one in job.history if one.step == Step.PUBLISHED and one.url)
        request = job.message.request
        asked = f"{request.command} {request.action_id or job.message.sent_at.isoformat()}"
        return Past(self._readings.get(job.delivery.file_key, ()), next(published, None), asked)

    def refuse_ragged(self, job: Job, feed: Feed, parsed: ParsedFile) -> None:
        """Stops a file with ragged rows before Trusted, unless the feed allows some."""
        if not parsed.ragged.count or feed.sourcefile.target.max_rejected:
            return
        if refusal := refusal_of(file := self.check(job, feed, parsed)):
            if not file.published_before:
                self._rejects.append((feed.sourcefile.key, refusal.rejects))
            raise refusal

    def learn_from(self, file: FileToPublish) -> None:
        """Lets a file that is not held count for the checks of the next ones."""
        if file.checked.holds:
            return
        # A new feed, since the earlier files are yet to be profiled with the one that they were checked with.
        feed = self._feeds[file.sourcefile.key]
        history, columns = feed.history.copy_for_adding(), feed.columns
        file.checked.add_to(history)
        if feed.sourcefile.target.keys:  # only a merge is checked against the table's columns
            added = (one.id for table in file.tables for one in table.fields)
            columns = [*dict.fromkeys([*columns, *added])]
        self._feeds[file.sourcefile.key] = replace(feed, history=history, columns=columns)

    def check(
        self, job: Job, feed: Feed, parsed: ParsedFile, scans: ColumnScans | None = None
    ) -> FileToPublish:
        past, anyway = self.past_of(job), job.message.request.command is Command.PUBLISH_ANYWAY
        anyway = anyway and not job.overrules_wait
        if feed.sourcefile.marker_totals:
            past = replace(past, marker=kept_marker(self._lake.store, job.delivery))
        checked = check_delivery(feed, job.delivery, parsed, past, overrule=anyway, scans=scans)
        # Publish anyway overrules what had stopped the file when it was requested, and nothing later.
        errors = [
            event.error for event in job.history if event.error and event.event_at <= job.message.sent_at
        ]
        was_held = past.was_held or (bool(errors) and errors[-1].startswith(HELD))
        return FileToPublish(
            checked,
            self._targets[feed.sourcefile.key],
            published_before=job.reached(Step.PUBLISHED),
            overrules_gate=anyway and not was_held,
            may_repeat=anyway and not past.was_held,
            accepted_rejects=partial(accepted_rejects, self._lake, job.delivery.file_key),
        )

    def list_rejects(self, sourcefiles: Collection[str]) -> None:
        """Stores the ragged rows for which files of these source files were refused."""
        for key, rejects in self._rejects:
            if key in sourcefiles:
                write_rejects(self._lake, rejects)

    def record(self, ready: Sequence[tuple[Job, FileToPublish]]) -> None:
        """Records how each file was read, before the publish, so that an interrupted one resumes alike."""
        for _, file in ready:
            if not file.checked.holds and file.checked.stand_ins:
                with editing_history(self._lake, file.sourcefile.key) as history:
                    history.hidden |= set(file.checked.stand_ins)
        self._lake.readings.append(
            [file.checked.reading(job.now(), self.past_of(job).request) for job, file in ready]
        )


def _load(lake: Lake, sourcefile: SourceFile, scratch: Path) -> tuple[DeclaredTarget, Feed, str | None]:
    """A source file's target and feed, and the error if the target's columns could not be read."""
    try:
        declared, feed = declared_feed(lake, sourcefile)
    except Exception as error:
        # Only the contract says how to read the file, and which values must not be stored.
        raise Unavailable(f"The contract of {sourcefile.key} cannot be read. {cause_of(error)}") from None
    try:
        return declared, declared.with_columns(lake, feed, scratch), None
    except RetryableError as fault:
        return declared, feed, str(fault)


def _evidence(feed: Feed) -> object:
    return feed.contract, feed.types, [*feed.columns], feed.history.evidence()


def remember_published(lake: Lake, published: Sequence[Checked]) -> None:
    by_sourcefile = defaultdict(list)
    for checked in published:
        by_sourcefile[checked.feed.sourcefile.key].append(checked)
    for key, deliveries in by_sourcefile.items():
        with editing_history(lake, key) as history:
            for checked in deliveries:
                checked.add_to(history)


def forget_deliveries(lake: Lake, withdrawn: Sequence[Claim]) -> None:
    for key in {claim.sourcefile for claim in withdrawn}:
        with editing_history(lake, key) as history:
            history.forget({claim.file_key for claim in withdrawn})
