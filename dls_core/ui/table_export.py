"""The button that downloads all the rows of a table."""

import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import tzinfo
from zipfile import ZIP_DEFLATED, ZipFile

import pyarrow as pa
import streamlit as st

from dls_core.formats.csv.export import write_csv

# The server holds a download in memory, and a million files are 600 MB of CSV.
MOST_ROWS_UNZIPPED = 100_000


def export_button(
    key: str, total: int, parts: Callable[[], Iterable[pa.Table]], columns: Mapping[str, str], zone: tzinfo
) -> None:
    zipped = total > MOST_ROWS_UNZIPPED

    def exported() -> bytes:
        pieces = _as_csv(parts(), columns, zone)
        return _as_zip(f"{key}.csv", pieces) if zipped else b"".join(pieces)

    st.download_button(
        "Export CSV (zipped)" if zipped else "Export CSV",
        exported,
        file_name=f"{key}.zip" if zipped else f"{key}.csv",
        mime="application/zip" if zipped else "text/csv",
        key=f"{key}_export",
        on_click="ignore",
        icon=":material/download:",
        type="tertiary",
        disabled=not total,
        help=None if total else "There is no row to export.",
    )


def _as_csv(parts: Iterable[pa.Table], columns: Mapping[str, str], zone: tzinfo) -> Iterator[bytes]:
    def text(rows: pa.Table) -> bytes:
        written = io.BytesIO()
        write_csv(rows, columns, zone, written)
        return written.getvalue()

    header = b""
    for part in parts:
        yield text(part).removeprefix(header)
        header = header or text(part.slice(0, 0))


def _as_zip(name: str, pieces: Iterable[bytes]) -> bytes:
    written = io.BytesIO()
    with (
        ZipFile(written, "w", ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open(name, "w", force_zip64=True) as member,
    ):
        member.writelines(pieces)
    return written.getvalue()
