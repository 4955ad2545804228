"""Requests to an OpenAI-compatible server, with time-outs and bounded retries."""

import os
import random
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from time import sleep
from typing import Any

import httpx

from backend.access import is_public
from backend.errors import InputError

KEY_VARIABLE = "LIVEPAPER_API_KEY"
LONGEST_WAIT = 60.0  # seconds before a retry
_PASSING = {408, 409, 429, 500, 502, 503, 504, 529}


class RefusedError(InputError):
    """The server understood the request and will not take it."""

    def __init__(self, message: str, reason: str) -> None:
        super().__init__(message)
        self.reason = reason


class Transport:
    def __init__(self, url: str, key: str | None, timeout: float, retries: int, backoff: float) -> None:
        self.url, self.timeout, self.retries, self.backoff = _base_url(url), timeout, retries, backoff
        self._subject = "The endpoint" if is_public() else f"The endpoint {self.url}"
        usual = os.environ.get("OPENAI_API_KEY") if self.url.startswith("https://api.openai.com/") else None
        self._key = (key or os.environ.get(KEY_VARIABLE) or usual or "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"The key has a character that no key has. Set {KEY_VARIABLE} again.")
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        self._client = httpx.Client(headers=headers, timeout=httpx.Timeout(timeout, connect=min(timeout, 10)))

    def choice(self, body: dict[str, Any]) -> dict[str, Any]:
        """The first choice of a chat completion."""
        for attempt in range(self.retries + 1):
            wait = self.backoff * 2**attempt * (1 + random.SystemRandom().random() / 4)
            try:
                response = self._client.post(f"{self.url}/chat/completions", json=body)
            except httpx.TimeoutException:
                cause = f"gave no answer within {self.timeout:g} s"
            except httpx.RequestError:
                cause = "cannot be reached"
            else:
                if choice := _first_choice(response):
                    return choice
                if not response.is_success and response.status_code not in _PASSING:
                    raise self._refusal(response)
                cause = "sent no chat completion" if response.is_success else self._status(response)
                if (wait := _retry_after(response) or wait) > LONGEST_WAIT:
                    raise InputError(f"{self._subject} asks for a wait of {wait:,.0f} s. Run again then.")
            if attempt < self.retries:
                sleep(min(wait, LONGEST_WAIT))
        raise InputError(
            f"{self._subject} {cause}, in {self.retries + 1} tries. "
            "Check the address and that the server is running, then run again."
        )

    def _refusal(self, response: httpx.Response) -> InputError:
        if response.status_code in (401, 403) and "logprobs" not in response.text:
            problem = "refused the key" if self._key else "needs a key"
            return InputError(f"{self._subject} {problem}. Put the right one in {KEY_VARIABLE}.")
        status = self._status(response)
        if response.status_code in (400, 403, 422):
            remedy = "Check the model's name, and that the prompt fits its context."
            return RefusedError(f"{self._subject} {status}. {remedy}", status)
        return InputError(f"{self._subject} {status}. Check the model's name, and the address (often …/v1).")

    def _status(self, response: httpx.Response) -> str:
        try:
            detail = str(response.json()["error"]["message"])
        except (KeyError, TypeError, ValueError):
            detail = response.text
        detail = " ".join((detail.replace(self._key, "…") if self._key else detail).split())[:200]
        return f"answered {response.status_code}" + (f" ({detail})" if detail else "")


def _base_url(text: str) -> str:
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.userinfo or url.query:
        raise InputError(f"The endpoint's address holds a password or a query. Put keys in {KEY_VARIABLE}.")
    if url.scheme not in ("http", "https") or not url.host:
        raise InputError("The endpoint is not a web address. Give one such as http://127.0.0.1:8080/v1.")
    path = url.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
    return str(url.copy_with(path=path, fragment=None))


def _first_choice(response: httpx.Response) -> dict[str, Any] | None:
    try:
        choice = response.json()["choices"][0]
        return choice if response.is_success and isinstance(choice["message"], dict) else None
    except (IndexError, KeyError, TypeError, ValueError):
        return None


def _retry_after(response: httpx.Response) -> float | None:
    """The header holds seconds or a date."""
    text = response.headers.get("retry-after", "").strip()
    if text.replace(".", "", 1).isdecimal():
        return float(text)
    try:
        return max(0.0, (parsedate_to_datetime(text) - datetime.now(UTC)).total_seconds())
    except (TypeError, ValueError):
        return None
