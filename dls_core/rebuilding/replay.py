"""Replaying a target's archived deliveries into shadow tables, which nobody else reads."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC
from functools import partial
from pathlib import Path

from dls_core.errors import PermanentError
from dls_core.formats.levels.level import ParsedFile
from dls_core.holds.checking import Checked, check_delivery
from dls_core.holds.feed import Feed
from dls_core.holds.readings import Past, readings_of
from dls_core.lake.archive import fetch_archived
from dls_core.lake.catalog.read_options import FileType
from dls_core.lake.lake import Lake
from dls_core.lake.markers import kept_marker
from dls_core.lake.storage.folder import FolderStore
from dls_core.lake.tables.rows import Claim, Delivery
from dls_core.publishing.conflict_resolution import Resolution
from dls_core.publishing.declarations import DeclaredTarget
from dls_core.publishing.failures import PublishError
from dls_core.publishing.planning import plan_publish
from dls_core.publishing.precedence import Effect, Verdict
from dls_core.publishing.rejects import accepted_rejects
from dls_core.publishing.staging.staged_file import FileToPublish, StagedFile, stage
from dls_core.publishing.staging.table_shape import TableShape
from dls_core.publishing.targets.base import TargetTables
from dls_core.publishing.targets.delta import DeltaTarget

BATCH_FILES = 200
# Of parsed files that wait in memory for their commit.
_BATCH_BYTES = 64 * 2**20


class NoLongerFits(PermanentError):
    def __init__(self, claim: Claim, cause: Exception) -> None:
        # Drop the advice that ends the error, which applies only to a file that is waiting to be published.
        reason = str(cause).removeprefix("Held: ").replace(", then restart it", "")
        super().__init__(f"The archived file {claim.landing_path} ({claim.file_key}) does not fit. {reason}")
        self.file_key = claim.file_key


class Replay:
    """A replay of a target's deliveries, whose tables and columns keep the names they have in `target`."""

    def __init__(
        self,
        lake: Lake,
        declared: DeclaredTarget,
        claims: Sequence[Claim],
        target: TargetTables,
        scratch: Path,
    ) -> None:
        """Sets up a replay of `claims`, which are the claims that count, oldest first."""
        self.claims = claims
        self._lake = lake
        self._declared = declared
        self._target = target
        self._scratch = scratch
        self._feeds = {key: declared.feed(lake, key) for key in {claim.sourcefile for claim in claims}}
        self._ranks = {claim.file_key: rank for rank, claim in enumerate(claims)}

    def shadow(self, zone: str | None = None) -> DeltaTarget:
        """Returns the shadow target: in the lake's `zone`, so another worker can resume it, or in scratch."""
        lake = self._lake if zone else Lake(FolderStore(self._scratch), self._lake.queue)
        merges = bool(self._declared.settings.keys)
        shadow = DeltaTarget(lake, self._target.name, self._scratch, zone=zone or "shadow", merges=merges)
        shadow.name_bytes, shadow.reserved_columns = self._target.name_bytes, self._target.reserved_columns
        return shadow

    def into(
        self, shadow: DeltaTarget, named_like: Mapping[str, TableShape], start: int | None = None
    ) -> Iterator[list[tuple[StagedFile, Past]]]:
        """Replays the claims into `shadow`, yielding each batch once it is written. Raises `NoLongerFits`.

        `start` is the number of files that an earlier run is known to have written. It may have written more.
        """
        done = start or 0
        while done < len(self.claims):
            folder = self._scratch / f"from-{done}"
            batch = list(self._staged(self.claims[done : done + BATCH_FILES], folder))
            self._write(shadow, named_like, [one for one, _ in batch], again=start is not None)
            yield batch
            shutil.rmtree(folder)
            done += len(batch)

    def _staged(self, claims: Sequence[Claim], folder: Path) -> Iterator[tuple[StagedFile, Past]]:
        deliveries = [_delivery(claim) for claim in claims]
        readings, size = readings_of(self._lake, deliveries), 0
        for claim, delivery in zip(claims, deliveries, strict=True):
            own = folder / claim.file_key.replace("/", "_")
            (own / "raw").mkdir(parents=True)
            try:
                has_totals = self._feeds[claim.sourcefile].sourcefile.marker_totals
                marker = kept_marker(self._lake.store, delivery) if has_totals else None
                past = Past(readings[claim.file_key], claim.published_at, "rebuild", marker)
                checked = self._checked(claim, delivery, past, own)
                accepted = partial(accepted_rejects, self._lake, claim.file_key)
                yield stage(FileToPublish(checked, self._declared, accepted_rejects=accepted), own), past
            except PermanentError as error:
                raise NoLongerFits(claim, error) from None
            size += max(claim.size_bytes, checked.parsed.bytes_in_memory)
            if size > _BATCH_BYTES:
                return

    def _checked(self, claim: Claim, delivery: Delivery, past: Past, folder: Path) -> Checked:
        feed = _of_type(self._feeds[claim.sourcefile].as_published_at(claim.published_at), claim.file_type)
        copy = fetch_archived(self._lake.store, claim, folder / "raw")
        parsed: ParsedFile = feed.read(copy, folder, past.known_shape(feed), allows_ragged=True)
        checked = check_delivery(feed, delivery, parsed, past)
        checked.add_formats_to(feed.history)
        return checked

    def _write(
        self,
        shadow: DeltaTarget,
        named_like: Mapping[str, TableShape],
        staged: Sequence[StagedFile],
        *,
        again: bool,
    ) -> None:
        keys = [one.key for one in staged]
        resolution = Resolution(dict.fromkeys(keys, Verdict(Effect.COUNTS)), frozenset(keys if again else ()))
        try:
            plan = plan_publish(
                shadow, shadow.shapes(), staged, resolution, lambda _keys: self._ranks, named_like
            )
            write = shadow.prepare(plan.changes)
        except PublishError as error:
            if len(staged) == 1:
                raise NoLongerFits(self.claims[self._ranks[keys[0]]], error) from None
            for half in (staged[: len(staged) // 2], staged[len(staged) // 2 :]):
                self._write(shadow, named_like, half, again=again)
        else:
            write()


def _of_type(feed: Feed, file_type: str) -> Feed:
    """Returns the feed with an archived file's own type, since the source's format may have changed."""
    if file_type == feed.sourcefile.file_type:
        return feed
    return replace(feed, sourcefile=feed.sourcefile.model_copy(update={"file_type": FileType(file_type)}))


def _delivery(claim: Claim) -> Delivery:
    return Delivery(
        claim.file_key,
        claim.landing_path,
        object_version="",
        modified_at=claim.modified_at,
        size_bytes=claim.size_bytes,
        detected_at=claim.detected_at,
        day=claim.detected_at.astimezone(UTC).date(),
        raw_key=claim.raw_key,
        sha256=claim.sha256,
    )
