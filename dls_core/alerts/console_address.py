"""The console URL for alert links. `dls serve` stores it in the lake, for workers that run elsewhere."""

from dls_core.alerts.channels import Channels
from dls_core.errors import NotFound
from dls_core.lake.lake import Lake

_NOTE = "meta/_console_url"
_DEFAULT = "http://localhost:8501"


def console_url(lake: Lake, channels: Channels) -> str:
    """The console's URL: the deployment's setting, else the one stored in the lake, else localhost."""
    try:
        return channels.console_url or lake.store.read(_NOTE).decode()
    except NotFound:
        return _DEFAULT


def note_console_url(lake: Lake, url: str) -> None:
    lake.store.write(_NOTE, url.encode())
