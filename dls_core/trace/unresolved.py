"""Files of any age that someone still has to look at."""

from dls_core.lake.lake import Lake
from dls_core.trace.files import NEWEST_FIRST, FilePage, selected, traced_files
from dls_core.trace.funnel import ON_ITS_WAY, STILL_MOVING
from dls_core.trace.leftovers import SKIPPED_LEFTOVERS
from dls_core.trace.mirror import mirror_of


def unresolved_files(lake: Lake, limit: int | None = 50, offset: int = 0) -> FilePage:
    """Not published, not on their way and not skipped; newest first. Unmatched files are among them."""
    where = f"not ({ON_ITS_WAY}) and file_key not in ({SKIPPED_LEFTOVERS})"
    return _page(lake, where, {"moving_since": lake.clock() - STILL_MOVING}, limit, offset)


def unmatched_files(lake: Lake, limit: int | None = 50, offset: int = 0) -> FilePage:
    """Those that stay in Landing because no source file, or more than one, matches them; newest first."""
    return _page(lake, "sourcefile is null and furthest = 0 and error is not null", {}, limit, offset)


def _page(lake: Lake, where: str, values: dict[str, object], limit: int | None, offset: int) -> FilePage:
    with mirror_of(lake).leftovers() as db:
        [(total,)] = db.execute(f"select count(*) from leftover_files where {where}", values).fetchall()
        rows = db.sql(
            f"""select {selected()} from leftover_files where {where}
                {NEWEST_FIRST} limit $limit offset $offset""",
            params=values | {"limit": total if limit is None else limit, "offset": offset},
        )
        return FilePage(traced_files(rows.to_arrow_table()), total)
