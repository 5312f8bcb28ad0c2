from dataclasses import dataclass

import pytest
import requests

from dls_core.actions.tokens import create_token
from dls_core.auth.roles import Role
from dls_core.lake.lake import Lake, create_lake
from tests.support.browser import running_console
from tests.support.feeds import ADMIN


@dataclass
class Server:
    lake: Lake
    url: str
    tokens: dict

    def ask(self, method, route, role="steward", headers=None, **more):
        signed = {"Authorization": f"Bearer {self.tokens[role]}"} if role else {}
        url = f"{self.url}/api/v1/{route}"
        return requests.request(method, url, headers=signed | (headers or {}), timeout=60, **more)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One real console for all these tests, so each registers source files of its own."""
    lake = create_lake(tmp_path_factory.mktemp("served") / "lake")
    tokens = {role: create_token(lake, ADMIN, role, role).token for role in (Role.OPERATOR, Role.STEWARD)}
    with running_console(lake.store.url()) as url:
        yield Server(lake, url, tokens)
