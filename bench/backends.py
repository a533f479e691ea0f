"""What stands behind the servers: nginx, a slow upstream, PostgreSQL and SQLite, all on loopback."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from collections.abc import Generator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import msgspec
from flow_rig import Upstream, free_port
from processes import listening, output
from records import LIST_SIZES, TABLES, user, users

SLOW_SECONDS = 0.1
_SEARCHED = [
    *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True),
    os.environ["PATH"],
    "/usr/sbin",
]


def program(name: str) -> str:
    if path := shutil.which(name, path=os.pathsep.join(map(str, _SEARCHED))):
        return path
    raise SystemExit(f"{name} is missing. On Debian: apt install nginx postgresql wrk")


@contextmanager
def backends(folder: Path) -> Generator[dict[str, str]]:
    """Their addresses, as the environment variables that every server reads."""
    slow = Upstream(lambda path, key: SLOW_SECONDS, msgspec.json.encode(user(1)))
    with _nginx(folder) as upstream, _postgres() as postgres:
        yield {
            "UPSTREAM_URL": upstream,
            "SLOW_URL": slow.url,
            "POSTGRES_URL": postgres,
            "SQLITE_URL": _sqlite(folder),
        }


@contextmanager
def _nginx(folder: Path) -> Generator[str]:
    (folder / "lists").mkdir()
    for size in LIST_SIZES:
        (folder / "lists" / str(size)).write_bytes(msgspec.json.encode(users(size)))
    port, answer = free_port(), msgspec.json.encode(user("$1")).decode().replace('"$1"', "$1")
    template = Path(__file__).with_name("nginx.conf").read_text().replace("@USER@", answer)
    (folder / "nginx.conf").write_text(template.replace("@PORT@", str(port)))
    command = [program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with listening(command, port, folder / "nginx.log") as nginx:
        yield nginx.url


@contextmanager
def _postgres() -> Generator[str]:
    """It does not wait for the disk, which is not what is being compared."""
    owner, port = "postgres" if os.geteuid() == 0 else None, free_port()  # it refuses to run as root
    with ExitStack() as running:
        folder = Path(running.enter_context(tempfile.TemporaryDirectory(prefix="clearfault-bench-")))
        if owner:
            shutil.chown(folder, owner)

        def control(*arguments: str) -> None:
            command = [program("pg_ctl"), "--silent", "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=owner, check=True, stdout=subprocess.DEVNULL)

        control("init", "-o", "-U postgres -A trust -E UTF8 --locale=C --no-sync")
        control("start", "-l", "log", "-o", f"-p {port} -h 127.0.0.1 -k {folder} -c fsync=off")
        running.callback(control, "stop", "-m", "immediate")
        url = f"postgresql://postgres@127.0.0.1:{port}/postgres"
        output(program("psql"), url, "-Xq", "-c", TABLES.format(key="serial"), "-c", "vacuum")
        yield url


def _sqlite(folder: Path) -> str:
    with closing(sqlite3.connect(folder / "shop.db")) as database:
        database.executescript("pragma journal_mode = wal;" + TABLES.format(key="integer"))
    return f"sqlite:///{folder / 'shop.db'}"
