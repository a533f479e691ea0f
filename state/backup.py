"""Backs up and restores the embedded state. A backup is a zip archive of the state's SQLite files."""

import os
import re
import sqlite3
import zipfile
import zlib
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ..errors.entry import AppError
from .migrate import require_known_version
from .sqlite import BUSY_SECONDS, STATE_FILE, is_busy, private_file

_DATABASE = re.compile(r"\w[\w.-]*\.sqlite")


def backup(state: Path | str, file: Path) -> None:
    """Writes a new `file`, whole or not at all. Servers may go on using the state."""
    folder = _embedded(state, "pg_dump")
    with _failing_as(f"Cannot back up to {file}"):
        if not (folder / STATE_FILE).is_file():
            raise _refusal(f"There is no state in {folder}: no server has run there yet")
        if os.path.lexists(file):
            raise _refusal(f"{file} exists. Name a new file")
        with TemporaryDirectory(prefix=".clearfault-backup-", dir=file.parent) as scratch:
            copies = _snapshot(_databases(folder), Path(scratch))
            _check(copies)
            draft = Path(scratch, "archive")
            draft.touch(mode=0o600)
            with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                for copy in copies:
                    archive.write(copy, copy.name)
            _flush(draft)
            file.touch(mode=0o600, exist_ok=False)  # claims the name, which a rename would take by force
            draft.replace(file)
        _flush(file.parent)


def restore(state: Path | str, file: Path, *, force: bool) -> None:
    """Touches the state only once the whole backup has passed its checks."""
    folder = _embedded(state, "pg_dump, and restore it with pg_restore")
    with _failing_as(f"Cannot restore {file}"), TemporaryDirectory() as scratch, ExitStack() as locks:
        copies = _unpack(file, Path(scratch))
        _check(copies)
        present = _databases(folder)
        if present and not force:
            raise _refusal(f"There is state in {folder}. Back it up, then pass --force to replace it")
        targets = {path.name: _seize(path, locks) for path in present}
        for copy in copies:
            target = targets.pop(copy.name, None) or _start_anew(folder / copy.name, locks)
            with closing(sqlite3.connect(copy)) as source:
                source.backup(target)  # one transaction: a crash leaves the old database or the new
        for name in targets:
            _remove(folder / name)


def _embedded(state: Path | str, tools: str) -> Path:
    if isinstance(state, str):  # a URL, which may hold a password
        raise _refusal(f"The state is in PostgreSQL. Back it up with {tools}")
    return state


def _databases(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*.sqlite") if _DATABASE.fullmatch(path.name))


def _snapshot(databases: Sequence[Path], into: Path) -> list[Path]:
    """Copies of all databases as they were at one moment. Writers wait only while that moment is fixed."""

    def connect(path: Path) -> closing[sqlite3.Connection]:
        return closing(sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None))

    with ExitStack() as reading:
        readers = {path.name: reading.enter_context(connect(path)) for path in databases}
        with ExitStack() as pause:
            for path in databases:
                pause.enter_context(connect(path)).execute("begin immediate")
            for reader in readers.values():
                reader.execute("begin")
                reader.execute("select count(*) from sqlite_master").fetchall()
        for name, reader in readers.items():
            with closing(sqlite3.connect(into / name)) as copy:
                reader.backup(copy)
    return [into / name for name in readers]


def _unpack(file: Path, into: Path) -> list[Path]:
    try:
        with zipfile.ZipFile(file) as archive:
            names = archive.namelist()
            if STATE_FILE not in names or not all(map(_DATABASE.fullmatch, names)):
                raise _refusal(f"{file} is not a Clearfault backup")
            archive.extractall(into)
    # A damaged header may also claim encryption (RuntimeError), or garble a name (ValueError).
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise _refusal(f"{file} is damaged, or is not a Clearfault backup: {error}") from None
    return _databases(into)


def _check(databases: Sequence[Path]) -> None:
    for path in databases:
        with closing(sqlite3.connect(path)) as database:
            if path.name == STATE_FILE:
                [[version]] = database.execute("select coalesce(max(version), 0) from state_version")
                require_known_version(version)
            [[verdict]] = database.execute("pragma integrity_check(1)")
            if verdict != "ok":
                raise sqlite3.DatabaseError(f"{path.name} is damaged: {verdict}")


def _seize(path: Path, locks: ExitStack) -> sqlite3.Connection | None:
    """The database, closed to all others until `locks` ends. None if it is too damaged to be opened.

    In WAL mode each open connection holds a shared lock, so this fails for a server that is idle too.
    """
    database = locks.enter_context(closing(sqlite3.connect(path, timeout=0, isolation_level=None)))
    try:
        database.executescript("pragma locking_mode = exclusive; begin exclusive; commit")
    except sqlite3.DatabaseError as error:
        if is_busy(error):
            raise _refusal(f"A server is using the state in {path.parent}. Stop it first") from None
        if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise
        database.close()
        return None
    return database


def _start_anew(path: Path, locks: ExitStack) -> sqlite3.Connection:
    _remove(path)
    database = _seize(private_file(path), locks)
    assert database, "an empty file is a sound database"
    return database


def _remove(database: Path) -> None:
    """With its journals, which SQLite would replay into the next database of that name."""
    for suffix in ("-wal", "-shm", "-journal", ""):
        database.with_name(database.name + suffix).unlink(missing_ok=True)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _failing_as(what: str) -> Generator[None]:
    try:
        yield
    except OSError as error:
        raise _refusal(f"{what}: {error.strerror or error}") from error
    except sqlite3.Error as error:
        raise _refusal(f"{what}: {error}") from error


def _refusal(message: str) -> AppError:
    return AppError("backup-error", message)
