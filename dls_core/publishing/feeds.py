"""Gathering what is known about a source file's deliveries: its contracts, its history and its tables."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from dls_core.contracts.registry import registry_for
from dls_core.holds.feed import Feed
from dls_core.holds.feed_history import read_history
from dls_core.lake.lake import Lake
from dls_core.lake.sourcefiles import Method, SourceFile
from dls_core.publishing.failures import PublishError
from dls_core.publishing.shared_tables import widened_for_table
from dls_core.publishing.targets import open_target


def declared_feed(lake: Lake, sourcefile: SourceFile) -> Feed:
    """Without its tables' columns."""
    contract = registry_for(lake).get(sourcefile.system, sourcefile.name)
    types = widened_for_table(lake, sourcefile, contract)
    return Feed(sourcefile, contract, read_history(lake, sourcefile.key), types)


def with_columns(lake: Lake, feed: Feed, scratch: Path) -> Feed:
    """Raises `Unavailable` while the target does not answer."""
    if feed.sourcefile.target.method is Method.MERGE or not (feed.contract_fields or feed.history.shapes):
        # The publish names such a fault.
        with suppress(PublishError):
            shapes = open_target(lake, feed.sourcefile, scratch).shapes().values()
            return replace(feed, columns=[column.field for shape in shapes for column in shape.columns])
    return feed
