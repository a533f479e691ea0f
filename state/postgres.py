"""The state in PostgreSQL, in a schema of its own."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import asynccontextmanager
from typing import Any

import asyncpg

from .database import Database, Queries, Row, storage_error

SCHEMA = "clearfault"
PATIENCE_SECONDS = 5
POOL_SIZE = 8

# SQLSTATE classes: connection, rollback, resources, operator intervention; and a standby after a failover.
_PASSING_STATES = ("08", "40", "53", "57", "25006")


class PostgresState(Database):
    def __init__(self, url: str) -> None:
        self._url = url
        self._pool: Any = None
        self._opening = asyncio.Lock()

    async def fetch(self, sql: str, *arguments: Any) -> Sequence[Row]:
        async with self._connection() as connection:
            return await connection.fetch(sql, *arguments)

    @asynccontextmanager
    async def transaction(self, lock: str | None = None) -> AsyncGenerator[Queries]:
        async with self._connection() as connection, connection.transaction():
            if lock is not None:
                await connection.fetch("select pg_advisory_xact_lock(hashtextextended($1, 0))", lock)
            yield connection

    async def close(self) -> None:
        if self._pool is not None:
            self._pool.terminate()

    @asynccontextmanager
    async def _connection(self) -> AsyncGenerator[Any]:
        try:
            pool = self._pool or await self._open()
            async with pool.acquire(timeout=PATIENCE_SECONDS) as connection:
                yield connection
        except asyncpg.PostgresError as error:
            raise storage_error(error, transient=error.sqlstate.startswith(_PASSING_STATES)) from error
        except (OSError, asyncpg.InterfaceError, asyncpg.InternalClientError) as error:
            raise storage_error(error, transient=not isinstance(error, ValueError)) from error

    async def _open(self) -> Any:
        async with self._opening:
            self._pool = self._pool or await asyncpg.create_pool(
                self._url,
                min_size=0,
                max_size=POOL_SIZE,
                timeout=PATIENCE_SECONDS,
                command_timeout=PATIENCE_SECONDS,
                reset=_nothing_to_reset,
                # A server that is paused inside a transaction must not keep its locks from the others.
                server_settings={"search_path": SCHEMA, "idle_in_transaction_session_timeout": "10s"},
            )
            return self._pool


async def _nothing_to_reset(connection: Any) -> None:
    """We leave no session state behind, so asyncpg's round trip after each use is spared."""
