"""The rules, monitors and SQL templates in a lake's catalog. A template is a SQL rule without a table."""

import difflib
from itertools import takewhile

from dls_core.errors import NotFound
from dls_core.lake.catalog.documents import Kind
from dls_core.lake.lake import Lake
from dls_core.lake.tables.rows import CatalogEntry
from dls_core.quality.monitors.monitor import Monitor
from dls_core.quality.rules.rule import Rule


def all_monitors(lake: Lake) -> list[Monitor]:
    return list(lake.catalog.documents(Kind.MONITOR, Monitor).values())


def monitors_of(lake: Lake, table: str, connection: str | None = None) -> list[Monitor]:
    return [one for one in all_monitors(lake) if (one.table, one.connection) == (table, connection)]


def monitor_named(lake: Lake, name: str) -> Monitor:
    monitors = lake.catalog.documents(Kind.MONITOR, Monitor)
    if name not in monitors:
        nearest = difflib.get_close_matches(name, monitors, n=1)
        step = f"Did you mean {nearest[0]}?" if nearest else "`dls export` lists the monitors."
        raise NotFound(f"There is no monitor {name}. {step}")
    return monitors[name]


def monitor_versions(lake: Lake, name: str) -> list[CatalogEntry]:
    """A monitor's versions since it was last created, oldest first."""
    newest = lake.catalog.entries(Kind.MONITOR).get(name)
    if newest is None or newest.version == 1:
        return [newest] if newest else []
    return [*takewhile(lambda entry: entry.body, reversed(lake.catalog.history(Kind.MONITOR, name)))][::-1]


def rules_of(lake: Lake, table: str, connection: str | None = None) -> dict[str, Rule]:
    """A table's rules, by name."""
    stored = lake.catalog.documents(Kind.RULE, Rule)
    return {rule.name: rule for key, rule in stored.items() if key == rule_key(table, rule.name, connection)}


def rules_in(lake: Lake, monitor: Monitor) -> list[Rule]:
    """A monitor's rules in its own order, including disabled ones."""
    keys = [rule_key(monitor.table, name, monitor.connection) for name in monitor.rules]
    return list(lake.catalog.documents(Kind.RULE, Rule, keys).values())


def tables_with_rules(lake: Lake) -> list[tuple[str, str | None]]:
    """The name and connection of each table that has rules, even if it does not exist yet."""
    places = [key.rpartition("/")[0].partition(":") for key in sorted(lake.catalog.entries(Kind.RULE))]
    return list(dict.fromkeys((last, first) if colon else (first, None) for first, colon, last in places))


def templates(lake: Lake) -> dict[str, Rule]:
    return lake.catalog.documents(Kind.TEMPLATE, Rule)


def rule_key(table: str, name: str, connection: str | None = None) -> str:
    """A rule's name in the catalog."""
    return f"{connection}:{table}/{name}" if connection else f"{table}/{name}"
