"""Files of any age that someone still has to look at."""

from collections.abc import Collection

from dls_core.holds.hold import HELD
from dls_core.lake.lake import Lake
from dls_core.trace.files import FilePage, file_listing, traced_files
from dls_core.trace.filters import Condition, among
from dls_core.trace.funnel import ON_ITS_WAY, STILL_MOVING
from dls_core.trace.mirroring.leftovers import SKIPPED_LEFTOVERS
from dls_core.trace.mirroring.mirror import mirror_of


def unresolved_files(
    lake: Lake, limit: int | None = 50, offset: int = 0, only: Collection[str] = ()
) -> FilePage:
    """Not published, not on their way and not skipped; newest first. Unmatched files are among them."""
    stopped = f"not ({ON_ITS_WAY}) and file_key not in ({SKIPPED_LEFTOVERS})"
    where = Condition.of(
        moving_since=(stopped, lake.clock() - STILL_MOVING), keys=(among("file_key", "keys", only), [*only])
    )
    return _page(lake, where, limit, offset)


def unmatched_files(lake: Lake, limit: int | None = 50, offset: int = 0) -> FilePage:
    """Those that stay in Landing because no source file, or more than one, matches them; newest first."""
    where = Condition("sourcefile is null and furthest = 0 and error is not null", {})
    return _page(lake, where, limit, offset)


def held_files(lake: Lake, sourcefile_key: str) -> list[str]:
    """The keys of a source file's unpublished files that are held."""
    query = "select file_key from leftover_files where source = ? and starts_with(error, ?)"
    with mirror_of(lake).leftovers() as db:
        return [key for (key,) in db.execute(query, [sourcefile_key, HELD]).fetchall()]


def _page(lake: Lake, where: Condition, limit: int | None, offset: int) -> FilePage:
    with mirror_of(lake).leftovers() as db:
        query = f"select count(*) from leftover_files where {where.sql}"
        [(total,)] = db.execute(query, where.values).fetchall()
        rows = file_listing(table="leftover_files").page(db, where, limit, offset)
    return FilePage(traced_files(rows), total)
