"""A test module gives `SCHEMA`, `CONNECTOR` and perhaps `SETTINGS`, and gets them served on each database."""

import sqlite3
import textwrap
from contextlib import closing
from string import Template

import pytest

WORDS = {
    "sqlite": {"key": "integer primary key", "blob": "blob", "json": "json", "long_decimal": "text"},
    "postgres": {"key": "serial primary key", "blob": "bytea", "json": "jsonb", "long_decimal": "numeric"},
}


class Database:
    """A database, and the server in front of it, where its connector is `db`."""

    def __init__(self, kind, url, sql):
        self.kind, self.url, self.sql = kind, url, sql
        self.server = None

    def run(self, script):
        self.sql(Template(script).safe_substitute(WORDS[self.kind]))
        return self

    def call(self, verb, entity, **arguments):
        return self.server.entity(verb, "db", entity, **arguments)

    def data(self, verb, entity, **arguments):
        answer = self.call(verb, entity, **arguments)
        assert answer["errors"] == []
        return answer["data"]

    def error(self, verb, entity, **arguments):
        [error] = self.call(verb, entity, **arguments)["errors"]
        return error

    def ids(self, entity, **arguments):
        return [record["id"] for record in self.data("list", entity, **arguments)]

    def pages(self, entity, **arguments):
        """The records of every page."""
        records = []
        while True:
            answer = self.call("list", entity, **arguments)
            assert answer["errors"] == []
            records += answer["data"]
            if not answer["pageInfo"]["hasNextPage"]:
                return records
            arguments["after"] = answer["pageInfo"]["endCursor"]

    def serve(self, serve, connector, settings=None, **connection):
        project = {
            "connections": {"db": {"connector": "db", "url": self.url, **connection}},
            "environments": {"dev": {"db": "db"}},
        }
        text = f"name: db\ndriver: sql\n{textwrap.dedent(connector)}"
        self.server = serve({"clearfault.yaml": project | (settings or {}), "db.connector.yaml": text})
        return self


@pytest.fixture(scope="module")
def new_database(request, tmp_path_factory):
    """Makes an empty database. Its `sql` runs a script and gives the rows as text, with "" for null."""

    def new(kind):
        if kind == "postgres":
            postgres = request.getfixturevalue("postgres")
            url = postgres.database()
            return Database(kind, url, lambda script: postgres.sql(url, script))
        path = tmp_path_factory.mktemp("sqlite") / "test.db"

        def sql(script):
            with closing(sqlite3.connect(path, isolation_level=None)) as connection:
                connection.execute("pragma synchronous = off")
                cursor = (
                    connection.execute(script)
                    if script.startswith("select")
                    else connection.executescript(script)
                )
                return [["" if value is None else str(value) for value in row] for row in cursor]

        return Database(kind, f"sqlite:///{path}", sql)

    return new


def _served(kind):
    @pytest.fixture(scope="module")
    def fixture(request, new_database, serve_for_module):
        module = request.module
        database = new_database(kind).run(module.SCHEMA).run(getattr(module, f"ONLY_{kind.upper()}", ""))
        return database.serve(serve_for_module, module.CONNECTOR, getattr(module, "SETTINGS", None))

    return fixture


on_sqlite, on_postgres = _served("sqlite"), _served("postgres")


@pytest.fixture(params=WORDS)
def kind(request):
    return request.param


@pytest.fixture
def db(request, kind):
    return request.getfixturevalue(f"on_{kind}")
