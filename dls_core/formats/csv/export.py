"""Writing rows as CSV that a spreadsheet opens without running any of it."""

from collections.abc import Mapping
from datetime import tzinfo
from typing import IO

import polars as pl
import pyarrow as pa

_FORMULA_START = r"^(\s*[=+\-@＝＋－＠]|[\t\r\n])"
_SIGNED_NUMBER = r"^[+-][0-9]*([.,]?[0-9]+)+([eE][+-]?[0-9]+)?$"


def write_csv(table: pa.Table, headings: Mapping[str, str], zone: tzinfo, to: IO[bytes]) -> None:
    """Writes the columns in `headings` as CSV, with timestamps in `zone` and their UTC offset."""
    frame = pl.DataFrame(table.select(list(headings)))
    cells = frame.select(_cell(name, kind, zone) for name, kind in frame.schema.items())
    # The headings are users' text too, and two may be alike. Excel needs the BOM to read UTF-8.
    header = pl.DataFrame([list(headings.values())], orient="row").select(_as_text(pl.all()))
    # Every text is quoted, since a spreadsheet set to semicolons would start a new cell at one.
    header.write_csv(to, include_header=False, include_bom=True, quote_style="non_numeric")
    cells.write_csv(to, include_header=False, quote_style="non_numeric")


def _cell(name: str, kind: pl.DataType, zone: tzinfo) -> pl.Expr:
    column = pl.col(name)
    if isinstance(kind, pl.Datetime) and kind.time_zone:
        return column.dt.convert_time_zone(str(zone)).dt.to_string("%Y-%m-%d %H:%M:%S%:z")
    if kind.is_numeric() or kind.is_temporal():
        return column
    if isinstance(kind, pl.List):
        return _as_text(column.cast(pl.List(pl.String)).list.join(", "))
    return _as_text(column.cast(pl.String))


def _as_text(column: pl.Expr) -> pl.Expr:
    defused = column.str.replace(_FORMULA_START, "'${1}")
    return pl.when(column.str.contains(_SIGNED_NUMBER)).then(column).otherwise(defused)
