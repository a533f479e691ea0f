"""The state database, as the rest of the server sees it: portable SQL with `$1` parameters."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol

from ..errors.entry import AppError

Row = Sequence[Any]


class Queries(Protocol):
    async def fetch(self, sql: str, *arguments: Any) -> Sequence[Row]:
        """Runs one statement. A write says what it did with `returning`."""
        ...


class Database(ABC):
    """Every failure is an AppError: `transient-storage-error` while it is away, else `storage-error`."""

    @abstractmethod
    async def fetch(self, sql: str, *arguments: Any) -> Sequence[Row]:
        """Runs one statement in a transaction of its own."""

    @abstractmethod
    def transaction(self, lock: str | None = None) -> AbstractAsyncContextManager[Queries]:
        """Commits at its end. Transactions with the same `lock` run one at a time, across all servers."""

    @abstractmethod
    async def close(self) -> None: ...


def storage_error(error: Exception, *, transient: bool) -> AppError:
    if transient:
        return AppError("transient-storage-error", "The server's state is unavailable", private=repr(error))
    return AppError("storage-error", "The server's state cannot be read or written", private=repr(error))
