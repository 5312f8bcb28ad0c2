"""Verifying a whole lake, without changing anything."""

from collections.abc import Callable
from dataclasses import replace

from dls_core.lake.archive import DAMAGED_COPY
from dls_core.lake.lake import Lake
from dls_core.pipeline.landing.passed_over import passed_over
from dls_core.verifying.deliveries import check_bytes, check_trace, count_undetected, read_deliveries
from dls_core.verifying.ledger import Ledger, open_ledger
from dls_core.verifying.report import Discrepancy, Report
from dls_core.verifying.target_check import TargetCheck


def verify(
    lake: Lake, progress: Callable[[int, int], None] = lambda _done, _total: None, *, quick: bool = False
) -> Report:
    """Runs every check on a lake. `quick` reads no archived file, so it skips checksums and values."""
    targets = {sourcefile.target_key: sourcefile.named_target for sourcefile in lake.sourcefiles()}
    with lake.store.scratch() as scratch, open_ledger(scratch) as ledger:
        read_deliveries(lake, ledger)
        findings = [*check_trace(lake, ledger), *(Discrepancy(None, why) for why in passed_over(lake.store))]
        archived = ledger.count("from deliveries where sha256 is not null")
        total, done = len(targets) + (0 if quick else 2 * archived), 0

        def advance(steps: int = 1) -> None:
            nonlocal done
            done = min(done + steps, total)
            progress(done, total)

        if not quick:
            findings += check_bytes(lake, ledger, scratch, advance)
        unchecked = 0
        for settings in targets.values():
            with lake.store.scratch() as own:
                # A damaged archived file has already been reported.
                check = TargetCheck(lake, ledger, settings, own, quick=quick)
                findings += [one for one in check.run(advance) if DAMAGED_COPY not in one.problem]
            unchecked += check.unchecked_files
            advance()
        advance(total)
        return Report(
            _with_paths(ledger, findings), archived, len(targets), count_undetected(ledger), unchecked
        )


def _with_paths(ledger: Ledger, findings: list[Discrepancy]) -> list[Discrepancy]:
    keys = list({finding.file_key for finding in findings})
    named = "select file_key, landing_path from deliveries where file_key in (select unnest($keys::text[]))"
    paths = dict(ledger.rows(named, keys=keys))
    found = (replace(finding, landing_path=paths.get(finding.file_key)) for finding in findings)
    return sorted(found, key=lambda one: (one.landing_path or "", one.file_key or "", one.problem))
