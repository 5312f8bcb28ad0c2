"""Whether a source file's target could take a contract without losing a value."""

from dls_core.contracts.contract import Contract
from dls_core.errors import InvalidInput
from dls_core.lake.lake import Lake
from dls_core.lake.sourcefiles import SourceFile
from dls_core.publishing.contract_types import ContractTypes
from dls_core.publishing.failures import ErrorType, PublishError
from dls_core.publishing.shared_tables import widened_for_table
from dls_core.publishing.table_conversion import conversions
from dls_core.publishing.targets import open_target


def check_published_rows_fit(lake: Lake, sourcefile: SourceFile, contract: Contract) -> None:
    """Tries the conversion that the next publish would make, and writes nothing."""
    contract = widened_for_table(lake, sourcefile, contract) or contract
    with lake.store.scratch() as scratch:
        target = open_target(lake, sourcefile, scratch)
        try:
            target.prepare(
                conversions(target, ContractTypes(sourcefile, contract, lake.settings().tz), scratch)
            )
        except PublishError as error:
            if error.error_type is not ErrorType.FOREIGN_TABLE:
                raise InvalidInput(str(error)) from None
