"""A monitor: a table, a range, a trigger, rules, a policy and subscribers."""

from enum import StrEnum

from pydantic import BaseModel, ConfigDict, ValidationInfo, field_serializer, field_validator

PUBLISH, MANUAL = "publish", "manual"
DELIVERY, WHOLE_TABLE = "delivery", "table"


class Breach(StrEnum):
    """What a policy can block or alert on."""

    STRONG_RED = "strong_red"
    STRONG_ORANGE = "strong_orange"
    STRONG_ERROR = "strong_error"
    WEAK_RED = "weak_red"
    WEAK_ORANGE = "weak_orange"
    WEAK_ERROR = "weak_error"


_BLOCKING = (Breach.STRONG_RED, Breach.STRONG_ERROR)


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
    block_on: tuple[Breach, ...] = _BLOCKING
    alert_on: tuple[Breach, ...] = tuple(Breach)
    subscribers: tuple[str, ...] = ()
    # Names of the table's rules.
    rules: tuple[str, ...] = ()

    @field_validator("block_on", "alert_on", "subscribers", "rules", mode="before")
    @classmethod
    def _one_needs_no_list(cls, given: object) -> object:
        return (given,) if isinstance(given, str) else given

    @field_validator("block_on", mode="before")
    @classmethod
    def _with_todays_default(cls, given: object, info: ValidationInfo) -> object:
        """Reads the stored list `[strong_red]`, which was once the default policy, as the current default."""
        return _BLOCKING if info.mode == "json" and given == [Breach.STRONG_RED] else given

    @field_serializer("block_on", when_used="json")
    def _apart_from_the_old_default(self, findings: tuple[Breach, ...]) -> Breach | list[Breach]:
        return Breach.STRONG_RED if findings == (Breach.STRONG_RED,) else [*findings]

    @field_validator("trigger")
    @classmethod
    def _tidy_trigger(cls, trigger: str) -> str:
        return " ".join(trigger.lower().split())

    @field_validator("range")
    @classmethod
    def _tidy_range(cls, given: str | None) -> str | None:
        text = (given or "").strip()
        return text.lower() if text.lower() in (DELIVERY, WHOLE_TABLE) else text or None

    @property
    def is_scheduled(self) -> bool:
        return self.trigger not in (PUBLISH, MANUAL)

    @property
    def range_in_force(self) -> str:
        return self.range or (DELIVERY if self.trigger == PUBLISH else WHOLE_TABLE)
