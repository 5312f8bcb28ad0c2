"""What a source file's own model cannot know: whether it fits in among the others."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from dls_core.actions.mistakes import Mistake
from dls_core.errors import PermanentError
from dls_core.lake.postgres import postgres_url
from dls_core.lake.sourcefiles import SourceFile

_SHARED_BY_A_TABLE = ("method", "keys", "normalization", "partition_by")
# PostgreSQL's 63, less what a child table needs to be told from its siblings.
_DATABASE_NAME_BYTES = 55


def check_sourcefiles(declared: Mapping[int, SourceFile], stored: Sequence[SourceFile]) -> list[Mistake]:
    """Each mistake's place starts with the number of its source file in `declared`."""
    replaced = {sourcefile.key for sourcefile in declared.values()}
    by_name: dict[str, SourceFile] = {}
    by_table: dict[str, list[SourceFile]] = defaultdict(list)
    by_pattern: dict[str, SourceFile] = {}
    known = {sourcefile.key for sourcefile in stored}
    edited = {sourcefile.key: sourcefile for sourcefile in declared.values()}
    naming = {
        one.target_key.casefold(): one for one in (edited.get(s.key, s) for s in stored) if one.target.table
    }
    mistakes = []
    kept = [(None, sourcefile) for sourcefile in stored if sourcefile.key not in replaced]
    for number, sourcefile in [*kept, *declared.items()]:
        namesake = by_name.setdefault(sourcefile.key.casefold(), sourcefile)
        sharing = by_table[sourcefile.target_key.casefold()]
        if number is not None:
            found = [*_name_clash(sourcefile, namesake)] or [*_table_clash(sourcefile, sharing)]
            # A renamed source file keeps its table, which is the default of whoever takes its old name.
            owner = naming.get(sourcefile.target_key.casefold())
            if owner and not (found or sourcefile.target.table or sourcefile.key in known):
                problem = (
                    f"{sourcefile.key} would be published to {owner.table} by default, which {owner.key} "
                    "uses; name another table, or this one if they should share it"
                )
                found.append(Mistake(("target", "table"), problem))
            twin = by_pattern.get(sourcefile.pattern.casefold())
            if twin and twin.key != sourcefile.key:
                problem = f"{twin.key} has the same pattern, so neither would get its files; make them differ"
                found.append(Mistake(("pattern",), problem))
            found += _connection_faults(sourcefile)
            mistakes += [mistake.below(number) for mistake in found]
        sharing.append(sourcefile)
        by_pattern.setdefault(sourcefile.pattern.casefold(), sourcefile)
    return mistakes


def _name_clash(sourcefile: SourceFile, namesake: SourceFile) -> Iterator[Mistake]:
    if namesake.key != sourcefile.key:
        yield Mistake(("name",), f"{sourcefile.key} differs from {namesake.key} only in letter case")
    elif namesake is not sourcefile:
        yield Mistake(("name",), f"{sourcefile.key} is declared twice")


def _connection_faults(sourcefile: SourceFile) -> Iterator[Mistake]:
    if sourcefile.target.connection is None:
        return
    try:
        postgres_url(sourcefile.target.connection)
    except PermanentError as error:
        yield Mistake(("target", "connection"), str(error).removesuffix("."))
    if len(sourcefile.table.encode()) > _DATABASE_NAME_BYTES:
        yield Mistake(
            ("target", "table"),
            f"{sourcefile.table} is too long for PostgreSQL; use up to {_DATABASE_NAME_BYTES} bytes",
        )


def _table_clash(sourcefile: SourceFile, sharing: Sequence[SourceFile]) -> Iterator[Mistake]:
    table, place = sourcefile.table, ("target", "table")
    if not table:
        yield Mistake(place, "no table name can be made from this system and name; name a table")
    if not sharing:
        return
    by_default = None if sourcefile.target.table else next((s for s in sharing if not s.target.table), None)
    if by_default:
        yield Mistake(
            place,
            f"{sourcefile.key} and {by_default.key} would both be published to {table} by default; "
            "name another table, or this one if they should share it",
        )
        return
    other = sharing[0]
    if other.table != table:
        yield Mistake(
            place, f"{table} differs only in letter case from {other.table}, which {other.key} uses"
        )
    for setting in _SHARED_BY_A_TABLE:
        if getattr(sourcefile.target, setting) != getattr(other.target, setting):
            yield Mistake(
                ("target", setting),
                f"{sourcefile.key} shares the table {table} with {other.key}, so their {setting} must be "
                "the same; change it, or name another table",
            )
            return
