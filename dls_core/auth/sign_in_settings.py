"""The sign-in settings `[auth]` and `[roles]`. Either both are complete, or neither is there."""

import os
import re
from datetime import timedelta
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, SecretStr, StringConstraints, field_validator

from dls_core.auth.roles import Role
from dls_core.config.secrets import DeploymentSettings, is_loopback, secrets_file
from dls_core.errors import InvalidInput

_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_SHORTEST_SECRET = 32
_FEWEST_DIFFERENT_CHARACTERS = 10


class Auth(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    redirect_uri: _Text
    cookie_secret: SecretStr
    client_id: _Text
    client_secret: SecretStr = Field(min_length=1)
    server_metadata_url: _Text
    client_kwargs: dict[str, str] = {}
    logout_params: dict[str, str] = {}
    groups_claim: _Text = "groups"
    # Streamlit's cookie itself ends after 30 days.
    max_age_hours: float = Field(12, gt=0, le=720)

    @property
    def max_age(self) -> timedelta:
        return timedelta(hours=self.max_age_hours)

    @field_validator("redirect_uri", "server_metadata_url")
    @classmethod
    def _encrypted(cls, url: str) -> str:
        parts = urlsplit(url)
        schemes = ("http", "https") if is_loopback(parts.hostname or "") else ("https",)
        if not parts.hostname or parts.scheme not in schemes:
            raise ValueError("write an https:// address; http:// is for localhost only")
        return url

    @field_validator("redirect_uri")
    @classmethod
    def _callback(cls, url: str) -> str:
        if not url.endswith("/oauth2callback"):
            raise ValueError("write the console's public address, followed by /oauth2callback")
        return url

    @field_validator("cookie_secret")
    @classmethod
    def _strong(cls, secret: SecretStr) -> SecretStr:
        """Refuses a short or placeholder cookie secret: whoever guesses it can sign in as anyone."""
        text = secret.get_secret_value()
        kinds = sum(bool(re.search(kind, text)) for kind in ("[a-z]", "[A-Z]", "[0-9]"))
        if len(text) < _SHORTEST_SECRET or len(set(text)) < _FEWEST_DIFFERENT_CHARACTERS or kinds < 2:
            raise ValueError(
                f"it takes {_SHORTEST_SECRET} or more random characters; make one with openssl rand -hex 32"
            )
        return secret


class Members(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    # A variable holds one name, or a JSON list.
    groups: list[_Text] | _Text = []
    emails: list[_Text] | _Text = []


class SignIn(BaseModel):
    model_config = ConfigDict(frozen=True)

    auth: Auth
    roles: dict[Role, Members]


class _SignInSettings(DeploymentSettings):
    auth: Auth | None = None
    roles: dict[Role, Members] | None = None


def read_sign_in() -> SignIn | None:
    """The sign-in settings, or None without any. None makes every visitor an admin, so partial ones raise."""
    if os.environ.get("DLS_SECRETS") and not secrets_file().is_file():
        raise InvalidInput(f"DLS_SECRETS names {secrets_file()}, which is not a file. Correct or unset it.")
    found = _SignInSettings.load()
    if found.auth is None and found.roles is None:
        return None
    if found.auth is None:
        raise InvalidInput(
            f"There are roles but no sign-in. Add [auth] to {secrets_file()}, or remove [roles]."
        )
    if not found.roles or not any(members.groups or members.emails for members in found.roles.values()):
        raise InvalidInput(
            f"Sign-in gives nobody a role. Add groups or emails under [roles.admin] in {secrets_file()}."
        )
    return SignIn(auth=found.auth, roles=found.roles)
