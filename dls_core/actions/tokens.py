"""API tokens. The lake keeps only a hash, so a token can be seen once, when it is made."""

import hashlib
import hmac
import secrets
from dataclasses import dataclass
from datetime import datetime

from pydantic import BaseModel

from dls_core.actions.log import logged_action
from dls_core.auth.roles import Actor, Permission, Role
from dls_core.errors import InvalidInput, NotFound
from dls_core.lake.catalog.documents import Change, Kind
from dls_core.lake.lake import Lake

_LONGEST_NAME = 80


@dataclass(frozen=True)
class TokenInfo:
    id: str
    name: str
    role: Role
    created_by: str
    created_at: datetime


@dataclass(frozen=True, repr=False)
class NewToken:
    id: str
    # dls_ID_SECRET
    token: str


class _Stored(BaseModel):
    name: str
    role: Role
    sha256: str


def create_token(lake: Lake, actor: Actor, role: Role, name: str = "") -> NewToken:
    token_id, name = secrets.token_hex(4), " ".join(name.split())
    if len(name) > _LONGEST_NAME:
        raise InvalidInput(f"A token's name can have up to {_LONGEST_NAME} characters. Shorten it.")
    token = f"dls_{token_id}_{secrets.token_hex(32)}"
    with logged_action(
        lake, actor, Permission.ISSUE_TOKENS, "create_token", _label(token_id, name)
    ) as logged:
        stored = _Stored(name=name, role=role, sha256=_digest(token))
        lake.catalog.write([Change(Kind.TOKEN, token_id, stored, based_on=0)], actor.name)
        logged.result["role"] = role
    return NewToken(token_id, token)


def list_tokens(lake: Lake, actor: Actor) -> list[TokenInfo]:
    """Returns the tokens that have not been revoked, oldest first."""
    actor.require(Permission.ISSUE_TOKENS)
    entries = sorted(lake.catalog.entries(Kind.TOKEN).values(), key=lambda entry: entry.revision)
    tokens = [(entry, _Stored.model_validate_json(entry.body or "")) for entry in entries]
    return [
        TokenInfo(entry.name, one.name, one.role, entry.author, entry.written_at) for entry, one in tokens
    ]


def revoke_token(lake: Lake, actor: Actor, token_id: str) -> None:
    """Revokes a token, given its id or the token itself. It stops working at once."""
    actor.require(Permission.ISSUE_TOKENS)
    token_id = _id_in(token_id) or token_id.strip()
    stored = lake.catalog.document(Kind.TOKEN, token_id, _Stored)
    if stored is None:
        # What was typed may be a secret, so it is not repeated.
        raise NotFound("There is no token with that id. `dls token list` shows those in force.")
    with logged_action(lake, actor, Permission.ISSUE_TOKENS, "revoke_token", _label(token_id, stored.name)):
        lake.catalog.write([Change(Kind.TOKEN, token_id, None)], actor.name)


def bearer_of(lake: Lake, token: str) -> Actor | None:
    token_id = _id_in(token) or ""
    stored = lake.catalog.document(Kind.TOKEN, token_id, _Stored)
    if stored is None or not hmac.compare_digest(stored.sha256, _digest(token)):
        return None
    return Actor(_label(token_id, stored.name), stored.role)


def _id_in(token: str) -> str | None:
    parts = token.strip().split("_")
    return parts[1] if len(parts) == 3 and parts[0] == "dls" else None


def _digest(token: str) -> str:
    # 256 random bits cannot be guessed, so the hash needs no salt and need not be slow.
    return hashlib.sha256(token.encode()).hexdigest()


def _label(token_id: str, name: str) -> str:
    return f"token {token_id} ({name})" if name else f"token {token_id}"
