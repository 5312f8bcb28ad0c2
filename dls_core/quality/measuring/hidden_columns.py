"""The columns whose values a contract keeps out of sight, by `excludeFromProfiling`."""

import json
import re
from collections.abc import Iterable, Mapping

import pyarrow as pa

from dls_core.contracts.contract import FieldKey
from dls_core.contracts.registry.catalog import registry_for
from dls_core.formats.levels.paths import child_path
from dls_core.holds.feed_history import hidden_fields
from dls_core.lake.catalog.documents import Kind
from dls_core.lake.catalog.sourcefiles import SourceFile, sourcefile_key, top_table
from dls_core.lake.lake import Lake
from dls_core.lake.sql import literal
from dls_core.quality.monitors.monitor import Monitor
from dls_core.quality.rules.rule import Metric, Rule

_FIELD = b"dls.field"


class HiddenColumns:
    """Finds the columns that contracts hide. It caches contracts and schemas, so make one per request."""

    def __init__(self, lake: Lake) -> None:
        self._lake = lake
        self._sources: dict[str, set[tuple[str, str]]] | None = None
        self._marked: dict[str, set[FieldKey]] = {}
        self._schemas: dict[str, pa.Schema] = {}

    def has_any(self, table: str) -> bool:
        return bool(self._marked_in(table))

    def hide_result_of(self, monitor: Monitor, rule: Rule) -> bool:
        return rule.gives_a_value and bool(self.among(monitor.table, rule.columns))

    def left_out(self, monitor: Monitor, rule: Rule, rows: pa.Table) -> pa.Table:
        """The problem rows without the hidden columns."""
        hidden = self.among(monitor.table, rows.column_names)
        if rule.metric is Metric.SQL:
            # A query can read other tables, and rename or wrap what it reads.
            text = " ".join([rule.problem_rows_sql or "", *map(str, rule.params.values())]).casefold()
            named = [table for table in self._lake.store.folders("published") if _mentions(text, table)]
            if monitor.connection:
                named = [word for word in set(re.findall(r"\w+(?:-\w+)*", text)) if self._marked_in(word)]
            for table in {monitor.table, *named}:
                if not self._marked_in(table):
                    continue
                columns = self._schema(table).names
                secret = self.among(table, columns) | {name for _, name in self._marked_in(table)}
                if any(_mentions(text, name) for name in secret):
                    return rows.select([])
                known = {name for one in {monitor.table, *named} for name in self._schema(one).names}
                hidden |= secret | (set(rows.column_names) - known)
        return rows.select([index for index, name in enumerate(rows.column_names) if name not in hidden])

    def among(
        self, table: str, names: Iterable[str], known: Mapping[str, FieldKey] | None = None
    ) -> set[str]:
        """The hidden columns among `names`. `known` maps columns to fields for a table outside the lake."""
        if not (marked := self._marked_in(table)):
            return set()
        notes = {f.name.casefold(): (f.metadata or {}).get(_FIELD) for f in self._schema(table)}
        fields = {name: json.loads(note) for name, note in notes.items() if note}
        fields |= {name.casefold(): field for name, field in (known or {}).items()}
        return {name for name in names if _is_marked(name, fields.get(name.casefold()), marked)}

    def _schema(self, table: str) -> pa.Schema:
        if table not in self._schemas:
            with self._lake.published(table).latest() as stored:
                self._schemas[table] = pa.schema(stored.schema().to_arrow() if stored else [])
        return self._schemas[table]

    def _marked_in(self, table: str) -> set[FieldKey]:
        target = top_table(table.rpartition(".")[2]).casefold()
        if target not in self._marked:
            sources = self._sources_by_target().get(target)
            contracts = registry_for(self._lake).many(sources) if sources else {}
            self._marked[target] = {
                key
                for source, one in contracts.items()
                for key in hidden_fields(self._lake, sourcefile_key(*source), one)
            }
        return self._marked[target]

    def _sources_by_target(self) -> dict[str, set[tuple[str, str]]]:
        """The source files of each table, old versions included, since their rows stay in the table."""
        if self._sources is None:
            self._sources = {}
            bodies = self._lake.catalog.table.read(f"kind = {literal(Kind.SOURCEFILE)}", ["body"])["body"]
            for one in map(SourceFile.model_validate_json, bodies.drop_null().to_pylist()):
                self._sources.setdefault(one.table.casefold(), set()).add((one.system, one.name))
        return self._sources


def _is_marked(column: str, field: FieldKey | None, marked: set[FieldKey]) -> bool:
    if field is None:
        # Not in the table, as in a first delivery: the name is all there is, so a likeness is enough.
        parts = {_letters(name) for _, name in marked}
        holders = {_letters(step) for level, _ in marked for step in level.split(".")[1:]}
        return any(part in _letters(column) for part in parts) or _letters(column) in holders
    level, name = field
    # A column may hold a whole nested object as text.
    inside = child_path(level, name).casefold()
    return any(
        (path.casefold(), own.casefold()) == (level.casefold(), name.casefold())
        or re.match(rf"{re.escape(inside)}($|[.\[])", path.casefold())
        for path, own in marked
    )


def _letters(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def _mentions(text: str, name: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(name.casefold())}(?!\w)", text))
