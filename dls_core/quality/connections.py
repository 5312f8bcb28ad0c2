"""The places outside the lake whose tables can be monitored. The deployment names them."""

from collections.abc import Callable
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from dls_core.errors import InvalidInput, NotFound
from dls_core.lake.deployment import DeploymentSettings, plain_name, secrets_file
from dls_core.quality.duckdb_engine import DuckDbEngine
from dls_core.quality.engine import Engine
from dls_core.quality.folder_sources import FolderSources
from dls_core.quality.limits import Limits


class Connection(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    type: str
    # For `files`: the folder that holds the tables.
    root: str | None = None


class ConnectionSettings(DeploymentSettings):
    connections: dict[str, Connection] = {}  # noqa: RUF012


def connection_names() -> list[str]:
    return sorted(ConnectionSettings.load().connections)


def open_engine(name: str, limits: Limits) -> Engine:
    known = {plain_name(key): each for key, each in ConnectionSettings.load().connections.items()}
    connection = known.get(plain_name(name))
    if connection is None:
        raise NotFound(f"There is no connection {name}. Add [connections.{name}] to {secrets_file()}.")
    if connection.type.lower() not in _ENGINES:
        raise InvalidInput(f"The connection {name} has an unknown type. Choose from {', '.join(_ENGINES)}.")
    return _ENGINES[connection.type.lower()](name, connection, limits)


def _files_engine(name: str, connection: Connection, limits: Limits) -> Engine:
    if not connection.root or "://" in connection.root:
        raise InvalidInput(f"The connection {name} needs a root, which is the path of a folder.")
    return DuckDbEngine(FolderSources(Path(connection.root)), limits)


_ENGINES: dict[str, Callable[[str, Connection, Limits], Engine]] = {"files": _files_engine}
