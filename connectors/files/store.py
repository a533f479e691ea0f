"""What the driver needs of a place that keeps files, and the paths and failures that all places share."""

import re
from collections.abc import AsyncIterator
from datetime import datetime
from typing import NamedTuple, Protocol

from ...errors.classify import ConnectorError
from ...errors.entry import quoted
from ..call import Call

LONGEST_PATH_BYTES = 900  # S3 allows 1,024, and a prefix needs room
LONGEST_NAME_BYTES = 255
DEEPEST = 32

# Our temporary files start with this, and so does the folder of a project's state.
RESERVED = ".clearfault"

# Surrogates are how Python reads a name on disk that is not UTF-8.
_FORBIDDEN = re.compile(r"[\x00-\x1f\x7f-\x9f\\\ud800-\udfff\ufffe\uffff]")


class File(NamedTuple):
    path: str
    size: int
    modified: datetime
    content: bytes | None = None


class Store(Protocol):
    """Each path has passed `path_fault`. A write is atomic, and durable once it returns."""

    async def stat(self, path: str) -> File: ...

    async def read(self, path: str, most_bytes: int) -> File: ...

    def scan(self, folder: str, after: str) -> AsyncIterator[list[File]]:
        """The files at any depth in `folder` ("" or "a/b/") whose paths follow `after`, in order."""
        ...

    async def create(self, path: str, content: bytes, call: Call) -> File: ...

    async def replace(self, path: str, content: bytes, call: Call) -> File: ...

    async def delete(self, path: str, call: Call) -> None: ...


def path_fault(path: str) -> str | None:
    """Nothing is normalised: a file has one spelling, so a policy on its path cannot be sidestepped."""
    if _FORBIDDEN.search(path):
        return "must not hold a backslash or a control character"
    if len(path.encode()) > LONGEST_PATH_BYTES:
        return f"must have at most {LONGEST_PATH_BYTES} bytes"
    names = path.split("/")
    if {"", ".", ".."}.intersection(names):
        return "must be names joined by '/', none of them empty, '.' or '..'"
    if len(names) > DEEPEST:
        return f"must have at most {DEEPEST} names"
    if any(len(name.encode()) > LONGEST_NAME_BYTES for name in names):
        return f"must have at most {LONGEST_NAME_BYTES} bytes in each name"
    if any(name.casefold().startswith(RESERVED) for name in names):
        return f"must not have a name that starts with '{RESERVED}'"
    return None


def not_found(path: str) -> ConnectorError:
    return ConnectorError(f"File {quoted(path)} not found", "not-found")


def taken(path: str) -> ConnectorError:
    return ConnectorError(f"The path {quoted(path)} is taken", "conflict")


def too_large(most_bytes: int) -> ConnectorError:
    return ConnectorError(f"File too large: the limit is {most_bytes} bytes (file-bytes)", "quota")


def no_root(private: str) -> ConnectorError:
    return ConnectorError("Path does not exist: the store's root is missing", "storage", private=private)
