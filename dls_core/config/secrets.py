"""Settings that hold secrets. They come from the environment or `secrets.toml`, and never from the lake."""

import ipaddress
import os
import tomllib
from pathlib import Path
from typing import Self

from pydantic import ValidationError
from pydantic_settings import (
    BaseSettings,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
    TomlConfigSettingsSource,
)

from dls_core.errors import InvalidInput
from dls_core.wording import first_problem


class DeploymentSettings(BaseSettings):
    """Base class for secret settings. A field `channels` is read from `[channels]` or `DLS_CHANNELS__…`."""

    model_config = SettingsConfigDict(
        frozen=True, extra="ignore", env_prefix="DLS_", env_nested_delimiter="__", env_ignore_empty=True
    )

    @classmethod
    def load(cls) -> Self:
        """Reads the settings. An error names the setting and never its value."""
        try:
            return cls()
        except ValidationError as error:
            place, cause = first_problem(error)
            raise InvalidInput(f"The setting {place} is wrong: {cause}.") from None
        except (SettingsError, tomllib.TOMLDecodeError, OSError, UnicodeError) as error:
            raise InvalidInput(f"The deployment's settings cannot be read: {error}.") from None

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return init_settings, env_settings, TomlConfigSettingsSource(settings_cls, secrets_file())


def secrets_file() -> Path:
    return Path(os.environ.get("DLS_SECRETS") or ".streamlit/secrets.toml").resolve()


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
