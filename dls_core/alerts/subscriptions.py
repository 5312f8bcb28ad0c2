"""Subscriptions: which channels get the alerts of a system."""

from pydantic import BaseModel, ConfigDict, field_validator

from dls_core.config.environment import plain_name
from dls_core.lake.catalog.documents import Kind
from dls_core.lake.catalog.sourcefiles import Name
from dls_core.lake.lake import Lake


class Subscription(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True)

    system: Name
    # Names, never addresses: this is stored in the lake.
    channels: tuple[Name, ...]

    @field_validator("channels", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return (value,) if isinstance(value, str) else value

    @field_validator("channels")
    @classmethod
    def _plain(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(sorted({plain_name(name) for name in names}))


def subscriptions(lake: Lake) -> dict[str, Subscription]:
    """The stored subscriptions, by system."""
    return lake.catalog.documents(Kind.SUBSCRIPTION, Subscription)
