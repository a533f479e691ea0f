"""Each client against a server that misbehaves: a proxy's pages, lost answers and broken streams."""

import json
import time
from datetime import UTC, datetime
from email.utils import formatdate

import pytest

from clearfault import client as python
from support.clients import Failed, described, failure
from support.programs import free_port
from support.upstream import Answer

OK = {"data": {"id": 1}}
AT = "2030-01-01T00:00:00.000Z"


def entry(code, retryable=True, **members):
    return {
        "code": code,
        "message": "No",
        "category": "transient",
        "retryable": retryable,
        "details": [],
    } | members


def refusal(status, code="unavailable", retryable=True, wait=1):
    return Answer({"error": entry(code, retryable, retryAfterMs=wait)}, status)


@pytest.fixture
def client(connect, upstream):
    return connect(upstream.url)


@pytest.fixture
def things(client):
    return client.entity("c", "thing")


def test_a_request_has_the_version_the_token_and_the_base_path(connect, upstream):
    upstream.on("GET /*", OK)
    connect(f"{upstream.url}/behind/proxy/", "secret\n", headers={"idempotency-key": "k"}).entity(
        "c", "thing", on="a/b"
    ).get("../x")
    [call] = upstream.calls
    assert call.target == "/behind/proxy/v1/connectors/c/entities/thing/..%2Fx?on=a%2Fb"
    assert (call.headers["Clearfault-Version"], call.headers["Authorization"]) == ("1", "Bearer secret")
    assert call.headers["Idempotency-Key"] == "k"


@pytest.mark.parametrize(
    ("status", "name", "code"),
    [
        (200, "APIError", "api-error"),
        (307, "APIError", "api-error"),
        (400, "BadRequestError", "invalid-parameters"),
        (401, "AuthenticationError", "authentication-error"),
        (403, "PermissionDeniedError", "permission-denied"),
        (404, "NotFoundError", "not-found"),
        (409, "ConflictError", "conflict"),
        (413, "ValidationError", "quota-exceeded"),
        (418, "APIError", "api-error"),
        (422, "ValidationError", "validation-error"),
        (429, "RateLimitError", "rate-limit"),
        (500, "ServerError", "internal-error"),
        (502, "ServerError", "connection-error"),
        (503, "ServerError", "unavailable"),
        (504, "APIConnectionTimeoutError", "timeout"),
        (520, "ServerError", "internal-error"),
    ],
)
def test_a_proxys_page_falls_back_on_its_status(things, upstream, status, name, code):
    upstream.on("POST /*", Answer(b"<html>nginx \xff</html>", status, {"Location": "/elsewhere"}))
    error = failure(things.create, {})
    assert (error["name"], error["status"], error["code"], error["requestId"]) == (
        name,
        status,
        code,
        "unknown",
    )
    assert (error["retryable"], error.get("outcomeUnknown", False)) == (status == 429, status >= 500)
    assert abs((datetime.now(UTC) - datetime.fromisoformat(error["timestamp"])).total_seconds()) < 60
    assert "nginx" not in str(error)
    assert len(upstream.calls) == 1


@pytest.mark.parametrize("body", [b"", None, [], {"error": "no"}, {"error": {"code": 404, "message": "No"}}])
def test_json_that_is_not_ours_keeps_the_request_id_of_the_header(things, upstream, body):
    upstream.on("GET /*", Answer(body, 404, {"X-Request-Id": "edge-1", "Set-Cookie": "secret"}))
    error = failure(things.get, 1)
    assert (error["code"], error["requestId"]) == ("not-found", "edge-1")
    assert "secret" not in str(error)


def test_a_back_ends_empty_answer_is_no_failure(things, upstream):
    upstream.on("GET /*", {"data": None}, {"data": [None], "pageInfo": {"hasNextPage": False}})
    assert (things.get(1), things.iterate()) == (None, [None])


