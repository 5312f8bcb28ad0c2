"""The method `replace_day`: the table holds the newest delivery of each business date."""

from datetime import date

from dls_core.lake.catalog.sourcefiles import Target
from dls_core.publishing.methods.base import PublishMethod


class ReplaceDay(PublishMethod):
    description = "keeps the newest file of each business date"

    def slot(self, target: Target, path: str, day: date) -> date:
        return day


METHOD = ReplaceDay()
