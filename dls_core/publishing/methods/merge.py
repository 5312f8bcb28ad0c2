"""Under `merge`, the newest delivery wins each key, and child rows follow their parent."""

from collections.abc import Iterable, Iterator, Sequence

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from dls_core.publishing.failures import ErrorType, PublishError
from dls_core.publishing.methods.base import Losers, PublishMethod, RowPrecedence
from dls_core.publishing.staging.layout import Placement
from dls_core.publishing.staging.native_types import conformed
from dls_core.publishing.staging.table_shape import FILE_KEY, PARENT_ID, ROW_ID, TableShape

_IDS = pa.schema([(FILE_KEY, pa.string()), (ROW_ID, pa.string())])


class _ByKey(RowPrecedence):
    def losers(self) -> dict[str, Losers]:
        found: dict[str, Losers] = {}
        for level, shape in self.after.items():
            parent = found[shape.parent_level] if shape.parent_level else None
            found[level] = self._following(shape, parent) if parent else self._by_key(shape)
        return found

    def uncovers_keys(self) -> bool:
        """Whether a removed file holds a key that no incoming row has."""
        for shape in (one for one in self.before.values() if one.parent_level is None and self.removed_files):
            if not all(map(shape.column_called, self.names)):  # such as a sheet that never had rows
                continue
            schema, keys = self._key_schema(self.after[shape.level])
            columns = [name for name in schema.names if name in shape.schema.names]
            incoming = _frame(
                (c for one in self._placed(shape) for c in one.rows(self.after[shape.level])), schema, keys
            )
            chunks = self.target.read(shape, columns, self.removed_files)
            if any(
                _frame([chunk], schema, keys).join(incoming, on=keys, how="anti").height for chunk in chunks
            ):
                return True
        return False

    def _placed(self, shape: TableShape) -> list[Placement]:
        return [placement for placement in self.placements if placement.level == shape.level]

    def _key_schema(self, shape: TableShape) -> tuple[pa.Schema, list[str]]:
        """Returns the schema of the key and id columns, and the keys' column names in a frame."""
        schema = pa.schema([*(shape.schema.field(_key_column(shape, name)) for name in self.names), *_IDS])
        return schema, [f"key{number}" for number in range(len(self.names))]

    def _by_key(self, shape: TableShape) -> Losers:
        placed = self._placed(shape)
        if not any(placement.staged.rows.rows for placement in placed):
            return Losers(*[_IDS.empty_table()] * 3)
        schema, keys = self._key_schema(shape)
        incoming = pl.concat(
            _checked(_frame(one.rows(shape), schema, keys), keys, self.names) for one in placed
        )
        published = pl.concat([incoming.clear(), *self._published_with(incoming, shape, schema, keys)])

        orders = self.orders(published[FILE_KEY].unique().to_list())
        ranks = {key: rank for rank, key in enumerate(sorted(orders, key=lambda key: orders[key]))}
        rank = pl.col(FILE_KEY).replace_strict(ranks, default=-1, return_dtype=pl.Int64)
        rows = pl.concat([incoming.with_columns(new=True), published.with_columns(new=False)]).with_columns(
            rank=rank
        )
        beaten, new = pl.col("rank") < pl.col("rank").max().over(keys), pl.col("new")
        late = pl.col("rank") < pl.when(~new).then("rank").max().over(keys)
        chosen = (rows.filter(condition) for condition in (beaten & ~new, beaten & new, late & new))
        return Losers(*(frame.select(_IDS.names).to_arrow().cast(_IDS) for frame in chosen))

    def _published_with(
        self, incoming: pl.DataFrame, shape: TableShape, schema: pa.Schema, keys: list[str]
    ) -> Iterator[pl.DataFrame]:
        """Yields the published rows of other files that share a key with an incoming row."""
        before = self.before.get(shape.level)
        if before is None:
            return
        gone = [*self.removed_files, *(one.file_key for one in self.placements)]
        columns = [name for name in schema.names if name in before.schema.names]
        key_schema = pa.schema(list(schema)[: len(keys)])
        wanted = incoming.select(keys).to_arrow().rename_columns(key_schema.names).cast(key_schema)
        for chunk in self.target.read(before, columns, like=wanted):
            others = _frame([chunk], schema, keys).filter(~pl.col(FILE_KEY).is_in(gone))
            yield others.join(incoming, on=keys, how="semi")

    def _following(self, shape: TableShape, parent: Losers) -> Losers:
        def incoming(parents: pa.Table) -> pa.Table:
            placed = (one for one in self.placements if one.level == shape.level and parents.num_rows)
            return _children((chunk for one in placed for chunk in one.staged.rows), parents)

        before, files = self.before.get(shape.level), parent.published[FILE_KEY].unique().to_pylist()
        parents = pa.table({PARENT_ID: parent.published[ROW_ID]})
        published = (
            self.target.read(before, before.system_columns, files, parents) if before and files else ()
        )
        return Losers(
            _children(published, parent.published), incoming(parent.incoming), incoming(parent.late)
        )


class Merge(PublishMethod):
    description = "updates rows by their keys"
    keeps_every_row = False
    row_precedence = _ByKey

    def checks(self, table: str, keys: Sequence[str]) -> Iterator[tuple[str, str]]:
        if keys:
            repeated = f"count(distinct {ROW_ID}) over (partition by {', '.join(keys)}) > 1"
            yield "whose merge key is not unique", f"from {table} qualify {repeated}"


METHOD = Merge()


def _children(chunks: Iterable[pa.Table], parents: pa.Table) -> pa.Table:
    found = (chunk.filter(pc.is_in(chunk[PARENT_ID], parents[ROW_ID])) for chunk in chunks)
    return pa.concat_tables([_IDS.empty_table(), *(conformed(chunk, _IDS) for chunk in found)])


def _key_column(shape: TableShape, name: str) -> str:
    column = shape.column_called(name)
    if column is None:
        raise PublishError(
            ErrorType.MISSING_COLUMN,
            f'The file has no field "{name}" in {shape.level}, and that is a merge key. '
            "Correct the file or the target's keys.",
        )
    return column.name


def _frame(chunks: Iterable[pa.Table], schema: pa.Schema, keys: list[str]) -> pl.DataFrame:
    rows = pa.concat_tables([schema.empty_table(), *(conformed(chunk, schema) for chunk in chunks)])
    return pl.DataFrame(rows.rename_columns([*keys, *_IDS.names]))


def _checked(rows: pl.DataFrame, keys: list[str], names: Sequence[str]) -> pl.DataFrame:
    for key, name in zip(keys, names, strict=True):
        if rows[key].null_count():
            raise PublishError(
                ErrorType.NULL_MERGE_KEY,
                f'The merge key "{name}" is empty in row {rows[key].is_null().arg_true()[0] + 1}. '
                "Have the source send a corrected file, or change the target's keys.",
            )
    numbered = rows.select(keys).with_row_index("row", offset=1)
    repeats = numbered.filter(~pl.struct(keys).is_first_distinct())
    if repeats.height:
        first = numbered.join(repeats.head(1), on=keys, how="semi")["row"].sort()[0]
        raise PublishError(
            ErrorType.REPEATED_MERGE_KEY,
            f"Row {repeats['row'][0]} has the same merge key ({', '.join(names)}) as row {first}. "
            "Have the source send a corrected file, or change the target's keys.",
        )
    return rows
