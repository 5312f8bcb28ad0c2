"""The settings that come from environment variables."""

from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from dls_core.errors import InvalidInput


class Environment(BaseSettings):
    model_config = SettingsConfigDict(frozen=True, env_ignore_empty=True)

    lake: str = Field("./lake", alias="DLS_LAKE")
    keep_data_in_trusted_for_days: float | None = Field(
        None, alias="KEEPDATAINTRUSTEDFORDAYS", gt=0, le=36_500
    )


def read_environment() -> Environment:
    try:
        return Environment()
    except ValidationError as error:
        problem = error.errors()[0]
        raise InvalidInput(f"The variable {problem['loc'][0]} is wrong: {problem['msg']}.") from None
