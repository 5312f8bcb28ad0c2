"""A snapshot of all that is declared or known about a source file's deliveries."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path

from dls_core.contracts.appending import with_fields
from dls_core.contracts.contract import Contract, FieldKey
from dls_core.contracts.matching import ignores_case
from dls_core.formats.levels.level import ParsedFile
from dls_core.formats.levels.paths import ROOT, child_path
from dls_core.formats.reading import read_file
from dls_core.formats.request import KnownShape
from dls_core.holds.delete_rows import whole_delete_test
from dls_core.holds.feed_history import FeedHistory, Shape
from dls_core.lake.catalog.sourcefiles import Normalization, SourceFile


@dataclass(frozen=True)
class Feed:
    sourcefile: SourceFile
    contract: Contract | None = None
    history: FeedHistory = field(default_factory=FeedHistory)
    # The contract, widened by those of the other source files of its table.
    types: Contract | None = None
    # The fields that its tables have columns for. Looked up under `merge`, and while it has no history.
    columns: list[FieldKey] = field(default_factory=list)

    @cached_property
    def contract_fields(self) -> dict[str, tuple[str, ...]]:
        """The contract's field names by level. Empty without a contract, or if it lists no field."""
        levels = self.contract.levels if self.contract else ()
        fields = {level.path: tuple(one.name for one in level.fields) for level in levels}
        return fields if any(fields.values()) else {}

    @property
    def latest_shapes(self) -> list[Shape]:
        """The shapes of recent deliveries, newest first. Without a history, the table's columns stand in."""
        if self.history.shapes or not self.columns:
            return self.history.shapes[::-1]
        levels = dict.fromkeys(level for level, _ in self.columns)
        return [
            Shape(fields={path: tuple(n for level, n in self.columns if level == path) for path in levels})
        ]

    @property
    def known_shape(self) -> KnownShape:
        latest = next(iter(self.latest_shapes), Shape(fields={}))
        encoding = next(reversed(self.history.encodings), None)
        earlier = {path: names for shape in self.latest_shapes[::-1] for path, names in shape.fields.items()}
        if self.contract_fields:
            earlier.pop(ROOT, None)
        return KnownShape(
            self.contract_fields or latest.fields, latest.root, encoding, earlier_fields=earlier
        )

    @cached_property
    def hidden_fields(self) -> set[FieldKey]:
        fields = self.contract.keyed_fields() if self.contract else ()
        return {key for key, one in fields if one.exclude_from_profiling}

    @cached_property
    def aliases(self) -> dict[str, FieldKey]:
        """The contract's field for the path of each alias."""
        aliases = self.contract.aliases() if self.contract else {}
        paths = {self.path_of(*key): (key[0], name) for key, name in aliases.items()}
        return {path: key for path, key in paths.items() if path != self.path_of(*key)}

    @cached_property
    def alias_names(self) -> tuple[tuple[str, ...], ...]:
        """Each field that has aliases, as its name and then those."""
        fields = self.contract.keyed_fields() if self.contract else ()
        return tuple((one.name, *one.aliases) for _, one in fields if one.aliases)

    @cached_property
    def _ignores_case(self) -> bool:
        return ignores_case(self.sourcefile.file_type)

    def path_of(self, level: str, name: str | None = None) -> str:
        """The path of a field or a level, in lower case if the file type ignores case."""
        path = level if name is None else child_path(level, name)
        return path.casefold() if self._ignores_case else path

    def read(
        self, path: Path, scratch: Path, known: KnownShape | None = None, *, allows_ragged: bool = False
    ) -> ParsedFile:
        return read_file(
            path,
            scratch,
            file_type=self.sourcefile.file_type,
            options=self.sourcefile.options,
            nested_as_json=self.sourcefile.target.normalization is Normalization.NONE,
            known=replace(
                known or self.known_shape,
                aliases=self.alias_names,
                is_whole_delete=whole_delete_test(self.sourcefile.target, self.alias_names),
            ),
            allows_ragged=allows_ragged or bool(self.sourcefile.target.max_rejected),
        )

    def as_published_at(self, published_at: datetime | None) -> "Feed":
        """The feed without the fixes made after `published_at`, so that a replay reads a file as before.

        Otherwise a trailer option that newer files need would cost an old file its last row.
        """
        if published_at is None or not any(one.at > published_at for one in self.history.settlements):
            return self
        options = self.sourcefile.options.model_dump(mode="json")
        formats = {key: one.format for key, one in self.contract.keyed_fields()} if self.contract else {}
        for one in reversed(self.history.settlements):
            # A declaration that was edited since holds for every delivery.
            if one.at > published_at and one.option and options[one.option] == one.after:
                options[one.option] = one.before
            elif one.at > published_at and one.field and formats.get(one.field) == one.after:
                formats[one.field] = str(one.before) if one.before else None
        earlier = self.sourcefile.model_copy(
            update={"options": self.sourcefile.options.model_validate(options)}
        )
        contract, types = (one and with_formats(one, formats) for one in (self.contract, self.types))
        return replace(self, sourcefile=earlier, contract=contract, types=types)


def with_formats(contract: Contract, formats: dict[FieldKey, str | None]) -> Contract:
    fields = {
        key: one.model_copy(update={"format": formats.get(key, one.format)})
        for key, one in contract.keyed_fields()
    }
    return with_fields(contract, fields, {level.path: level.description for level in contract.levels})
