"""The whole check of a lake. It changes nothing."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from itertools import count

from dls_core.lake.lake import Lake
from dls_core.lake.sourcefiles import Method
from dls_core.pipeline.passed_over import passed_over
from dls_core.verifying.deliveries import check_bytes, check_trace, count_undetected, read_deliveries
from dls_core.verifying.ledger import Ledger, open_ledger
from dls_core.verifying.report import Finding, Report
from dls_core.verifying.standing import read_publishes
from dls_core.verifying.target_check import TargetCheck


def verify(lake: Lake, progress: Callable[[int, int], None] = lambda _done, _total: None) -> Report:
    by_table = defaultdict(list)
    for sourcefile in lake.sourcefiles():
        by_table[sourcefile.target_key].append(sourcefile)
    merged = [table for table, sharing in by_table.items() if sharing[0].target.method is Method.MERGE]
    with lake.store.scratch() as scratch, open_ledger(scratch) as ledger:
        read_deliveries(lake, ledger)
        findings = [*check_trace(lake, ledger), *(Finding(None, why) for why in passed_over(lake.store))]
        read_publishes(lake, ledger)
        archived = ledger.count("from deliveries where sha256 is not null")
        to_parse = ledger.count(
            "select distinct file_key from claims where list_contains(?::varchar[], target)", merged
        )
        total, done = archived + to_parse + len(by_table), count(1)

        def advance() -> None:
            progress(min(next(done), total), total)

        findings += check_bytes(lake, ledger, scratch, advance)
        unchecked = 0
        for sourcefiles in by_table.values():
            check = TargetCheck(lake, ledger, sourcefiles, scratch, advance)
            findings += check.run()
            unchecked += check.unchecked_files
            advance()
        return Report(
            _with_paths(ledger, findings), archived, len(by_table), count_undetected(ledger), unchecked
        )


def _with_paths(ledger: Ledger, findings: list[Finding]) -> list[Finding]:
    keys = list({finding.file_key for finding in findings})
    named = "select file_key, landing_path from deliveries where file_key in (select unnest(?::varchar[]))"
    paths = dict(ledger.rows(named, keys))
    found = (replace(finding, landing_path=paths.get(finding.file_key)) for finding in findings)
    return sorted(found, key=lambda one: (one.landing_path or "", one.file_key or "", one.problem))
