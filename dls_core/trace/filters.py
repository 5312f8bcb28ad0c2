"""Filters on a window's files, and the SQL conditions that apply them."""

import re
from collections.abc import Collection, Iterable, Sized
from dataclasses import dataclass, field, replace

import pyarrow as pa

from dls_core.lake.catalog.sourcefiles import SourceFile, sourcefile_key
from dls_core.lake.tables.rows import Step
from dls_core.trace.cache.tables import HEX_KEY, STEPS
from dls_core.trace.window import Window

_FEW = 3
# No source file has this key. An empty filter would pass them all.
_NO_SOURCEFILE = "(none)/(none)"


@dataclass(frozen=True)
class SqlCondition:
    """A WHERE condition and its bound values, for a query on the trace cache."""

    sql: str
    values: dict[str, object]
    # Relations that the condition reads, for lists too long to bind.
    tables: dict[str, pa.Table] = field(default_factory=dict)

    @classmethod
    def of(cls, **tests: tuple[str, object]) -> "SqlCondition":
        """Joins (SQL, value) pairs with AND, keyed by parameter name. Empty values are left out."""
        used = {name: test for name, test in tests.items() if test[1]}
        return cls(
            " and ".join(sql for sql, _ in used.values()), {name: value for name, (_, value) in used.items()}
        )


@dataclass(frozen=True)
class Filters:
    """Filters on files. A file must pass them all, and an empty one passes every file."""

    systems: tuple[str, ...] = ()
    # Each is `system/name`, or a name in any system.
    sourcefiles: tuple[str, ...] = ()
    # In the same form, and applied on top of `sourcefiles`.
    only_sourcefiles: tuple[str, ...] = ()
    file_types: tuple[str, ...] = ()
    last_seen_on: tuple[Step, ...] = ()
    file_keys: tuple[str, ...] = ()
    search: str = ""
    # Files to leave out. Ignored in comparisons, since the keys change as files move on.
    except_keys: tuple[str, ...] = field(default=(), compare=False)

    def covers(self, system: str, name: str) -> bool:
        if self.systems and system not in self.systems:
            return False
        for names in (self.sourcefiles, self.only_sourcefiles):
            if names and sourcefile_key(system, name) not in names and name not in names:
                return False
        return True

    def owned_by(self, owners: Collection[str], sourcefiles: Iterable[SourceFile]) -> "Filters":
        """Narrows the filters to those of `sourcefiles` that these owners have, if any owner is given."""
        if not owners:
            return self
        keys = (
            one.key for one in sourcefiles if one.is_owned_by(owners) and self.covers(one.system, one.name)
        )
        return replace(self, sourcefiles=tuple(keys) or (_NO_SOURCEFILE,))

    @property
    def fit_rollup(self) -> bool:
        """Whether the rollup can apply the filters, since none needs individual files."""
        return not (self.file_keys or self.except_keys or self.search.strip())

    def within(self, window: Window) -> SqlCondition:
        return SqlCondition.of(
            start=("detected_at >= $start", window.start),
            end=("detected_at < $end", window.end),
            systems=(of_systems("systems", self.systems), self.systems),
            sources=(of_sourcefiles("sources", self.sourcefiles), self.sourcefiles),
            only=(of_sourcefiles("only", self.only_sourcefiles), self.only_sourcefiles),
            types=(among("file_type", "types", self.file_types), self.file_types),
            steps=("list_contains($steps, furthest)", [STEPS.index(step) for step in self.last_seen_on]),
            keys=(among("file_key", "keys", self.file_keys), self.file_keys),
            others=(f"not {among('file_key', 'others', self.except_keys)}", self.except_keys),
            search=(_has_text(self.search.strip()), self.search.strip()),
        )


NO_FILTERS = Filters()


def among(column: str, parameter: str, values: Sized) -> str:
    if len(values) > _FEW:
        return f"{column} in (select unnest(${parameter}))"
    # Constants are tested while the column is read, which is several times quicker than a join.
    return f"{column} in ({', '.join(f'${parameter}[{number + 1}]' for number in range(len(values)))})"


def of_systems(parameter: str, systems: Sized) -> str:
    if len(systems) > _FEW:
        return f"system_number in (select hash(unnest(${parameter})))"
    return f"system_number in ({', '.join(f'hash(${parameter}[{n + 1}])' for n in range(len(systems)))})"


def of_sourcefiles(parameter: str, names: tuple[str, ...]) -> str:
    by_key, by_name = (among(column, parameter, names) for column in ("source", "sourcefile"))
    return by_key if all("/" in name for name in names) else f"({by_key} or {by_name})"


def _has_text(search: str) -> str:
    in_key = " or contains(file_key, lower($search))" if re.fullmatch(HEX_KEY, search.lower()) else ""
    return f"(contains(searchable, lower($search)){in_key})"