def test_a_newer_servers_code_is_kept(things, upstream):
    upstream.on("GET /*", refusal(409, "constructor"))
    assert failure(things.get, 1).items() >= {"name": "ConflictError", "code": "constructor"}.items()


@pytest.mark.parametrize(("verb", "method"), [("get", "GET"), ("delete", "DELETE")])
def test_reads_and_deletes_are_tried_three_times(things, upstream, verb, method):
    upstream.on(f"{method} /*", refusal(429, "rate-limit"), refusal(503), OK, refusal(503))
    assert getattr(things, verb)(1) == {"id": 1}
    for options, tries in (({}, 3), ({"max_retries": 0}, 1), ({"max_retries": 4}, 5)):
        upstream.calls.clear()
        assert failure(getattr(things, verb), 1, **options)["code"] == "unavailable"
        assert len(upstream.calls) == tries


@pytest.mark.parametrize("first", [Answer(drop=True), Answer(b"Oops", 500)])
def test_a_read_survives_a_lost_answer(things, upstream, first):
    upstream.on("GET /*", first, OK)
    assert things.get(1) == {"id": 1}


@pytest.mark.parametrize("answer", [refusal(503, retryable=False), refusal(409), refusal(429, wait=61_000)])
def test_what_a_retry_cannot_help_is_not_retried(things, upstream, answer):
    upstream.on("GET /*", answer)
    assert (failure(things.get, 1)["status"], len(upstream.calls)) == (answer.status, 1)


@pytest.mark.parametrize("answer", [refusal(503), refusal(429), Answer(drop=True)])
def test_posts_and_patches_are_never_sent_again(things, upstream, answer):
    upstream.on("P*", answer)
    for error in (
        failure(things.create, {}, max_retries=5),
        failure(things.update, 1, {}, idempotency_key="k"),
    ):
        assert (error.get("outcomeUnknown", False), error["retryable"]) == (answer.drop, not answer.drop)
    assert [call.method for call in upstream.calls] == ["POST", "PATCH"]


def test_retry_after_is_honoured_in_seconds_and_read_as_a_date(things, upstream):
    upstream.on("GET /*", Answer(b"", 429, {"Retry-After": "1"}), OK)
    began = time.monotonic()
    things.get(1)
    assert time.monotonic() - began >= 0.99
    upstream.on("GET /*", Answer(b"", 503, {"Retry-After": formatdate(time.time() + 3600, usegmt=True)}))
    assert 3_500_000 < failure(things.get, 1)["retryAfterMs"] <= 3_600_000


def test_a_timeout_and_a_refused_connection(connect, things, upstream):
    upstream.on("POST /*", Answer(OK, delay=5))
    expected = {"name": "APIConnectionTimeoutError", "code": "timeout", "status": 0, "outcomeUnknown": True}
    assert failure(things.create, {}, timeout=0.2).items() >= expected.items()
    error = failure(connect(f"http://127.0.0.1:{free_port()}").invoke, "c", "a")
    assert (error["name"], error["retryable"], "outcomeUnknown" in error) == (
        "APIConnectionError",
        True,
        False,
    )


def test_bad_identifiers_and_waits_are_refused_before_any_request(client, things, upstream):
    for bad in ("", ".", "..", None, "\ud800"):
        for call in (things.delete, client.runs.cancel, client.runs.events, client.connector):
            with pytest.raises(ValueError, match=r"must|surrogate"):
                call(bad)
    for wait in (-1, 26, 1.5, "1", True):
        with pytest.raises(ValueError, match="wait must be an integer from 0 to 25"):
            client.runs.get("r", wait=wait)
    assert upstream.calls == []


