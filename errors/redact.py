"""Keeps secrets out of responses and logs, even when an upstream echoes them."""

import json
import re
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, cast
from urllib.parse import quote, quote_plus

REDACTED = "[redacted]"

# Anything shorter would also match ordinary words.
SHORTEST_SECRET = 4
# Anything shorter could be ordinary data, or be guessed by a caller who watches what is replaced.
SHORTEST_UNMISTAKABLE = 16
REMEMBERED_SHORT_LIVED = 64

_URL_PASSWORD = re.compile(r"(://[^\s/:@]*:)[^\s/]+@")
_CREDENTIAL_NAME = re.compile(
    r"secret|passw|token|api.?key|credential"
    r"|(?:auth|authorization|authentication|cookie|key|pass|pwd|jwt|sig|signature|session|session.?id|appid)$"
    r"|(?:\b|_)sid$",
    re.IGNORECASE,
)


def names_a_credential(name: str) -> bool:
    return _CREDENTIAL_NAME.search(name) is not None and "idempotency" not in name.lower()


def spellings(secret: str) -> set[str]:
    """The secret as it is, in a URL and in a JSON string. Of `Bearer x`, also the `x`."""
    forms: set[str] = set()
    for value in {secret, re.sub(r"^[A-Za-z]+ +", "", secret)}:
        escaped = json.dumps(value)[1:-1]
        forms |= {value, quote(value, safe=""), quote_plus(value), escaped, escaped.replace("/", "\\/")}
    return {form for form in forms if len(form) >= SHORTEST_SECRET}


class Redactor:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._lasting = {form for secret in secrets for form in spellings(secret)}
        self._short_lived: deque[set[str]] = deque(maxlen=REMEMBERED_SHORT_LIVED)
        self._sort()

    def add(self, secret: str, *, short_lived: bool = False) -> None:
        """Only the latest short-lived secrets, such as access tokens, are remembered."""
        if short_lived:
            self._short_lived.append(spellings(secret))
        else:
            self._lasting |= spellings(secret)
        self._sort()

    def _sort(self) -> None:
        # Longest first, so that a secret which contains another goes whole.
        self._forms = sorted(self._lasting.union(*self._short_lived), key=len, reverse=True)
        self._unmistakable = [form for form in self._forms if len(form) >= SHORTEST_UNMISTAKABLE]

    def text(self, text: str) -> str:
        text = _without(self._forms, text)
        return _URL_PASSWORD.sub(rf"\1{REDACTED}@", text) if "@" in text else text

    def value(self, value: Any) -> Any:
        """A copy of a JSON value, redacted throughout."""
        return _mapped(self.text, value)

    def data(self, value: Any) -> Any:
        """The same for a value that is still to be used, so only what is surely a secret goes."""
        return _mapped(partial(_without, self._unmistakable), value)


def _without(forms: list[str], text: str) -> str:
    for form in forms:
        if form in text:
            text = text.replace(form, REDACTED)
    return text


def _mapped(change: Callable[[str], str], value: Any) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [_mapped(change, item) for item in cast(list[Any], value)]
    if isinstance(value, dict):
        members = cast(dict[Any, Any], value).items()
        return {_mapped(change, key): _mapped(change, item) for key, item in members}
    return value
