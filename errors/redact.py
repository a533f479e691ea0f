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
# Anything shorter could be ordinary data, which a successful answer must keep.
SHORTEST_IN_DATA = 8
# Up to this length a plain word or number, such as the password `postgres`, could be data too.
LONGEST_PLAIN_WORD = 11
REMEMBERED_SHORT_LIVED = 64

_URL_PASSWORD = re.compile(r"(://[^\s/:@]*:)[^\s/]+@")
_CREDENTIAL_NAME = re.compile(
    r"secret|passw|token|api.?key|credential"
    r"|(?:auth|authorization|authentication|cookie|key|pass|pwd|jwt|sig|signature|session|session.?id|appid)$"
    r"|(?:\b|_)sid$",
    re.IGNORECASE,
)
_SIGN_OF_ADDRESS = re.compile(r"[.:][\w:]|localhost", re.IGNORECASE)  # far quicker to rule out
_PORT = r":\d{2,5}\b"
_NAME = r"[a-z0-9][a-z0-9_-]{0,62}"
_ADDRESS = re.compile(
    r"(?<![\w.@-])(?:"
    rf"(?:{_NAME}\.){{1,9}}(?:internal|intranet|local|localdomain|lan|corp|svc|consul|home\.arpa)(?![\w-]|\.\w)"
    rf"|(?:{_NAME}\.){{1,9}}{_NAME}(?<!\d)(?={_PORT})|localhost\b"
    rf"|(?:(?<=://)|(?<=\bto )|(?<=\bat )|(?<=\btcp )|(?<=\bhost ))(?=[a-z]){_NAME}(?={_PORT})"
    r"|(?:10\.\d{1,3}|127\.\d{1,3}|192\.168|169\.254|172\.(?:1[6-9]|2\d|3[01])"
    r"|100\.(?:6[4-9]|[7-9]\d|1[01]\d|12[0-7]))\.\d{1,3}\.\d{1,3}(?!\.?\d)"
    rf"|\d{{1,3}}(?:\.\d{{1,3}}){{3}}(?={_PORT})"
    rf"|\[[0-9a-f]*:[0-9a-f:]+\](?={_PORT})|(?:f[cd][0-9a-f]{{2}}|fe80):[0-9a-f]{{0,4}}:[0-9a-f:]{{0,32}}[0-9a-f]"
    rf")(?:{_PORT})?",
    re.IGNORECASE,
)


def names_a_credential(name: str) -> bool:
    return _CREDENTIAL_NAME.search(name) is not None and "idempotency" not in name.lower()


def without_addresses(text: str, known: str = "") -> str:
    """Masks private hosts, private IP addresses and any `host:port`, unless the reader's `known` has them."""
    if not _SIGN_OF_ADDRESS.search(text):
        return text
    return _ADDRESS.sub(lambda address: address[0] if address[0] in known else REDACTED, text)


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
        # Longest first, so that a secret which contains another is removed completely.
        self._forms = sorted(self._lasting.union(*self._short_lived), key=len, reverse=True)
        self._unmistakable = [form for form in self._forms if _is_unmistakable(form)]

    def text(self, text: str) -> str:
        text = _without(self._forms, text)
        return _URL_PASSWORD.sub(rf"\1{REDACTED}@", text) if "@" in text else text

    def value(self, value: Any) -> Any:
        """A copy of a JSON value, redacted throughout."""
        return map_texts(self.text, value)

    def data(self, value: Any) -> Any:
        """The same for a value that is still to be used, so only what is surely a secret goes."""
        return map_texts(partial(_without, self._unmistakable), value)


def _is_unmistakable(secret: str) -> bool:
    is_plain = secret.isalpha() or secret.isdigit()
    return len(secret) > LONGEST_PLAIN_WORD if is_plain else len(secret) >= SHORTEST_IN_DATA


def _without(forms: list[str], text: str) -> str:
    for form in forms:
        if form in text:
            text = text.replace(form, REDACTED)
    return text


def map_texts(change: Callable[[str], str], value: Any) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [map_texts(change, item) for item in cast(list[Any], value)]
    if isinstance(value, dict):
        members = cast(dict[Any, Any], value).items()
        return {map_texts(change, key): map_texts(change, item) for key, item in members}
    return value
