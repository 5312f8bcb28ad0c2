"""The state that the Data Quality tabs share about the open table."""

from collections.abc import Callable
from dataclasses import dataclass

from dls_core.auth.roles import Permission
from dls_core.quality.library import rules_of
from dls_core.quality.measuring.columns import Column
from dls_core.quality.monitors.monitor import Monitor
from dls_core.quality.rules.rule import Rule
from dls_core.quality.runs.run import Verdict, worst
from dls_core.ui.open_dialog import Width, open_dialog
from dls_core.ui.visit import Visit


@dataclass(frozen=True)
class QualityTable:
    visit: Visit
    name: str
    connection: str | None
    # Empty when the table does not exist yet, or could not be read.
    columns: tuple[Column, ...]
    rules: dict[str, Rule]
    monitors: list[Monitor]
    # The latest verdicts, keyed by (monitor, rule).
    verdicts: dict[tuple[str, str], Verdict]

    @property
    def may_edit(self) -> bool:
        return self.visit.actor.may(Permission.EDIT_CATALOG)

    def open_rule_dialog(self, title: str, rule: str, draw: Callable[[], None], width: Width) -> None:
        def exists() -> bool:
            return rule in rules_of(self.visit.lake, self.name, self.connection)

        open_dialog(title, draw, width, subject=f"{rule} of {self.name}", exists=exists)

    def monitors_with(self, rule: str) -> list[str]:
        return [monitor.name for monitor in self.monitors if rule in monitor.rules]

    def verdict(self, *, monitor: str | None = None, rule: str | None = None) -> Verdict | None:
        """Returns the worst of the latest verdicts, optionally of one monitor or rule, or None."""
        found = [
            verdict
            for (its_monitor, its_rule), verdict in self.verdicts.items()
            if monitor in (None, its_monitor) and rule in (None, its_rule)
        ]
        return worst(found) if found else None
