"""Named connections to tables outside the lake. They are configured with the deployment's secrets."""

from enum import StrEnum

from pydantic import BaseModel, ConfigDict, Field, SecretStr

from dls_core.config.environment import plain_name
from dls_core.config.secrets import DeploymentSettings, secrets_file
from dls_core.errors import NotFound


class ConnectionType(StrEnum):
    FILES = "files"
    POSTGRES = "postgres"
    SPARK = "spark"


class Connection(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    type: ConnectionType
    # For `files`: the folder or s3:// prefix that holds the tables.
    root: str | None = None
    # For a server: postgresql://… or sc://…
    url: SecretStr | None = None
    # For `postgres`: how long one statement may go without an answer.
    timeout_seconds: float = Field(default=900, gt=0)


class _ConnectionSettings(DeploymentSettings):
    connections: dict[str, Connection] = {}  # noqa: RUF012


def connection_names() -> list[str]:
    return sorted(_ConnectionSettings.load().connections)


def connection_named(name: str) -> Connection:
    known = {plain_name(key): each for key, each in _ConnectionSettings.load().connections.items()}
    if plain_name(name) not in known:
        raise NotFound(f"There is no connection {name}. Add [connections.{name}] to {secrets_file()}.")
    return known[plain_name(name)]
