"""Two workers and another server on one PostgreSQL, which is also a back end, and which goes away."""

import os
import signal

import httpx
import pytest

from support.operations import RELOAD, call, code_of, metric, project, workers_of
from support.postgres import Postgres
from support.programs import eventually
from support.server import cli
from support.upstream import Answer

CALLS = "clearfault_calls_total"


@pytest.fixture(scope="module")
def database():
    server = Postgres()
    yield server
    server.remove()


@pytest.fixture(scope="module")
def files(database, module_upstream):
    url = database.database()
    files = project(module_upstream, state=url)
    files["clearfault.yaml"]["connections"]["db"] = {"connector": "db", "url": url}
    files["clearfault.yaml"]["environments"]["main"]["db"] = "db"
    actions = {"one": {"sql": "select 1 as one", "read-only": True}}
    return files | {"db.connector.yaml": {"name": "db", "driver": "sql", "actions": actions}}


@pytest.fixture(scope="module")
def server(serve_for_module, files):
    server = serve_for_module(files, "--workers", "2")
    server.http.close()
    server.http = httpx.Client(
        base_url=server.url, headers={"Connection": "close"}, timeout=30, trust_env=False
    )
    eventually(lambda: metric(server, "clearfault_workers") == 2, 60)
    return server


@pytest.fixture(scope="module")
def neighbour(serve_for_module, files):
    return serve_for_module(files, "--workers", "2")


def on_each_worker(server, action):
    """A stopped worker accepts no connection, so the other gets it."""
    results = []
    for paused in workers_of(server):
        os.kill(paused, signal.SIGSTOP)
        try:
            results.append(action())
        finally:
            os.kill(paused, signal.SIGCONT)
    return results


def test_any_worker_of_any_server_answers_for_a_failure(server, neighbour, upstream):
    upstream.on("GET /main/read", Answer({}, 402))
    query = "query ($id: ID) { failures(requestId: $id) { code } }"
    for id in on_each_worker(server, lambda: call(server).headers["X-Request-Id"]):
        assert eventually(lambda id=id: neighbour.field(query, {"id": id})) == [{"code": "declined"}]
    assert sum(each["count"] for each in server.field("{ failureCounts { count } }")) == 2


def test_a_database_and_a_state_that_come_back_are_used_again(server, database, upstream):
    upstream.on("GET /main/read", {})
    token = cli("token", "create", "--scope", "invoke:*", "--project", server.folder).stdout.strip()
    select = "{ dbOne { data errors { code } } }"
    assert server.field(select) == {"data": [{"one": 1}], "errors": []}
    database.stop()
    try:
        failed = server.post(select)
        assert failed.json()["data"]["dbOne"] == {"data": None, "errors": [{"code": "connection-error"}]}
        for each in (token, "cft_never_made"):
            refused = call(server, token=each)
            assert (refused.status_code, code_of(refused)) == (503, "transient-storage-error")
        assert upstream.calls == []
        assert code_of(server.http.get("/readyz")) == "transient-storage-error"
        assert server.refusal(RELOAD)["errorCode"] == "transient-storage-error"
        scrape = server.rest("GET", "/metrics")
        assert (scrape.status_code, code_of(scrape)) == (500, "metrics-error")
        assert (server.http.get("/healthz").status_code, call(server).status_code) == (200, 200)
    finally:
        database.start()
    assert on_each_worker(server, lambda: code_of(call(server, token=token))) == [None, None]
    assert server.field(select) == {"data": [{"one": 1}], "errors": []}
    query = f'{{ failures(requestId: "{failed.headers["X-Request-Id"]}") {{ code }} }}'
    assert eventually(lambda: server.field(query)) == [{"code": "connection-error"}]
    assert server.field(RELOAD) is True
    assert "internal-error" not in server.output


def test_a_scrape_sums_our_workers_alone_and_keeps_the_counts_of_a_dead_one(server, neighbour, upstream):
    upstream.on("POST /main/write", {})
    on_each_worker(server, lambda: [call(server, action="write") for _ in range(3)])
    call(neighbour, action="write")
    eventually(lambda: metric(neighbour, CALLS, action="write") == 1)
    eventually(lambda: on_each_worker(server, lambda: metric(server, CALLS, action="write")) == [6, 6])
    os.kill(workers_of(server)[0], signal.SIGKILL)
    assert [metric(server, CALLS, action="write") for _ in range(5)] == [6] * 5
    call(server, action="write")
    eventually(lambda: metric(server, CALLS, action="write") == 7)
