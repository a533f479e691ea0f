"""The embedded state: one SQLite file, used from one thread so that the event loop never waits on it."""

import asyncio
import sqlite3
import time
from collections.abc import AsyncGenerator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from .database import Database, Queries, Row, storage_error

STATE_FILE = "state.sqlite"
BUSY_SECONDS = 5


class SqliteState(Database):
    def __init__(self, folder: Path) -> None:
        self._session = _Session(folder)
        self._turn = asyncio.Lock()

    async def fetch(self, sql: str, *arguments: Any) -> Sequence[Row]:
        async with self._turn:
            return await self._session.fetch(sql, *arguments)

    @asynccontextmanager
    async def transaction(self, lock: str | None = None) -> AsyncGenerator[Queries]:
        async with self._turn:
            try:
                await self._session.fetch("begin immediate")  # the file's write lock serves as every lock
                yield self._session
                await self._session.fetch("commit")
            except BaseException:
                self._session.roll_back()
                raise

    async def close(self) -> None:
        await self._session.close()


class _Session:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._thread = ThreadPoolExecutor(1, "state")
        self._connection: sqlite3.Connection | None = None

    async def fetch(self, sql: str, *arguments: Any) -> Sequence[Row]:
        try:
            return await asyncio.wrap_future(self._thread.submit(self._run, sql, arguments))
        except (sqlite3.Error, OSError) as error:
            raise storage_error(error, transient=is_busy(error)) from error

    def roll_back(self) -> None:
        """Not awaited, so that it cannot be cancelled. The one thread runs it before anything else."""
        self._thread.submit(lambda: self._connection and self._connection.rollback())

    async def close(self) -> None:
        await asyncio.wrap_future(self._thread.submit(lambda: self._connection and self._connection.close()))
        self._thread.shutdown()

    def _run(self, sql: str, arguments: Sequence[Any]) -> Sequence[Row]:
        self._connection = self._connection or self._connect()
        return self._connection.execute(sql.replace("$", "?"), arguments).fetchall()

    def _connect(self) -> sqlite3.Connection:
        path = private_file(self._folder / STATE_FILE)
        connection = sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None)
        give_up = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                connection.execute("pragma journal_mode = wal")
                return connection
            except sqlite3.Error as error:
                # Workers that start together race for this lock, which SQLite's busy timeout skips.
                if not is_busy(error) or time.monotonic() > give_up:
                    connection.close()
                    raise
                time.sleep(0.02)


def private_file(path: Path) -> Path:
    """Makes the file and its folder where they are missing, out of the reach of other users and of git."""
    if not path.parent.is_dir():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        (path.parent / ".gitignore").write_text("*\n")
    if not path.exists():  # closing a second descriptor would drop this process's locks on the file
        path.touch(mode=0o600)
    return path


def is_busy(error: Exception) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED)
