"""The alert channels, whose addresses are never stored in the lake, and the console URL for their links."""

import re
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, SkipValidation, ValidationError

from dls_core.alerts.senders.channel import Channel
from dls_core.alerts.senders.kinds import CHANNEL_TYPES
from dls_core.alerts.senders.mail import Mail, is_mail_address
from dls_core.config.environment import plain_name
from dls_core.config.secrets import DeploymentSettings
from dls_core.errors import InvalidInput, NotFound
from dls_core.lake.lake import Lake
from dls_core.wording import first_problem

_CONSOLE_URL_KEY = "meta/_console_url"
_LOCAL_CONSOLE = "http://localhost:8501"


class _Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True)

    default_channel: str = "default"
    console_url: Annotated[str, Field(pattern=r"^https?://[^\s<>|]+$")] | None = None


class _Settings(DeploymentSettings):
    # Checked one by one, so that a mistake in one channel does not silence the others.
    # Declared as text, or a password such as 1e5 in the environment would be read as a number.
    channels: dict[str, dict[str, Annotated[str, SkipValidation]]] = Field({}, repr=False)
    alerts: _Options = _Options()


@dataclass(frozen=True)
class Channels:
    usable: dict[str, Channel] = field(repr=False)
    # What is wrong with each of the others.
    broken: dict[str, str]
    default: str | None
    console_url: str | None

    @property
    def names(self) -> list[str]:
        return sorted({*self.usable, *self.broken})

    def named(self, name: str) -> Channel:
        name = plain_name(name)
        if name in self.broken:
            raise InvalidInput(self.broken[name])
        if name not in self.usable:
            raise NotFound(
                f"There is no channel {name}. The deployment names {', '.join(self.names) or 'none'}; "
                f"add [channels.{name}] to secrets.toml."
            )
        return self.usable[name]

    def mail_channel_for(self, creator: str | None) -> str | None:
        """The mail channel that writes to the creator. None if there is none, or the default reaches them."""
        mail = {name: channel for name, channel in self.usable.items() if isinstance(channel, Mail)}
        if not (mail and creator and is_mail_address(creator)):
            return None
        if self.default not in mail:
            return min(mail)
        return None if creator.lower() in map(str.lower, mail[self.default].to) else self.default


def channel_names() -> list[str]:
    """The names of the configured channels, normalized by `plain_name`."""
    return load_channels().names


def load_channels() -> Channels:
    settings = _Settings.load()
    tables: dict[str, dict[str, Any]] = {}
    # The file's `data-team` and the environment's `DATA_TEAM` are one channel, and the later key wins.
    for name, table in settings.channels.items():
        tables.setdefault(plain_name(name), {}).update(table)
    usable, broken = {}, {}
    for name, table in tables.items():
        try:
            usable[name] = _channel(name, table)
        except InvalidInput as error:
            broken[name] = str(error)
    default = plain_name(settings.alerts.default_channel)
    # A default that is named and missing stays, so that its alerts show as undelivered.
    is_set = default in tables or "default_channel" in settings.alerts.model_fields_set
    url = settings.alerts.console_url
    return Channels(usable, broken, default if is_set else None, url and url.rstrip("/"))


def console_url(lake: Lake, channels: Channels) -> str:
    """The console's URL: the deployment's setting, else the one stored in the lake, else localhost."""
    try:
        return channels.console_url or lake.store.read(_CONSOLE_URL_KEY).decode()
    except NotFound:
        return _LOCAL_CONSOLE


def note_console_url(lake: Lake, url: str) -> None:
    """Stores the URL of `dls serve` in the lake, for workers that run elsewhere."""
    lake.store.write(_CONSOLE_URL_KEY, url.encode())


def _channel(name: str, table: dict[str, Any]) -> Channel:
    kind = re.sub(r"[\s_-]", "", str(table.get("type", "")).lower())
    if kind not in CHANNEL_TYPES:
        raise InvalidInput(f"The setting channels.{name}.type must be one of {', '.join(CHANNEL_TYPES)}.")
    try:
        return CHANNEL_TYPES[kind].model_validate(table | {"type": kind})
    except ValidationError as error:
        place, cause = first_problem(error)
        raise InvalidInput(f"The setting channels.{name}.{place} is wrong: {cause}.") from None
