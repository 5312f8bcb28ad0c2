"""Holding a delivery whose rows were already appended under another name."""

from collections.abc import Mapping, Sequence

from dls_core.holds.hold import Cause, Fix, Hold, held_error
from dls_core.lake.catalog.business_dates import named_date
from dls_core.lake.catalog.sourcefiles import HoldOrPublish
from dls_core.lake.tables.rows import Claim, ClaimState
from dls_core.publishing.claims import files_present
from dls_core.publishing.failures import PublishError
from dls_core.publishing.staging.staged_file import FileToPublish
from dls_core.publishing.staging.table_shape import TableShape
from dls_core.publishing.targets.base import TargetTables

PUBLISH_DUPLICATES = Fix("Never hold this feed for repeated rows", target={"on_duplicate": "publish"})


def check_no_duplicate(
    target: TargetTables,
    shapes: Mapping[str, TableShape],
    files: Sequence[FileToPublish],
    own: Mapping[str, Claim],
    known: Mapping[str, Claim],
) -> None:
    """Holds a file that has the same rows as a published one, by raising `PublishError`.

    `own` has the claims of the files being published, and `known` the stored ones that may match.
    """
    by_content: dict[str | None, list[Claim]] = {}
    for claim in {**known, **own}.values():
        for content in (claim.sha256, claim.rows_digest) if claim.state == ClaimState.PUBLISHED else ():
            by_content.setdefault(content, []).append(claim)
    for file in files:
        claim = own[file.delivery.file_key]
        if (
            file.sourcefile.target.on_duplicate is HoldOrPublish.PUBLISH
            or file.may_repeat
            or not claim.records
        ):
            continue
        alike = (*by_content[claim.sha256], *by_content[claim.rows_digest])
        twins = {one.file_key: one for one in alike if _is_twin(claim, one, file.sourcefile.date_in_name)}
        if found := twins.keys() & own.keys() or files_present(target, shapes, twins):
            message = (
                f"The file has the same rows as {twins[min(found)].landing_path}, which is published. "
                "Skip it if it is a copy. Otherwise publish it anyway, or set on_duplicate to publish."
            )
            raise PublishError(Cause.DUPLICATE, held_error([Hold(Cause.DUPLICATE, message)]))


def _is_twin(claim: Claim, other: Claim, date_in_name: str | None) -> bool:
    """Whether `other` is the same source file's under another path, and not named for a different day."""
    if other.sourcefile != claim.sourcefile or other.landing_path == claim.landing_path:
        return False
    days = {named_date(one.landing_path, date_in_name) for one in (claim, other)}
    return len(days) == 1 or None in days
