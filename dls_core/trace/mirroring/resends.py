"""Which unpublished files were sent again, and published then."""

from datetime import date

import pyarrow as pa
from duckdb import DuckDBPyConnection

_YEAR_FIRST = r"(?:19|20)\d\d[-_.]?[01]\d[-_.]?[0-3]\d"
_YEAR_LAST = r"[0-3]\d[-_.]?[0-3]\d[-_.]?(?:19|20)\d\d"
# A name up to the end of its date. What follows is a time, or a mark such as _v2.
_DATED_NAME = rf"^((?:.*?\D)??(?:{_YEAR_FIRST}|{_YEAR_LAST}))(?:\d{{4}}|\d{{6}})?(?:\D|$)"
# Digests, so that a million published files take 24 MB.
_NAMES = f"""detected_at, if(landing_url is null, null, hash(landing_url)) as path,
    list_transform([regexp_extract(file_name, '{_DATED_NAME}', 1)],
        lambda name: if(name <> '', hash(source, name), null))[1] as dated_name"""

_RESENT = f"""
    with unpublished as (select file_key, source, {_NAMES} from leftover_files),
    later as (
        select file_key, source, true as same_path, old.dated_name is not null as is_dated
        from unpublished old join published new on old.path = new.path and new.detected_at > old.detected_at
        union
        select file_key, source, false, true
        from unpublished old join published new
            on old.dated_name = new.dated_name and new.detected_at > old.detected_at)
    from later"""


class Resends:
    """Keeps the table `resent_files`."""

    def __init__(self, db: DuckDBPyConnection) -> None:
        self._db = db
        self._published: dict[date, pa.Table] = {}
        self._is_stale = False
        db.execute("create table resent_files (file_key text, source text, same_path bool, is_dated bool)")

    def note_day(self, db: DuckDBPyConnection, day: date, files: str) -> None:
        """`files` selects all of that day's files."""
        query = f"select {_NAMES} from ({files}) where published_at is not null"
        self._published[day], self._is_stale = db.sql(query).to_arrow_table(), True

    def catch_up(self) -> None:
        if self._is_stale:
            with self._db.cursor() as db:
                db.register("published", pa.concat_tables(self._published.values()))
                db.execute(f"create or replace table resent_files as {_RESENT}")
            self._is_stale = False
