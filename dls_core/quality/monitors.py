"""A monitor: a table, a range, a trigger, rules, a policy and subscribers."""

from enum import StrEnum

from pydantic import BaseModel, ConfigDict

PUBLISH, MANUAL = "publish", "manual"
DELIVERY = "delivery"


class Finding(StrEnum):
    """What a policy can block or alert on."""

    STRONG_RED = "strong_red"
    STRONG_ORANGE = "strong_orange"
    STRONG_ERROR = "strong_error"
    WEAK_RED = "weak_red"
    WEAK_ORANGE = "weak_orange"
    WEAK_ERROR = "weak_error"


class Monitor(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    table: str
    # None for a table in the lake's Published zone.
    connection: str | None = None
    # A partition expression, "delivery" or "table". None is the delivery on `publish`, else the table.
    range: str | None = None
    # "publish", "manual" or a cron expression.
    trigger: str = MANUAL
    block_on: tuple[Finding, ...] = (Finding.STRONG_RED,)
    alert_on: tuple[Finding, ...] = tuple(Finding)
    subscribers: tuple[str, ...] = ()
    # Names of the table's rules.
    rules: tuple[str, ...] = ()
