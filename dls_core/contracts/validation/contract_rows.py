"""All contracts as one table of fields. Parsing each into its model would take longer than validating."""

from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import polars as pl

from dls_core.contracts.contract import Contract
from dls_core.contracts.registry.base import Source
from dls_core.contracts.registry.catalog import CatalogRegistry, registry_for
from dls_core.contracts.validation.profile_rows import SOURCE, source_frame
from dls_core.formats.levels.paths import parse_path
from dls_core.lake.catalog.documents import Kind
from dls_core.lake.lake import Lake, cached_per_lake

Bodies = tuple[tuple[Source, str], ...]

# Small batches decode faster, and side by side.
_BATCH = 50
# Two thirds of a stored contract, and much quicker to drop than to decode. Inside a text, quotes are escaped.
_DEFAULTS = ',"required":true,"accepts":[],"format":null,"excludeFromProfiling":false,"description":""'
_FIELD = pl.Struct(
    {
        "name": pl.String,
        "dataType": pl.String,
        "required": pl.Boolean,
        "accepts": pl.List(pl.String),
        "format": pl.String,
        "excludeFromProfiling": pl.Boolean,
        "mayBeAbsent": pl.Boolean,
        "aliases": pl.List(pl.String),
    }
)
_CONTRACT = pl.Struct(
    {"version": pl.Int64, "levels": pl.List(pl.Struct({"path": pl.String, "fields": pl.List(_FIELD)}))}
)


class ContractRows:
    def __init__(self, bodies: Bodies) -> None:
        batches = [bodies[start : start + _BATCH] for start in range(0, len(bodies) or 1, _BATCH)]
        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            decoded = pl.concat(pool.map(_decoded, batches))
        parsed = source_frame([source for source, _ in bodies]).hstack(decoded)
        levels = parsed.explode("levels").unnest("levels").drop_nulls("path").rename({"path": "level"})
        self.versions: dict[Source, int | None] = {
            (system, name): version for system, name, version in parsed.select(*SOURCE, "version").iter_rows()
        }
        self.paths: dict[Source, list[str]] = {
            (system, name): paths for system, name, paths in levels.group_by(SOURCE).agg("level").iter_rows()
        }
        fields = levels.drop("version").explode("fields").unnest("fields")
        fields = fields.with_columns(
            pl.col("required").fill_null(True), pl.col("mayBeAbsent", "excludeFromProfiling").fill_null(False)
        )
        self.fields = fields.drop_nulls("name").rename({"name": "field"})
        # A null in such a field stands for that level, and speaks for the fields under it.
        steps = (step for path in levels["level"].unique() for step in parse_path(path))
        self.is_named_like_a_level = pl.col("field").is_in(
            [step.name for step in steps if step.name is not None]
        )

    def excerpts(self, fields: pl.DataFrame, sources: Iterable[Source]) -> dict[Source, Contract]:
        """The contracts of `sources`, with all their levels but only the given rows of `fields`."""
        levels: dict[Source, dict[str, list[Any]]] = {
            source: {path: [] for path in self.paths.get(source, ())} for source in sources
        }
        whole = pl.struct(pl.col("field").alias("name"), *(one.name for one in _FIELD.fields[1:]))
        for system, name, path, field in fields.select(*SOURCE, "level", whole).iter_rows():
            levels[system, name][path].append(
                {key: value for key, value in field.items() if value is not None}
            )
        return {source: _contract(own) for source, own in levels.items()}


def contract_bodies(lake: Lake, sources: Collection[Source]) -> Bodies:
    """The JSON of the newest contracts: all in the catalog, or those of `sources` from a server."""
    registry = registry_for(lake)
    if isinstance(registry, CatalogRegistry):
        entries = lake.catalog.entries(Kind.CONTRACT).values()
        return tuple(((k[0], k[2]), one.body or "") for one in entries if (k := one.name.partition("/")))
    found = registry.many({*sources, *(registry.versions() or ())})
    return tuple((source, found[source].model_dump_json(by_alias=True)) for source in sorted(found))


@cached_per_lake(maxsize=1)
def contract_rows(_lake: Lake, bodies: Bodies) -> ContractRows:
    return ContractRows(bodies)


def _decoded(bodies: Bodies) -> pl.DataFrame:
    texts = pl.Series([body for _, body in bodies], dtype=pl.String)
    return texts.str.replace_all(_DEFAULTS, "", literal=True).str.json_decode(_CONTRACT).struct.unnest()


def _contract(levels: Mapping[str, list[Any]]) -> Contract:
    return Contract.model_validate({"levels": [{"path": path, "fields": f} for path, f in levels.items()]})
