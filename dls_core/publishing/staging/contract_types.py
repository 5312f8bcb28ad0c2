"""The type that a contract gives each field of a source file."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date, tzinfo

import pyarrow as pa

from dls_core.contracts.contract import Contract, ContractField
from dls_core.contracts.matching import Names, ignores_case
from dls_core.formats.levels.level import Origin
from dls_core.lake.catalog.sourcefiles import Normalization, SourceFile
from dls_core.profiling.columns import Chunks
from dls_core.profiling.conversion.convert import Converter, converter
from dls_core.profiling.conversion.from_text import MOST_DIGITS, EarlierScan
from dls_core.profiling.profile import DataType
from dls_core.publishing.staging.table_shape import Column, FieldId, TableShape

_TEXT = ContractField(name="", data_type=DataType.VARCHAR)


@dataclass
class ContractTypes:
    sourcefile: SourceFile
    contract: Contract
    tz: tzinfo
    _names: Names = field(init=False, compare=False)
    _fields: dict[tuple[str, str], ContractField] = field(init=False, compare=False)

    def __post_init__(self) -> None:
        self._names, self._fields = Names.of(self.contract), dict(self.contract.keyed_fields())

    def find(self, field_id: FieldId) -> ContractField | None:
        """Returns a field's contract entry, or None if the contract lacks it or leaves its type unknown."""
        key = self._names.key(*field_id, ignores_case(self.sourcefile.file_type))
        if self.sourcefile.target.normalization is Normalization.NONE and key in self._names.nested:
            return _TEXT
        found = self._fields.get(key)
        return found if found and found.data_type is not DataType.UNKNOWN else None

    def type_of(self, field_id: FieldId) -> DataType:
        return (self.find(field_id) or _TEXT).data_type

    def reading_of(self, field_id: FieldId) -> tuple[DataType, str | None]:
        """Returns a field's type and, unless it is text, its format."""
        found = self.find(field_id) or _TEXT
        return found.data_type, None if found.data_type is DataType.VARCHAR else found.format

    def stale_columns(self, shape: TableShape, arriving: Collection[FieldId]) -> list[Column]:
        """Returns the columns whose stored type differs from the contract's.

        A field that the contract lacks should be text, but is checked only if it is among `arriving`.
        """
        governed = (one for one in shape.columns if self.find(one.field) or one.field in arriving)
        return [one for one in governed if not _is_stored_as(one.type, self.type_of(one.field))]

    def converter(
        self,
        field_id: FieldId,
        chunks: Chunks,
        origin: Origin,
        format: str | None,
        delivered_on: date,
        earlier_scan: EarlierScan | None,
    ) -> Converter:
        found = self.find(field_id) or _TEXT
        return converter(
            chunks,
            found.data_type,
            format=format or found.format,
            options=self.sourcefile.options,
            origin=origin,
            tz=self.tz,
            delivered_on=delivered_on,
            earlier_scan=earlier_scan,
        )


def _is_stored_as(column: pa.DataType, data_type: DataType) -> bool:
    types = pa.types
    return {
        DataType.INTEGER: types.is_int64(column) or column == pa.decimal128(MOST_DIGITS, 0),
        DataType.DECIMAL: types.is_decimal(column) or types.is_float64(column),
        DataType.TIMESTAMP: column == pa.timestamp("us", "UTC"),
        DataType.DATE: types.is_date32(column),
        DataType.BOOLEAN: types.is_boolean(column),
    }.get(data_type, types.is_string(column))
