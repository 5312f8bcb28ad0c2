"""Checking one target, while workers may be writing to it."""

from collections.abc import Callable, Sequence
from pathlib import Path

from dls_core.errors import Unavailable
from dls_core.lake.lake import Lake
from dls_core.lake.sourcefiles import Method, SourceFile
from dls_core.publishing.failures import PublishError
from dls_core.publishing.targets import open_target, target_lock
from dls_core.verifying import target_rows
from dls_core.verifying.ledger import Ledger
from dls_core.verifying.merged_rows import MergedRows
from dls_core.verifying.report import Finding
from dls_core.verifying.standing import read_files, recall_files

_LOCK_WAIT_SECONDS = 600


class TargetCheck:
    def __init__(
        self,
        lake: Lake,
        ledger: Ledger,
        sourcefiles: Sequence[SourceFile],
        scratch: Path,
        advance: Callable[[], None],
    ) -> None:
        """The source files share one target, and so its method and keys."""
        self.unchecked_files = 0
        self._lake, self._ledger = lake, ledger
        self._settings = sourcefiles[0].target
        self._target = open_target(lake, sourcefiles[0], scratch)
        self._merged = MergedRows(lake, ledger, sourcefiles, scratch, advance)

    def run(self) -> list[Finding]:
        """A difference may be a publish that came in between, so it counts only if seen under the lock."""
        target, method = self._target, self._settings.method.value
        recall_files(self._ledger, target, method)
        if not self._look():
            return []
        with self._lake.store.lock(target_lock(target.key), _LOCK_WAIT_SECONDS):
            read_files(self._lake, self._ledger, target, method)
            return self._look()

    def _look(self) -> list[Finding]:
        ledger = self._ledger
        try:
            shapes = self._target.shapes()
            target_rows.read_rows(ledger, self._target, shapes, self._settings.keys)
        except (PublishError, Unavailable) as error:
            self._lake.check_reachable()
            self.unchecked_files = ledger.count("from files")
            return [Finding(None, str(error))] if self.unchecked_files else []
        findings = [*target_rows.check_ownership(ledger)]
        if self._settings.method is not Method.MERGE:
            findings += [*target_rows.check_counts(ledger), *target_rows.check_parents(ledger)]
            unchecked = "from files where standing = 'changing' or standing = 'held' and effect = 'merges'"
        elif ledger.count("from files where under_way"):
            # Child tables are written first, so any file's child rows may be ahead of their parents.
            findings += self._merged.check(shapes, with_children=False)
            unchecked = "from files where standing in ('held', 'changing')"
        else:
            findings += [*self._merged.check(shapes, with_children=True), *target_rows.check_parents(ledger)]
            unchecked = "from files anti join compared using (file_key) where standing = 'held'"
        self.unchecked_files = ledger.count(unchecked)
        return findings
