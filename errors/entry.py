"""The one shape of an error, and the exception that carries it when the platform refuses."""

from collections.abc import Iterable
from typing import Any, Self

import msgspec
lazy from rapidfuzz import fuzz  # 5 MB that a server without such requests is spared

from .catalog import CATALOG, Category, ErrorClass

LONGEST_QUOTED_NAME = 100
MOST_DETAILS = 50


class Detail(msgspec.Struct, omit_defaults=True, gc=False):
    """What is wrong with one field. `loc` is its path within the params or data."""

    loc: list[str]
    msg: str
    type: str | None = None
    params: dict[str, Any] | None = None  # the limits that `msg` names, for a front end's own wording

    def at(self, loc: list[str]) -> Detail:
        return Detail(loc, self.msg, self.type, self.params)


class UpstreamError(msgspec.Struct, omit_defaults=True, gc=False):
    status: int | None = None
    code: str | None = None


class ErrorEntry(msgspec.Struct, kw_only=True, omit_defaults=True, rename="camel"):
    """Encodes to the JSON that every surface sends."""

    code: str
    message: str
    category: Category
    retryable: bool
    error_class: ErrorClass | None = msgspec.field(default=None, name="class")
    suggestion: str | None = None
    details: list[Detail]
    upstream: UpstreamError | None = None
    hint: dict[str, Any] | None = None
    retry_after_ms: int | None = None
    outcome_unknown: bool = False
    cause: ErrorEntry | None = None

    @classmethod
    def of(
        cls,
        code: str,
        message: str,
        *,
        details: list[Detail] | None = None,
        retryable: bool | None = None,
        **members: Any,
    ) -> Self:
        """An entry whose category, suggestion and retryability come from the catalog."""
        definition = CATALOG[code]
        return cls(
            code=code,
            message=message,
            category=definition.category,
            retryable=definition.category == "transient" if retryable is None else retryable,
            suggestion=definition.suggestion,
            details=details or [],
            **members,
        )

    @property
    def http_status(self) -> int:
        return CATALOG[self.code].http_status

    @property
    def log_level(self) -> str:
        """A failed run is logged at its cause's level, so a declined card is a warning there too."""
        if self.code in ("step-invocation-error", "flow-error") and not self.outcome_unknown:
            if self.cause:
                return self.cause.log_level
            if self.hint and self.hint.get("cancelled"):
                return "warning"
        return "error" if self.http_status >= 500 else "warning"


class AppError(Exception):
    """What the platform refused or could not do. `private` goes to the log and never to the caller."""

    def __init__(self, code: str, message: str, *, private: str | None = None, **members: Any) -> None:
        if CATALOG[code].graphql_code is None:
            raise ValueError(f"{code} is data on a result, never an AppError")
        self.entry = ErrorEntry.of(code, message, **members)
        self.private = private

    def __str__(self) -> str:
        return self.entry.message

    @classmethod
    def from_entry(cls, entry: ErrorEntry) -> Self:
        error = cls(entry.code, entry.message)
        error.entry = entry
        return error


def folded_status(entries: Iterable[ErrorEntry]) -> int:
    return max(entry.http_status for entry in entries)


def quoted(name: object) -> str:
    """A name that the caller chose, shortened to fit in a message."""
    text = str(name)
    return f"'{text}'" if len(text) <= LONGEST_QUOTED_NAME else f"'{text[:LONGEST_QUOTED_NAME]}...'"


def near_names(name: str, known: Iterable[str]) -> list[str]:
    """The three nearest. difflib takes milliseconds for the names of a large API, on every wrong request."""
    wrong, ratio = name[:LONGEST_QUOTED_NAME].lower(), fuzz.ratio
    scores = {each: score for each in known if (score := ratio(wrong, each.lower())) >= 60}
    return sorted(scores, key=scores.__getitem__, reverse=True)[:3]


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name. Empty where no name is near."""
    return "".join(f"; did you mean {near}?" for near in near_names(name, known)[:1])
