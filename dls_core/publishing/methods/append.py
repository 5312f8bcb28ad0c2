"""The method `append`: every delivery adds its rows, and a re-sent file may replace its earlier version."""

from datetime import date

from dls_core.lake.catalog.sourcefiles import OnResend, Target
from dls_core.publishing.methods.base import PublishMethod


class Append(PublishMethod):
    description = "adds the rows"
    accumulates = True

    def slot(self, target: Target, path: str, day: date) -> str | None:
        return path if target.on_resend is OnResend.REPLACE else None


METHOD = Append()
