"""A throwaway PostgreSQL server."""

import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from .programs import free_port, require


class Postgres:
    def __init__(self):
        self._bin = Path(
            require("pg_ctl", *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))
        ).parent
        self._folder = Path(tempfile.mkdtemp(prefix="clearfault-postgres-"))
        self._user = "postgres" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        self._numbers = itertools.count(1)
        self.port = free_port()
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run(
            "initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync"
        )
        self.start()

    def _run(self, program, *arguments):
        command = [self._bin / program, *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self._folder} -c fsync=off -c max_connections=300"
        self._run("pg_ctl", "-D", "data", "-l", "log", "-o", options, "-w", "start")

    def stop(self):
        self._run("pg_ctl", "-D", "data", "-m", "fast", "-w", "stop")

    def remove(self):
        if (self._folder / "data" / "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self._folder)

    def url(self, database="postgres"):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def sql(self, url, script):
        """Runs a script, and gives its output as rows of text."""
        command = [self._bin / "psql", url, "-XqAt", "-v", "ON_ERROR_STOP=1"]
        done = subprocess.run(command, input=script, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return [line.split("|") for line in done.stdout.splitlines()]

    def database(self, script=""):
        """The URL of a new database in which the script has run."""
        name = f"test{next(self._numbers)}"
        self.sql(self.url(), f"create database {name}")
        self.sql(self.url(name), script)
        return self.url(name)
