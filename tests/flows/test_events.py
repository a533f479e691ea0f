import json
import sqlite3
from contextlib import closing

import pytest

from support.flows import CANCEL_RUN, agreeable, call, make, project, run, start, tasks_of
from support.programs import ROOT, node
from support.server import OWNER_TOKEN, bearer
from support.upstream import Answer

EVENTS = """subscription ($id: ID!, $after: Int) {
    runEvents(id: $id, after: $after) { id type step undo status error { code } } }"""
FLOWS = {
    "saga": [make("a"), call("charge", "b", retry={"backoff": "1ms"})],
    "review": {"steps": [make("a"), {"id": "ask", "approve": {"title": "Go on?"}}], "output": "${steps.a}"},
    "ask": [{"if": "false", "fail": "Never"}, {"approve": {"title": "Go on?"}}],
    "long": [{"for-each": "input.items", "steps": [{"if": "false", "fail": "Never"}]}],
}


@pytest.fixture(scope="module")
def server(serve_for_module, module_upstream):
    return serve_for_module(project(module_upstream.url, FLOWS))


@pytest.fixture(autouse=True)
def _answers(upstream):
    agreeable(upstream)


def results(server, id, after=None):
    """Each result of the subscription, over graphql-sse."""
    body = {"query": EVENTS, "variables": {"id": id, "after": after}}
    headers = bearer(OWNER_TOKEN) | {"Accept": "text/event-stream"}
    with server.http.stream("POST", "/graphql", json=body, headers=headers) as response:
        for line in response.iter_lines():
            if line.startswith("data:") and line[5:].strip():
                yield json.loads(line[5:])


def events(server, id, after=None):
    return [result["data"]["runEvents"] for result in results(server, id, after)]


def test_a_stream_replays_attempts_and_undos_and_resumes(server, upstream):
    upstream.on("POST /charge/b", Answer({}, 429), Answer({}, 402))
    id = run(server, "saga")["id"]
    whole = events(server, id)
    assert [
        (each["type"], each["step"], each["undo"], each["error"] and each["error"]["code"]) for each in whole
    ] == [
        ("step-started", "a", False, None),
        ("step-succeeded", "a", False, None),
        ("step-started", "b", False, None),
        ("attempt-failed", "b", False, "rate-limit"),
        ("step-started", "b", False, None),
        ("attempt-failed", "b", False, "declined"),
        ("step-failed", "b", False, "declined"),
        ("rolling-back", None, False, "step-invocation-error"),
        ("step-started", "a", True, None),
        ("step-succeeded", "a", True, None),
        ("error", None, False, "step-invocation-error"),
    ]
    assert ([each["id"] for each in whole], whole[-1]["status"]) == (list(range(1, 12)), "FAILED")
    for after in range(12):
        assert events(server, id, after) == whole[min(after, 10) :]


def test_a_stream_that_cannot_replay_everything_says_so_and_goes_on(server):
    id = run(server, "long", {"items": [0] * 1100})["id"]
    gap, *rest = events(server, id)
    assert (gap["type"], gap["id"], rest[-1]["type"]) == ("stream-gap", 103, "succeeded")
    assert [each["id"] for each in rest] == list(range(104, 1104))
    assert [each["type"] for each in events(server, id, 5000)] == ["stream-gap", "succeeded"]


def test_an_unknown_run_is_a_typed_error(server):
    [result] = results(server, "nobody")
    assert result["errors"][0]["extensions"]["code"] == "NOT_FOUND"


def test_a_bug_after_two_events_is_masked(server):
    id = start(server, "ask")
    tasks_of(server, id)
    stream = results(server, id)
    assert [next(stream)["data"]["runEvents"]["type"] for _ in range(2)] == ["step-skipped", "step-waiting"]
    with closing(sqlite3.connect(server.folder / ".clearfault/state.sqlite")) as state, state:
        state.execute('insert into run_events values (?, 3, 1, \'[{"type": "damaged"}]\')', [id])
    [[error]] = (result["errors"] for result in stream)
    assert (error["message"], error["extensions"]["errorCode"]) == ("Internal error", "internal-error")
    assert "damaged" not in json.dumps(error)
    assert "damaged" in json.dumps(server.logged(error["extensions"]["requestId"]))


def test_a_live_stream_ends_with_a_cancel(server):
    id = start(server, "ask")
    tasks_of(server, id)
    stream = results(server, id, after=1)
    assert next(stream)["data"]["runEvents"]["type"] == "step-waiting"
    server.field(CANCEL_RUN, {"id": id})
    assert [
        (each["type"], each["status"]) for each in (result["data"]["runEvents"] for result in stream)
    ] == [
        ("rolling-back", None),
        ("step-cancelled", None),
        ("error", "CANCELLED"),
    ]


def test_the_graphql_ws_client_follows_a_run(server):
    printed = node(
        ROOT / "tests/node/graphql-ws", "follow.js", f"ws://127.0.0.1:{server.port}/graphql", OWNER_TOKEN
    )
    assert [tuple(json.loads(line).values()) for line in printed.splitlines()] == [
        ("step-started", "a", None),
        ("step-succeeded", "a", None),
        ("step-waiting", "ask", None),
        ("step-succeeded", "ask", None),
        ("succeeded", None, {"name": "a"}),
    ]
