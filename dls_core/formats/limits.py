"""How large a delivery may be. Each limit is an environment variable."""

import os
from functools import lru_cache

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from dls_core.errors import InvalidInput, UnreadableFile
from dls_core.wording import first_problem

MIB = 1 << 20
GIB = 1 << 30


class Limits(BaseModel):
    model_config = ConfigDict(frozen=True)

    max_file_bytes: int = Field(20 * GIB, gt=0)
    max_unpacked_bytes: int = Field(20 * GIB, gt=0)
    max_unpack_ratio: int = Field(500, gt=0)
    max_members: int = Field(10_000, gt=0)
    max_document_bytes: int = Field(256 * MIB, gt=0)
    max_record_bytes: int = Field(64 * MIB, gt=0, le=GIB)
    max_sheet_cells: int = Field(20_000_000, gt=0)
    # The readers recurse once or twice per level, and libxml2 has a ceiling of its own.
    max_depth: int = Field(64, gt=0, le=200)
    max_fields: int = Field(10_000, gt=0)
    max_memory_bytes: int = Field(448 * MIB, ge=0)

    def check(self, limit: str, amount: float, what: str) -> None:
        if amount > getattr(self, limit):
            raise self.refusal(limit, what)

    def refusal(self, limit: str, what: str) -> UnreadableFile:
        return UnreadableFile(
            f"{what} is past the limit of {getattr(self, limit):,}. "
            f"Ask the source for smaller or simpler files, or raise {_variable(limit)}."
        )


def read_limits() -> Limits:
    return _limits_for(tuple(os.environ.get(variable) for variable in _VARIABLES))


# Building the settings costs a good part of reading a small file.
@lru_cache(maxsize=1)
def _limits_for(values: tuple[str | None, ...]) -> Limits:
    try:
        return Limits.model_validate({k: v for k, v in zip(Limits.model_fields, values, strict=True) if v})
    except ValidationError as error:
        limit, cause = first_problem(error)
        raise InvalidInput(f"The variable {_variable(limit)} is wrong: {cause}.") from None


def _variable(limit: str) -> str:
    return f"DLS_{limit.upper()}"


_VARIABLES = tuple(_variable(limit) for limit in Limits.model_fields)
