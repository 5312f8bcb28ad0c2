"""Telling the deliveries that have exactly the fields and types of their contract from the rest.

Most have, and adding up 64-bit hashes costs far less than pairing each field with its contract's.
"""

import polars as pl

from dls_core.trace.validation.contract_rows import ContractRows
from dls_core.trace.validation.profile_rows import SOURCE


def sources_that_may_differ(rows: pl.DataFrame, contracts: ContractRows) -> pl.DataFrame:
    """Those without a contract are among them."""
    is_undecided = pl.col("undecided_type").is_not_null()
    found = _fingerprints(rows, [*SOURCE, "file_key"], "data_type", is_undecided)
    promised = _fingerprints(contracts.fields, SOURCE, "dataType", contracts.is_named_like_a_level)
    plain = promised.filter(~pl.col("is_doubtful"))
    differing = found.join(plain, on=[*SOURCE, "fingerprint", "is_doubtful"], how="anti")
    return differing.select(SOURCE).unique().collect()


def _fingerprints(fields: pl.DataFrame, by: list[str], data_type: str, is_doubtful: pl.Expr) -> pl.LazyFrame:
    hashes = pl.struct("level", "field", pl.col(data_type).alias("type")).hash()
    # Unless its bits are mixed, a row's hash may be so near a sum of its parts that swapped types cancel out.
    marked = fields.lazy().select(
        *by, fingerprint=(hashes ^ (hashes // 2**32)).hash(), is_doubtful=is_doubtful
    )
    return marked.group_by(by).agg(pl.col("fingerprint").sum(), pl.col("is_doubtful").any())
