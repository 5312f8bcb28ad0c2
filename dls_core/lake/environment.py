"""The settings that come from environment variables."""

import re

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from dls_core.errors import InvalidInput

_ADDRESS = r"(?i)https?://([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?(/[^\s?#@]*)?"


class Environment(BaseSettings):
    model_config = SettingsConfigDict(frozen=True, env_ignore_empty=True)

    lake: str = Field("./lake", alias="DLS_LAKE")
    keep_data_in_trusted_for_days: float | None = Field(
        None, alias="KEEPDATAINTRUSTEDFORDAYS", gt=0, le=36_500
    )
    contract_api: str | None = Field(None, alias="DLS_CONTRACT_API")
    contract_token: SecretStr | None = Field(None, alias="DLS_CONTRACT_TOKEN")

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


def read_environment() -> Environment:
    try:
        return Environment()
    except ValidationError as error:
        problem = error.errors()[0]
        cause = problem["msg"].removeprefix("Value error, ")
        raise InvalidInput(f"The variable {problem['loc'][0]} is wrong: {cause}.") from None
