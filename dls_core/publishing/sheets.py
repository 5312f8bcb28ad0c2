"""A workbook that gains or loses a sheet has other levels, and its rows would go to other tables."""

from dls_core.contracts.contract import Contract
from dls_core.formats.levels import ParsedFile
from dls_core.lake.read_options import FileType
from dls_core.publishing.failures import ErrorType, PublishError


def check_sheets(parsed: ParsedFile, contract: Contract) -> None:
    agreed = [level.path for level in contract.levels if level.fields]
    if parsed.file_type is not FileType.EXCEL or not agreed:
        return
    if {path.casefold() for path in agreed}.isdisjoint(level.path.casefold() for level in parsed.levels):
        sheets = ", ".join(level.name or parsed.decisions["sheet"] for level in parsed.levels)
        raise PublishError(
            ErrorType.OTHER_SHEETS,
            f"The workbook's sheets ({sheets}) are none of the contract's levels ({', '.join(agreed)}), so "
            "its rows would go to other tables. If one sheet holds the data, name it in the option sheet and "
            "load the file again from the archive. Otherwise widen the contract, then restart it.",
        )
