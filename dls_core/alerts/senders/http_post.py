"""Posting JSON to a secret address. Neither the address nor the answer's words reach an error or a log."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from pydantic import SecretStr

from dls_core.alerts.faults import NotDelivered

_MOST_ANSWER_BYTES = 16_384


def post(
    url: SecretStr, body: object, timeout_seconds: float, query: Mapping[str, str] | None = None
) -> bytes:
    """Posts JSON and returns the start of the response body. Raises `NotDelivered` unless it is a 2xx."""
    import requests  # Slow to load, and most runs send nothing.

    try:
        with requests.post(
            url.get_secret_value(),
            params=query,
            data=json.dumps(body, ensure_ascii=False).encode(),
            headers={"Content-Type": "application/json; charset=utf-8"},
            timeout=timeout_seconds,
            allow_redirects=False,
            stream=True,
        ) as answer:
            if not 200 <= answer.status_code < 300:
                raise NotDelivered(_refusal(answer.status_code), _seconds(answer.headers.get("Retry-After")))
            return next(answer.iter_content(_MOST_ANSWER_BYTES), b"")
    except requests.Timeout:
        cause = f"The service did not answer within {timeout_seconds:g} seconds."
    except requests.exceptions.SSLError:
        cause = "No trusted TLS connection could be made. Check the channel's url and its certificate."
    except (requests.RequestException, ValueError):
        cause = "The service could not be reached. Check the channel's url and the network."
    raise NotDelivered(cause)


def require_code_zero(answer: bytes, key: str, hints: Mapping[str, str]) -> None:
    """Raises unless the response's code under `key` is 0, for bots that report errors with HTTP 200."""
    code = ""
    with suppress(ValueError, LookupError, TypeError):
        code = str(json.loads(answer)[key])
    if not re.fullmatch(r"-?\d{1,9}", code):
        raise NotDelivered(f"The answer has no {key}, so it is not the bot's. Check the channel's url.")
    if code != "0":
        hint = hints.get(code, "Look the code up in the bot's documentation.")
        raise NotDelivered(f"The bot refused it with {key} {code}. {hint}")


def _refusal(status: int) -> str:
    if status < 400:
        return f"The service answered HTTP {status}, and redirects are not followed. Give the final url."
    if status == 429:
        return "The service answered HTTP 429: too many messages."
    return f"The service answered HTTP {status}." + (" Check the channel's url." if status < 500 else "")


def _seconds(retry_after: str | None) -> float:
    with suppress(ValueError):
        return int(retry_after or 0)
    with suppress(ValueError, TypeError):
        return (parsedate_to_datetime(retry_after or "") - datetime.now(UTC)).total_seconds()
    return 0
