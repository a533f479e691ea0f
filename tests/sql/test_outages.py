"""Databases that are slow, locked, away or wrongly named."""

import json
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from support.programs import eventually, free_port
from support.server import cli, write_project

SCHEMA = "create table jobs (id $key, name text); insert into jobs (name) values ('first');"
FOREVER = "with recursive n (n) as (select 1 union all select n from n) select max(n) as endless from n"
CONNECTOR = f"""
    entities:
      job: {{table: jobs, key: id, fields: {{id: {{type: integer}}, name: {{type: string}}}}}}
    actions:
      stuck:
        sql: ["insert into jobs (name) values ('stuck')", "{FOREVER}"]
        timeout: 300ms
      endless:
        sql: "{FOREVER}"
        read-only: true
        timeout: 1s
      nap:
        sql: insert into jobs (name) select 'nap' from pg_sleep(60)
"""
OTHERS = "from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()"


def outcome(db, field):
    [error] = db.server.field(f"mutation {{ {field} {{ errors {{ code outcomeUnknown }} }} }}")["errors"]
    return error["code"], error["outcomeUnknown"]


def test_a_timeout_stops_the_statement_and_undoes_its_transaction(db):
    assert outcome(db, "dbStuck") == ("timeout", False)
    if db.kind == "postgres":
        eventually(lambda: db.sql(f"select count(*) {OTHERS} and query like '%endless%'") == [["0"]])
    db.sql("update jobs set name = name")  # on SQLite, a statement that ran on would hold the write lock
    assert db.sql("select count(*) from jobs where name = 'stuck'") == [["0"]]
    assert db.data("get", "job", id=1) == {"id": 1, "name": "first"}


def test_a_slow_statement_holds_up_no_other_call(db):
    with ThreadPoolExecutor() as threads:
        slow, answered = threads.submit(db.server.invoke, "db", "endless"), 0
        while not slow.done():
            answered += db.call("get", "job", id=1)["success"]
    assert slow.result()["errors"] == ["Connection 'db' timed out after 1s"]
    assert answered > 3


def test_sqlite_waits_for_another_writer(on_sqlite):
    path = on_sqlite.url.removeprefix("sqlite:///")
    with closing(sqlite3.connect(path, isolation_level=None, check_same_thread=False)) as other:
        other.execute("begin immediate")
        assert outcome(on_sqlite, "dbStuck") == ("timeout", False)
        threading.Timer(0.2, other.rollback).start()
        assert on_sqlite.data("create", "job", data={"name": "patient"})["name"] == "patient"


def test_a_missing_sqlite_file_is_never_created_and_is_used_when_it_is_back(on_sqlite):
    path = Path(on_sqlite.url.removeprefix("sqlite:///"))
    on_sqlite.data("get", "job", id=1)
    away = path.rename(path.with_name("away.db"))
    answer = on_sqlite.call("create", "job", data={})
    [error] = answer["errors"]
    assert (error["code"], error["outcomeUnknown"], path.exists()) == ("storage-error", False, False)
    assert path.name not in json.dumps(answer)
    away.rename(path)
    assert on_sqlite.data("get", "job", id=1)["name"] == "first"


def test_a_write_that_is_cut_off_has_an_unknown_outcome(on_postgres):
    with ThreadPoolExecutor() as threads:
        nap = threads.submit(outcome, on_postgres, "dbNap")
        eventually(
            lambda: on_postgres.sql(f"select pg_terminate_backend(pid) {OTHERS} and wait_event = 'PgSleep'")
        )
    assert nap.result() == ("connection-error", True)


def test_a_read_that_is_cut_off_is_sent_again(on_postgres, postgres):
    on_postgres.data("get", "job", id=1)
    waiting = f"select pg_terminate_backend(pid) {OTHERS} and wait_event_type = 'Lock'"
    with ThreadPoolExecutor() as threads:
        threads.submit(on_postgres.sql, "begin; lock table jobs; select pg_sleep(60)")
        eventually(lambda: on_postgres.sql(f"select pid {OTHERS} and wait_event = 'PgSleep'"))
        read = threads.submit(on_postgres.data, "get", "job", id=1)
        eventually(lambda: on_postgres.sql(waiting))
        on_postgres.sql(f"select pg_terminate_backend(pid) {OTHERS} and wait_event = 'PgSleep'")
    assert read.result()["name"] == "first"


def test_postgres_is_used_again_when_it_is_back(on_postgres, postgres):
    on_postgres.data("get", "job", id=1)
    postgres.stop()
    try:
        answer = on_postgres.call("create", "job", data={})
    finally:
        postgres.start()
    [error] = answer["errors"]
    assert (error["code"], error["retryable"], error["outcomeUnknown"]) == ("connection-error", True, False)
    assert str(postgres.port) not in error["message"]
    assert on_postgres.data("create", "job", data={"name": "back"})["name"] == "back"


def test_bad_connections_have_their_own_codes_and_keep_their_passwords(on_postgres, postgres, serve):
    host, password = f"127.0.0.1:{postgres.port}", "hunter2hunter2"
    urls = {
        "connection-error": f"postgresql://postgres:{password}@127.0.0.1:{free_port()}/postgres",
        "upstream-auth-error": f"postgresql://{password}:{password}@{host}/postgres",
        "invalid-configuration": f"postgresql://postgres@{host}/{password}?password={password}",
    }
    project = {
        "connections": {code: {"connector": "db", "url": url} for code, url in urls.items()},
        "environments": {code: {"db": code} for code in urls},
    }
    connector = (on_postgres.server.folder / "db.connector.yaml").read_text()
    server = serve({"clearfault.yaml": project, "db.connector.yaml": connector})
    for code in urls:
        answer = server.entity("list", "db", "job", on=code)
        assert answer["errors"][0]["code"] == code
        assert password not in json.dumps([answer, server.logged(answer["requestId"])])


def test_check_reports_what_the_driver_cannot_use(tmp_path):
    connector = """
        name: db
        driver: sql
        actions:
          typo: {sql: 'select :custmer', params: {properties: {customer: {}}}}
          two: {sql: select 1; select 2}
          own: {sql: [begin, '-- nothing']}
        entities:
          bare: {table: bare, operations: [list]}
    """
    project = {"connections": {"db": {"connector": "db", "url": "mysql://root:hunter2@localhost/db"}}}
    done = cli("check", write_project(tmp_path, {"clearfault.yaml": project, "db.connector.yaml": connector}))
    output = done.stdout + done.stderr
    assert done.returncode == 1
    assert "hunter2" not in output
    for cause in (
        "Unknown param 'custmer'",
        "holds several statements",
        "cannot begin or end a transaction",
        "The statement is empty",
        "The entity has no fields",
        "neither a SQLite file nor PostgreSQL",
    ):
        assert cause in output
