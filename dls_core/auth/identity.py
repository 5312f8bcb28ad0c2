"""Maps the claims of an ID token to a user's name and role."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from dls_core.auth.roles import Role
from dls_core.auth.sign_in_settings import SignIn


@dataclass(frozen=True)
class Identity:
    name: str
    role: Role | None
    expires_at: datetime


def identify(sign_in: SignIn, claims: Mapping[str, object], now: datetime) -> Identity | None:
    """The signed-in user with their highest role, or None if nobody is signed in or the sign-in expired."""
    issued = claims.get("iat")
    if claims.get("is_logged_in") is not True or not claims.get("sub") or not isinstance(issued, int | float):
        return None
    expires_at = datetime.fromtimestamp(issued, UTC) + sign_in.auth.max_age
    if now >= expires_at:
        return None
    email, groups = _verified_email(claims), _names(claims.get(sign_in.auth.groups_claim))
    held = [
        role
        for role, members in sign_in.roles.items()
        if groups & _names(members.groups) or email in {*map(_folded, _names(members.emails))}
    ]
    return Identity(
        email or _name_with_subject(claims), max(held, key=list(Role).index, default=None), expires_at
    )


def _verified_email(claims: Mapping[str, object]) -> str | None:
    # Some providers send the flag as text.
    is_verified = str(claims.get("email_verified")).lower() == "true"
    return _folded(email) if is_verified and isinstance(email := claims.get("email"), str) else None


def _folded(email: str) -> str:
    """Lowercases an email address, ASCII only: `str.lower` would turn the Kelvin sign into someone's k."""
    return email.encode().lower().decode()


def _name_with_subject(claims: Mapping[str, object]) -> str:
    """The user's chosen name plus the provider's id, so that nobody can pass for another in the log."""
    chosen = claims.get("preferred_username") or claims.get("name") or claims.get("email")
    return f"{chosen} ({claims['sub']})" if chosen else str(claims["sub"])


def _names(given: object) -> set[str]:
    return {name for name in (given if isinstance(given, list) else [given]) if isinstance(name, str)}
