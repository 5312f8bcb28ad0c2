"""The method `overwrite`: the table holds the newest delivery alone."""

from datetime import date

from dls_core.lake.catalog.sourcefiles import Target
from dls_core.publishing.methods.base import PublishMethod


class Overwrite(PublishMethod):
    description = "keeps the newest file alone"
    replaces_table = True

    def slot(self, target: Target, path: str, day: date) -> str:
        return "table"


METHOD = Overwrite()
