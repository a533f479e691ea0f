"""A document, the rules for its name and front matter, and how search reads it."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec

from ...project.values import JsonObject, as_text, is_list, is_object

LONGEST_NAME = 200
LONGEST_EXCERPT = 200
LONGEST_FRONT_MATTER = 16 * 1024

NAME_RULE = f"must be up to {LONGEST_NAME} letters, digits, '_', '-' and '.', in parts joined by '/'"

# The front matter that has fields of its own, by its letters alone: `Last_Updated` is protected too.
_PROTECTED = {
    "kind": "kind",
    "whenandwhytoread": "whenAndWhyToRead",
    "origin": "origin",
    "lastupdated": "lastUpdated",
}
_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)*")
_BLOCK = re.compile(r"\ufeff?(?:[ \t\r]*\n)*---[ \t\r]*\n(.*?)^(?:---|\.\.\.)[ \t\r]*(?:\n|\Z)", re.S | re.M)


class Document(msgspec.Struct, kw_only=True, rename="camel"):
    name: str
    kind: str | None = None
    when_and_why_to_read: str | None = None
    origin: str | None = None
    last_updated: datetime | None = None
    revision: int | None = None
    built_in: bool = False
    front_matter: JsonObject = {}
    body: str = ""

    def record(self, *, with_body: bool = True) -> JsonObject:
        record = dict(zip(self.__struct_encode_fields__, msgspec.structs.astuple(self), strict=True))
        if not with_body:
            del record["body"]
        return record

    @property
    def label(self) -> str:
        """What says what the document is about. A word that is found here ranks it higher."""
        return folded(f"{self.name}\n{self.kind or ''}\n{self.when_and_why_to_read or ''}")

    @property
    def words(self) -> str:
        return f"{self.label}\n{folded(_values(self.front_matter))}\n{folded(self.body)}"

    def excerpt(self, terms: Sequence[str]) -> str:
        """Of the first line that has one of the terms, else the start of the body."""
        for line in self.body.splitlines():
            compared = folded(line)
            if places := [place for term in terms if (place := compared.find(term)) >= 0]:
                start = max(0, min(min(places) - LONGEST_EXCERPT // 4, len(line) - LONGEST_EXCERPT))
                return line[start : start + LONGEST_EXCERPT].strip()
        return self.body.strip()[:LONGEST_EXCERPT]


def is_name(name: str) -> bool:
    return len(name) <= LONGEST_NAME and _NAME.fullmatch(name) is not None


def protected_field(key: str) -> str | None:
    return _PROTECTED.get(re.sub(r"[\W_]", "", key).lower())


def split_front_matter(text: str) -> tuple[str, str]:
    """The YAML between the `---` lines at the top, and the rest."""
    block = _BLOCK.match(text)
    return (block[1], text[block.end() :]) if block else ("", text)


def folded(text: str) -> str:
    """Here, since the databases disagree on letter case beyond ASCII. PostgreSQL's text cannot hold NUL."""
    return unicodedata.normalize("NFKC", text).casefold().replace("\0", " ")


def _values(value: Any) -> str:
    if is_object(value) or is_list(value):
        return "\n".join(map(_values, value.values() if is_object(value) else value))
    return "" if value is None else as_text(value)
