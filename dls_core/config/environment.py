"""The settings that come from environment variables."""

import os
import re
from functools import lru_cache
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError, field_validator

from dls_core.errors import InvalidInput
from dls_core.wording import first_problem

_ADDRESS = r"(?i)https?://([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?(/[^\s?#@]*)?"


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Environment(BaseModel):
    model_config = ConfigDict(frozen=True)

    lake: str = Field("./lake", alias="DLS_LAKE")
    queue: str | None = Field(None, alias="DLS_QUEUE")
    listing_seconds: float | None = Field(None, alias="DLS_LISTING_SECONDS", ge=0.1, le=86_400)
    lease_seconds: float = Field(30, alias="DLS_LEASE_SECONDS", ge=1, le=600)
    # Publishing takes turns, so more than four gain little.
    worker_processes: int = Field(
        default_factory=lambda: min(_cores(), 4), alias="DLS_WORKER_PROCESSES", ge=1, le=64
    )
    state_folder: Path | None = Field(None, alias="DLS_STATE_DIR")
    state_home: Path = Field(Path("~/.local/state"), alias="XDG_STATE_HOME")
    keep_data_in_trusted_for_days: float | None = Field(
        None, alias="KEEPDATAINTRUSTEDFORDAYS", gt=0, le=36_500
    )
    contract_api: str | None = Field(None, alias="DLS_CONTRACT_API")
    contract_token: SecretStr | None = Field(None, alias="DLS_CONTRACT_TOKEN")

    @field_validator("queue")
    @classmethod
    def _queue_url(cls, url: str | None) -> str | None:
        if url is None:
            return None
        url = url.strip().rstrip("/")
        if not (parts := re.fullmatch(_ADDRESS, url)) or not parts[3]:
            raise ValueError("write the queue's URL, such as https://sqs.REGION.amazonaws.com/ACCOUNT/NAME")
        if url.endswith(".fifo"):
            raise ValueError("a FIFO queue cannot delay single messages; use a standard queue")
        return url

    @field_validator("contract_api")
    @classmethod
    def _web_address(cls, address: str | None) -> str | None:
        if address and not re.fullmatch(_ADDRESS, address := address.strip()):
            raise ValueError("write an address such as https://contracts.example.com, with no password in it")
        return address

    @field_validator("contract_token")
    @classmethod
    def _fits_a_header(cls, token: SecretStr | None) -> SecretStr | None:
        text = token.get_secret_value().strip() if token else ""
        if not re.fullmatch(r"[!-~]*", text):
            raise ValueError("a token is one word of ASCII characters")
        return SecretStr(text) if text else None


_VARIABLES = tuple(field.alias or "" for field in Environment.model_fields.values())


def read_environment() -> Environment:
    return _parsed(tuple(os.environ.get(variable) for variable in _VARIABLES))


def plain_name(name: str) -> str:
    """Normalizes a name's case, hyphens and underscores, since a variable cannot spell `data-team`."""
    return name.strip().lower().replace("_", "-")


@lru_cache(maxsize=1)
def _parsed(values: tuple[str | None, ...]) -> Environment:
    """Parses the environment, cached by the variables' values, since every page rerun asks several times."""
    try:
        return Environment.model_validate({k: v for k, v in zip(_VARIABLES, values, strict=True) if v})
    except ValidationError as error:
        variable, cause = first_problem(error)
        raise InvalidInput(f"The variable {variable} is wrong: {cause}.") from None