@pytest.mark.parametrize(
    "settings",
    [
        {"url": ""},
        {"url": "localhost:8000"},
        {"url": "http://user:secret@127.0.0.1"},
        {"url": "http://127.0.0.1?a=1"},
        {"url": "http://127.0.0.1:99999"},
        {"token": ""},
        {"token": "secret\nmore"},
        {"timeout": 0},
        {"max_retries": -1},
        {"max_retries": 1.5},
        {"headers": {"a b": "secret"}},
    ],
)
def test_a_bad_setting_is_a_configuration_error(connect, upstream, settings):
    error = failure(connect(**{"url": upstream.url} | settings).flows)
    assert (error["name"], error["status"], error["code"]) == (
        "ConfigurationError",
        0,
        "invalid-configuration",
    )
    assert "secret" not in str(error)


def stream(*events, tail=""):
    texts = [json.dumps({"at": AT} | event, ensure_ascii=False) for event in events]
    body = ":\n\n" + "".join(f"event: x\r\ndata: {text}\r\n\r\n" for text in texts) + tail
    return Answer(body.encode(), headers={"Content-Type": "text/event-stream"})


def test_a_stream_resumes_after_its_last_whole_event(client, upstream):
    output = "é\u2028\x85" * 100_000
    upstream.on(
        "GET /*",
        stream({"id": 1, "type": "step-started"}, tail='data: {"id": 2'),
        stream(
            {"id": 2, "type": "stream-gap"},
            {"id": 2, "type": "error", "error": entry("locked", retryAfterMs=1)},
        ),
        stream({"id": 3, "type": "succeeded", "output": output}),
    )
    events = client.runs.events("r", max_retries=1)
    assert ([event["id"] for event in events], events[-1]["output"]) == ([1, 2, 3], output)
    assert [call.target.partition("?")[2] for call in upstream.calls[1:]] == ["after=1", "after=2"]


@pytest.mark.parametrize(
    ("answer", "code", "tries"),
    [
        (stream({"id": 1, "type": "error", "status": "FAILED", "error": entry("timeout")}), "timeout", 1),
        (
            stream({"id": 1, "type": "error", "error": entry("authentication-error")}),
            "authentication-error",
            1,
        ),
        (refusal(404, "not-found"), "not-found", 1),
        (Answer(b"<html>"), "api-error", 1),
        (stream(tail="data: nonsense\n\n"), "connection-error", 2),
    ],
)
def test_a_stream_that_cannot_go_on_raises(client, upstream, answer, code, tries):
    upstream.on("GET /*", answer)
    assert (failure(client.runs.events, "r", max_retries=1)["code"], len(upstream.calls)) == (code, tries)


def test_a_run_that_cannot_be_awaited_is_named(client, upstream):
    run = dict.fromkeys(("input", "output", "error", "finishedAt"))
    run |= {"id": "r", "flow": "f", "env": "e", "status": "RUNNING", "steps": [], "createdAt": AT}
    run |= {"requestId": "q"}
    upstream.on("POST /*", {"data": run})
    upstream.on("GET /*", {"data": run}, refusal(503))
    error = failure(client.runs.create_and_wait, "f")
    assert (error["hint"], error["retryable"], len(upstream.calls)) == ({"runId": "r"}, False, 5)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("No", {"name": "ServerError", "code": "api-error", "message": "No", "requestId": "r"}),
        ({"message": "No"}, {"code": "api-error", "message": "No"}),
        ({"code": "binding-missing"}, {"name": "BadRequestError", "category": "permanent", "details": []}),
        ({"code": "timeout", "hint": None, "cause": None}, {"status": 504, "retryable": False}),
        ({"code": "conflict", "details": [{"msg": "Taken"}]}, {"details": [{"msg": "Taken"}]}),
        ({"message": "No", "extensions": {"code": "OTHER"}}, {"code": "api-error", "message": "No"}),
    ],
)
def test_a_graphql_error_with_few_fields_is_completed(node, given, expected):
    with pytest.raises(Failed) as thrown:
        node.run("throw cf.errorFromGraphQL(given.error, 'r')", error=given)
    for error in (thrown.value.error, described(python.error_from_graphql(given, "r"))):
        assert error.items() >= expected.items()
