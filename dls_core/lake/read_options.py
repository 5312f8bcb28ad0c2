"""How a source file's deliveries are read, where the file itself does not say."""

from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, ConfigDict


class FileType(StrEnum):
    CSV = "csv"
    JSON = "json"
    XML = "xml"
    PARQUET = "parquet"
    EXCEL = "excel"


class ReadOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    encoding: str | None = None
    delimiter: str | None = None
    date_format: str | None = None
    decimal: Literal[".", ","] | None = None
    null_values: tuple[str, ...] = ()
