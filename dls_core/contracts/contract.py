"""A data contract. `model_dump(mode="json", by_alias=True)` gives its JSON."""

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from dls_core.profiling.profile import DataType


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", alias_generator=to_camel, populate_by_name=True)


class ContractField(_Part):
    name: str
    data_type: DataType
    required: bool = True
    accepts: tuple[DataType, ...] = ()
    format: str | None = None
    exclude_from_profiling: bool = False
    description: str = ""


class ContractLevel(_Part):
    path: str
    description: str = ""
    fields: tuple[ContractField, ...] = ()


class Contract(_Part):
    system: str | None = None
    sourcefile: str | None = None
    # Given by the registry. On a write, the version that the change is based on.
    version: int | None = None
    levels: tuple[ContractLevel, ...]
