"""What an operator and an approver see of runs, tasks and shares."""

import sqlite3
from contextlib import closing

import pytest

from support.flows import (
    DECIDE,
    RUN_FLOW,
    agreeable,
    call,
    decide,
    make,
    outcome,
    project,
    read,
    run,
    start,
    statuses,
    tasks_of,
)
from support.programs import eventually
from support.server import cli
from support.upstream import Answer

ASK = {"id": "ask", "approve": {"title": "Go on?", "expires": "1h"}}
SOLD_OUT = {
    "message": "Only ${input.left} left",
    "details": [{"loc": ["lines", 0], "msg": "At most ${input.left}"}],
}
FLOWS = {
    "plain": [call("read", "a")],
    "review": {"public": True, "steps": [ASK]},
    "other": [ASK],
    "stuck": [make("kept"), {"fail": "No"}],
    "child": [make("inner", "${input.name}")],
    "nested": [
        {"id": "sub", "flow": "child", "with": {"name": "x"}},
        {"id": "both", "parallel": [{"id": "group", "steps": [make("kept")]}, call("read", "look")]},
        {"id": "loop", "for-each": "[1]", "steps": [{"id": "deep", "flow": "child", "with": {"name": "y"}}]},
        {"id": "reads", "steps": [call("read", "only")]},
        {"id": "end", "fail": "No"},
    ],
    "large": [make("first"), *(call("read", f"page{number}", "large") for number in range(5))],
    "medium": [call("read", "large")],
    "pay": [call("charge", "card")],
    "invalid": [{"fail": SOLD_OUT}],
    "classed": [{"fail": {"message": "Over the limit", "class": "declined"}}],
}


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def server(request, serve_for_module, module_upstream):
    files = project(module_upstream.url, FLOWS, limits={"run-bytes": "4MB"}, **{"default-environment": "dev"})
    files["clearfault.yaml"]["environments"]["prod"] = {"api": "main"}
    if request.param == "postgres":
        files["clearfault.yaml"]["state"] = request.getfixturevalue("postgres").database()
    return serve_for_module(files, "--root-path", "/gateway")


@pytest.fixture(scope="module")
def approver(server):
    return cli("token", "create", "--scope", "approve:review", "--project", server.folder).stdout.strip()


@pytest.fixture(autouse=True)
def _answers(upstream):
    agreeable(upstream).on("DELETE /remove/kept", Answer({}, 409))


def get(server, path, **query):
    answer = server.rest("GET", f"/v1/{path}", params=query)
    assert answer.status_code == 200, answer.text
    return answer.json()["data"]


def ids(server, path, **query):
    return [each["id"] for each in get(server, path, **query)]


def test_runs_are_filtered(server):
    early, late = run(server, "plain"), run(server, "plain", env="prod")
    assert ids(server, "runs", flow="plain", env="prod") == [late["id"]]
    assert ids(server, "runs", since=early["createdAt"], until=late["createdAt"]) == [early["id"]]
    assert ids(server, "runs", trigger="nightly") == []
    assert server.rest("GET", "/v1/runs?since=yesterday").json()["error"]["details"][0]["loc"] == ["since"]


def test_a_run_needs_attention_until_it_is_repaired_or_acknowledged(server, upstream):
    upstream.on("POST /charge/card", Answer({}, 402))
    declined, repaired, acknowledged = (run(server, flow)["id"] for flow in ("pay", "stuck", "stuck"))
    assert ids(server, "runs", needsAttention=True)[:2] == [acknowledged, repaired]
    assert ids(server, "runs", needsAttention=False)[0] == declined
    upstream.on("DELETE /remove/kept", {})
    server.rest("POST", f"/v1/runs/{repaired}/retry-undo")
    outcome(server, repaired)
    assert (
        server.rest("POST", f"/v1/runs/{acknowledged}/acknowledge").json()["data"]["needsAttention"] is False
    )
    assert {repaired, acknowledged}.isdisjoint(ids(server, "runs", needsAttention=True))


def test_a_sub_flow_loop_or_group_shows_what_became_of_its_steps(server):
    assert statuses(run(server, "nested")) == {
        **dict.fromkeys(["sub", "sub.inner", "loop", "loop[0].deep", "loop[0].deep.inner"], "UNDONE"),
        **dict.fromkeys(["both", "group", "kept"], "UNDO_FAILED"),
        **dict.fromkeys(["look", "reads", "only"], "SUCCEEDED"),
        "end": "FAILED",
    }


def test_a_rejection_keeps_who_decided_and_why(server, approver):
    [task] = tasks_of(server, id := start(server, "review"))
    assert get(server, f"runs/{id}")["waitingFor"] == [
        {"step": "ask", "kind": "approve", "signal": None, "until": task["expiresAt"]}
    ]
    by = decide(server, task, approve=False, comment="Too much", token=approver)["decidedBy"]
    [kept] = get(server, f"runs/{id}", wait=25)["tasks"]
    assert (kept["status"], kept["decidedBy"], kept["comment"]) == ("REJECTED", by, "Too much")
    assert server.rest("GET", f"/v1/tasks/{task['id']}", token=approver).json()["data"] == kept
    assert server.rest("GET", "/v1/tasks?status=REJECTED", token=approver).json()["data"] == [kept]


def test_an_approver_learns_nothing_that_opens_a_visitors_run(server, approver):
    id = start(server, "review", options={"token": None})
    [task] = tasks_of(server, id)
    answers = [
        server.rest("GET", "/v1/tasks", token=approver),
        server.rest("GET", f"/v1/tasks/{task['id']}", token=approver),
        *(server.post(DECIDE, {"id": task["id"], "approve": True}, token=approver) for _ in range(2)),
    ]
    assert task["id"] in answers[0].text
    assert "already approved" in answers[-1].text
    assert [answer.text for answer in answers if id in answer.text] == []
    assert server.rest("GET", f"/v1/runs/{id}?wait=25", token=None).json()["data"]["tasks"] is None


