"""Files in a local folder.

Each name is opened relative to its parent's descriptor and never through a symbolic link. So there is no
moment between a check and a use in which a swapped link could lead out of the root.
"""

import asyncio
import errno
import os
import secrets
import stat
from collections.abc import AsyncIterator, Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

from ...errors.classify import ConnectorError
from ..call import Call
from .store import RESERVED, File, no_root, not_found, path_fault, taken, too_large

T = TypeVar("T")

THREADS = 8
SCAN_STEPS = 200

# Nothing is there, or a link, a socket or a file stands where a file or a folder should.
_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENXIO)
_PAST_QUOTA = (errno.EDQUOT, errno.EFBIG)


class FolderStore:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._threads = ThreadPoolExecutor(THREADS, "files")  # its own, so that a hung disk stalls no other

    async def stat(self, path: str) -> File:
        return await self._run(None, self._stat, path)

    async def read(self, path: str, most_bytes: int) -> File:
        return await self._run(None, self._read, path, most_bytes)

    async def scan(self, folder: str, after: str) -> AsyncIterator[list[File]]:
        pending = [folder]
        while pending:
            yield await self._run(None, self._advance, folder, pending, after)

    async def create(self, path: str, content: bytes, call: Call) -> File:
        return await self._run(call, self._create, path, content)

    async def replace(self, path: str, content: bytes, call: Call) -> File:
        return await self._run(call, self._replace, path, content)

    async def delete(self, path: str, call: Call) -> None:
        await self._run(call, self._delete, path)

    async def _run(self, call: Call | None, work: Callable[..., T], path: str, *arguments: Any) -> T:
        try:
            return await asyncio.wrap_future(self._threads.submit(work, path, *arguments))
        except OSError as error:
            if call:
                call.in_doubt = False  # `_commit` is the only step after a change, and raises no OSError
            raise _failure(error, path) from None

    @contextmanager
    def _parent(self, path: str, *, make: bool = False) -> Generator[tuple[int, str]]:
        """The descriptor of the folder that holds the path's last name, and that name."""
        *folders, name = path.split("/")
        try:
            parent = os.open(self._root, os.O_RDONLY | os.O_DIRECTORY)
        except (FileNotFoundError, NotADirectoryError) as error:
            raise _RootMissing(str(error)) from None
        try:
            for folder in folders:
                if make:
                    with suppress(FileExistsError):
                        os.mkdir(folder, dir_fd=parent)
                        os.fsync(parent)
                inner = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
                os.close(parent)
                parent = inner
            yield parent, name
        finally:
            os.close(parent)

    def _stat(self, path: str) -> File:
        with self._parent(path) as (parent, name):
            return _file(path, _regular(os.lstat(name, dir_fd=parent)))

    def _read(self, path: str, most_bytes: int) -> File:
        with self._parent(path) as (parent, name):
            # Without O_NONBLOCK, opening a named pipe would wait for a writer.
            descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
        try:
            status = _regular(os.fstat(descriptor))
            if status.st_size > most_bytes:
                raise too_large(most_bytes)
            with os.fdopen(descriptor, "rb", closefd=False) as stream:
                return _file(path, status)._replace(content=stream.read(status.st_size))
        finally:
            os.close(descriptor)

    def _advance(self, top: str, pending: list[str], after: str) -> list[File]:
        """Walks on a little. `pending` is a stack of paths, in which those of folders end with "/"."""
        files: list[File] = []
        for _ in range(SCAN_STEPS):
            if not pending:
                break
            path = pending.pop()
            try:
                if path == top or path.endswith("/"):
                    pending += sorted(self._children(path, after), reverse=True)
                elif not path_fault(path):
                    files.append(self._stat(path))
            except OSError as error:
                # It went away meanwhile, or is closed to us, as a volume's lost+found is.
                if error.errno not in _ABSENT and (error.errno != errno.EACCES or path == top):
                    raise
        return files

    def _children(self, folder: str, after: str) -> list[str]:
        if folder and path_fault(folder[:-1]):
            return []
        with self._parent(folder) as (parent, _), os.scandir(parent) as entries:
            paths = [folder + entry.name + "/" * entry.is_dir(follow_symlinks=False) for entry in entries]
        return [path for path in paths if path > after or (path.endswith("/") and after.startswith(path))]

    def _create(self, path: str, content: bytes) -> File:
        try:
            with self._parent(path, make=True) as (parent, name):
                with _draft(parent, content) as (draft, status):
                    # Unlike a rename, a link fails where the name exists.
                    os.link(draft, name, src_dir_fd=parent, dst_dir_fd=parent, follow_symlinks=False)
                _commit(parent)
        except OSError as error:
            if error.errno in (errno.EEXIST, errno.ENOTDIR, errno.ELOOP):
                raise taken(path) from None
            raise
        return _file(path, status)

    def _replace(self, path: str, content: bytes) -> File:
        with self._parent(path) as (parent, name):
            permissions = _regular(os.lstat(name, dir_fd=parent)).st_mode & 0o777
            with _draft(parent, content, permissions) as (draft, status):
                os.replace(draft, name, src_dir_fd=parent, dst_dir_fd=parent)
            _commit(parent)
        return _file(path, status)

    def _delete(self, path: str) -> None:
        with self._parent(path) as (parent, name):
            os.unlink(name, dir_fd=parent)
            _commit(parent)


class _RootMissing(OSError):
    pass


@contextmanager
def _draft(
    parent: int, content: bytes, permissions: int | None = None
) -> Generator[tuple[str, os.stat_result]]:
    """A file under a name that no caller can reach, whose content is on the disk."""
    name = f"{RESERVED}-{secrets.token_hex(8)}.tmp"
    descriptor = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, permissions or 0o666, dir_fd=parent)
    try:
        with os.fdopen(descriptor, "wb") as stream:
            if permissions is not None:
                os.fchmod(descriptor, permissions)  # the umask has narrowed them
            stream.write(content)
            stream.flush()
            os.fsync(descriptor)
            status = os.fstat(descriptor)
        yield name, status
    finally:
        with suppress(OSError):
            os.unlink(name, dir_fd=parent)


def _commit(parent: int) -> None:
    try:
        os.fsync(parent)
    except OSError as error:
        raise ConnectorError("The disk did not confirm the write", "storage", private=repr(error)) from None


def _regular(status: os.stat_result) -> os.stat_result:
    if not stat.S_ISREG(status.st_mode):
        raise FileNotFoundError(errno.ENOENT, "Not a regular file")
    return status


def _file(path: str, status: os.stat_result) -> File:
    return File(path, status.st_size, datetime.fromtimestamp(int(status.st_mtime), UTC))


def _failure(error: OSError, path: str) -> ConnectorError:
    """`strerror` names the cause without the server's paths, which only the log gets."""
    if isinstance(error, _RootMissing):
        return no_root(str(error))
    if error.errno in _ABSENT:
        return not_found(path)
    error_class = "quota" if error.errno in _PAST_QUOTA else "storage"
    return ConnectorError(f"The store failed: {error.strerror}", error_class, private=str(error))
