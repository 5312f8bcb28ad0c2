"""Deviations as people read them: indexed siblings as one, and one issue across many source files."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace

from dls_core.contracts.deviations import Deviation, DeviationKind
from dls_core.trace.validation.results import Checked, Finding, ProfiledFile

FEWEST_SIBLINGS = 3
_INDEX = re.compile(r"(\d+)")

Occurrence = tuple[Checked, Finding]


@dataclass(frozen=True)
class Issue:
    # With * for an index that differs between the siblings.
    deviation: Deviation
    # How many fields it stands for.
    siblings: int
    occurrences: tuple[Occurrence, ...]

    @property
    def sources(self) -> list[str]:
        return sorted({source.key for source, _ in self.occurrences})

    @property
    def files(self) -> list[ProfiledFile]:
        """Oldest first."""
        return sorted({file for _, finding in self.occurrences for file in finding.files})


def issues_of(source: Checked) -> list[Issue]:
    return _folded(Issue(one.deviation, 1, ((source, one),)) for one in source.findings)


def recurring_issues(sources: Iterable[Checked]) -> list[Issue]:
    """Those in more than one source file, the widest first."""
    alike: dict[Hashable, list[Occurrence]] = defaultdict(list)
    for source in sources:
        for finding in source.findings:
            one = finding.deviation
            # A field that is new, or gone, is the same news whatever its type.
            types = (one.contract_type, one.found_type) if one.kind is DeviationKind.TYPE_MISMATCH else None
            alike[one.kind, one.level, one.field, types].append((source, finding))
    shared = [
        Issue(_in_common([finding.deviation for _, finding in found]), 1, tuple(found))
        for found in alike.values()
        if len({source.key for source, _ in found}) > 1
    ]
    return sorted(_folded(shared), key=lambda issue: -len(issue.sources))


def fold_siblings(deviations: Iterable[Deviation]) -> list[tuple[Deviation, int]]:
    """Each with the number of fields that it stands for."""
    return [(issue.deviation, issue.siblings) for issue in _folded(Issue(d, 1, ()) for d in deviations)]


def _folded(issues: Iterable[Issue]) -> list[Issue]:
    families: dict[Hashable, list[Issue]] = defaultdict(list)
    for issue in issues:
        one = issue.deviation
        around = tuple(tuple(_INDEX.split(text)[::2]) for text in (one.level, one.field))
        families[one.kind, around, one.contract_type, one.found_type, *issue.sources].append(issue)
    return [
        issue
        for family in families.values()
        for issue in ([_as_one(family)] if len(family) >= FEWEST_SIBLINGS else family)
    ]


def _as_one(family: Sequence[Issue]) -> Issue:
    level = _starred([issue.deviation.level for issue in family])
    field = _starred([issue.deviation.field for issue in family])
    occurrences = tuple(one for issue in family for one in issue.occurrences)
    return Issue(replace(family[0].deviation, level=level, field=field), len(family), occurrences)


def _starred(names: Sequence[str]) -> str:
    columns = zip(*map(_INDEX.split, names), strict=True)
    return "".join(parts[0] if len(set(parts)) == 1 else "*" for parts in columns)


def _in_common(deviations: Sequence[Deviation]) -> Deviation:
    first = deviations[0]
    return first if len(set(deviations)) == 1 else replace(first, contract_type=None, found_type=None)