def test_tasks_are_paged(server, approver):
    mine = [tasks_of(server, start(server, "review"))[0]["id"] for _ in range(3)]
    [other] = tasks_of(server, start(server, "other"))
    tasks_of(server, start(server, "review", env="prod"))
    assert [task["id"] for task in server.field("{ tasks { id } }", token=approver)] == mine
    assert ids(server, "tasks", first=2) == mine[:2]
    assert ids(server, "tasks", first=2, after=mine[1]) == [mine[2], other["id"]]
    assert ids(server, "tasks", flow="other") == [other["id"]]


def test_too_many_tasks_are_refused_and_never_cut_short(serve, upstream):
    server = serve(project(upstream.url, {"review": [ASK]}))
    [task] = tasks_of(server, start(server, "review"))
    with closing(sqlite3.connect(server.folder / ".clearfault/state.sqlite")) as state, state:
        copy = "insert into run_tasks (id, run, step, title, created_at) values (?, ?, 'copy', '1', 0)"
        state.executemany(copy, [(f"copy{number}", task["runId"]) for number in range(1000)])
    assert server.refusal("{ tasks { id } }")["errorCode"] == "quota-exceeded"
    page = ids(server, "tasks", first=1000)
    assert (len(page), ids(server, "tasks", first=1000, after=page[-1])) == (1000, [task["id"]])


def test_shares_are_listed_until_they_are_revoked(server, approver):
    id = run(server, "plain")["id"]
    shares = [server.rest("POST", f"/v1/runs/{id}/shares").json()["data"] for _ in range(3)]
    assert shares[0]["url"].startswith("/gateway/share/")
    server.rest("DELETE", f"/v1/shares/{shares.pop()['id']}")
    first, second = sorted(share["id"] for share in shares)
    assert ids(server, "shares", runId=id) == [first, second]
    assert ids(server, "shares", first=1, after=first) == [second]
    assert server.field("{ shares { id } }", token=approver) == []


def test_a_runs_data_is_limited_and_listings_stay_small(server, upstream):
    upstream.on("GET /read/large", {"text": "x" * 2_500_000})
    large = run(server, "large")
    assert (large["error"]["code"], "limits.run-bytes" in large["error"]["message"]) == (
        "quota-exceeded",
        True,
    )
    assert list(statuses(large).values()) == ["UNDONE", "SUCCEEDED", "SUCCEEDED", "FAILED"]
    listing = server.rest("GET", "/v1/runs?flow=large")
    assert (listing.json()["data"][0]["stepOutputsOmitted"], len(listing.content) < 10_000) == (True, True)

    older, newer = (run(server, "medium")["id"] for _ in range(2))
    page = server.rest("GET", "/v1/runs?flow=medium").json()
    assert ([each["id"] for each in page["data"]], page["pageInfo"]["hasNextPage"]) == ([newer], True)
    assert ids(server, "runs", flow="medium", after=page["pageInfo"]["endCursor"]) == [older]
    assert len(server.field('{ runs(flow: "medium") { data { id } } }')["data"]) == 2


@pytest.mark.parametrize(
    ("flow", "status", "outer", "cause", "level"),
    [
        ("pay", 402, "step-invocation-error", "declined", "warning"),
        ("pay", 401, "step-invocation-error", "upstream-auth-error", "error"),
        ("classed", 200, "flow-error", "declined", "warning"),
        ("invalid", 200, "flow-error", "invalid-parameters", "warning"),
    ],
)
def test_a_failed_run_is_logged_at_its_causes_level(server, upstream, flow, status, outer, cause, level):
    upstream.on("POST /charge/card", Answer({}, status))
    error = server.refusal(RUN_FLOW, {"flow": flow, "input": {"left": 2}})
    assert (error["errorCode"], error["cause"]["code"]) == (outer, cause)
    eventually(lambda: any(line["code"] == outer for line in server.logged(error["requestId"])))
    assert {line["level"] for line in server.logged(error["requestId"])} == {level}


def test_fail_gives_details(server):
    cause = server.refusal(RUN_FLOW, {"flow": "invalid", "input": {"left": 2}})["cause"]
    assert (cause["message"], cause["details"]) == (
        "Only 2 left",
        [{"loc": ["lines", "0"], "msg": "At most 2"}],
    )


def test_pruning_takes_the_programs_and_signals_of_its_runs(serve, upstream):
    flows = {"pay": [{"wait": {"signal": "paid"}}], "review": [ASK]}
    server = serve(project(upstream.url, flows, retention={"runs": "200ms"}))
    waiting = start(server, "review")
    for _ in range(2):  # the second run finds that its program is gone
        server.rest("POST", f"/v1/runs/{start(server, 'pay')}/signals", json={"signal": "paid"})
        with closing(sqlite3.connect(server.folder / ".clearfault/state.sqlite")) as state:
            counts = "select (select count(*) from run_programs), (select count(*) from run_signals)"
            eventually(lambda: state.execute(counts).fetchone() == (1, 0))  # noqa: B023
    assert read(server, waiting)["status"] == "WAITING"


def test_a_run_does_not_load_the_orm(serve, upstream):
    agreeable(upstream)
    files = project(upstream.url, {"plain": [make("a")]})
    server = serve(files, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert run(server, "plain")["status"] == "SUCCEEDED"
    assert "sqlalchemy.engine.base" in server.output
    assert "sqlalchemy.orm" not in server.output
