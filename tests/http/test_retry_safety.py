"""What is sent again, what never is, and whether a failed write may have been applied."""

import socket
import threading
import time
from contextlib import ExitStack
from email.utils import formatdate

import pytest

from support.upstream import Answer, Upstream

CONNECTOR = """
name: api
driver: http
actions:
  get: {method: GET, path: /it}
  post: {method: POST, path: /it, params: {properties: {body: {}}}}
  put: {method: PUT, path: /it}
  search: {method: POST, path: /it, read-only: true, params: {properties: {body: {}}}}
  trigger: {method: GET, path: /it, read-only: false}
  quick-post: {method: POST, path: /it, timeout: 500ms}
  get-again: {method: GET, path: /it, retry: &thrice {max-attempts: 3, backoff: 1ms}}
  post-again: {method: POST, path: /it, retry: *thrice}
  patch-again: {method: PATCH, path: /it, retry: *thrice}
  put-again: {method: PUT, path: /it, retry: *thrice}
  delete-again: {method: DELETE, path: /it, retry: *thrice}
  counter-again: {method: PUT, path: /it, idempotent: false, retry: *thrice}
  upsert-again: {method: POST, path: /it, idempotent: true, retry: *thrice}
  charge: {method: POST, path: /it, idempotency-header: Idempotency-Key}
  charge-again: {method: POST, path: /it, idempotency-header: Idempotency-Key, retry: *thrice}
errors:
  - {class: quota, when: "status == 429 && body.error.type == 'insufficient_quota'"}
  - {class: locked, when: body.busy == true}
"""
OTHERS = ["crm", "mail", "shop", "tax"]
DROP, BUSY, OK = Answer(drop=True), Answer(status=503), {"id": "a"}


@pytest.fixture(scope="module")
def dead_ends():
    """The URLs of a port that refuses connections, and of one that never completes them."""
    with ExitStack() as sockets:
        refusing = sockets.enter_context(socket.socket())
        refusing.bind(("127.0.0.1", 0))
        # It accepts TCP, and never answers the TLS handshake.
        silent = sockets.enter_context(socket.create_server(("127.0.0.1", 0)))
        yield f"http://127.0.0.1:{refusing.getsockname()[1]}", f"https://127.0.0.1:{silent.getsockname()[1]}"


@pytest.fixture(scope="module")
def api(serve_api, dead_ends):
    connections = {
        "refusing": {"base-url": dead_ends[0]},
        "silent": {"base-url": dead_ends[1]},
        "keyed": {"query": {"api_key": "key-in-the-query"}, "headers": {"X-Api-Key": "key-in-a-header"}},
    }
    files = {
        f"{name}.connector.yaml": {
            "name": name,
            "driver": "http",
            "actions": {"get": {"method": "GET", "path": "/it"}},
        }
        for name in OTHERS
    }
    return serve_api(CONNECTOR, connections | {name: {"connector": name} for name in OTHERS}, files=files)


@pytest.fixture
def answers(upstream):
    def script(*answers):
        for method in ("GET", "POST", "PUT", "PATCH", "DELETE"):
            upstream.on(f"{method} /it", *answers)

    return script


def verdict(error):
    return error["code"], error["outcomeUnknown"], error["retryable"]


def test_a_success_with_a_null_error_is_sent_once(api, upstream, answers):
    answers(Answer({"id": "a", "error": None}, 201))
    assert api.data("post-again") == {"id": "a", "error": None}
    assert len(upstream.calls) == 1


def test_nothing_is_retried_without_a_policy(api, upstream, answers):
    answers(BUSY, OK)
    assert verdict(api.error("get")) == ("unavailable", False, True)
    assert len(upstream.calls) == 1


@pytest.mark.parametrize(
    "answer", [Answer(status=404), Answer(status=500), Answer({"error": {"type": "insufficient_quota"}}, 429)]
)
def test_a_permanent_failure_is_not_retried(api, upstream, answers, answer):
    answers(answer, OK)
    assert api.error("get-again")["category"] == "permanent"
    assert len(upstream.calls) == 1


def test_attempts_run_out_with_their_count_and_cause(api, upstream, answers):
    answers(BUSY)
    error = api.error("get-again")
    assert verdict(error) == ("retry-exhausted", False, True)
    assert (error["hint"], error["cause"]["code"], len(upstream.calls)) == ({"attempts": 3}, "unavailable", 3)
    assert api.invoke("get-again")["errors"] == [
        "Failed after 3 attempts: api error (503): Service Unavailable"
    ]


@pytest.mark.parametrize("refusal", [Answer(status=429), Answer(status=423), Answer({"busy": True})])
def test_a_refused_write_is_retried(api, upstream, answers, refusal):
    answers(refusal, OK)
    assert (api.data("post-again"), len(upstream.calls)) == (OK, 2)


@pytest.mark.parametrize("action", ["post-again", "patch-again", "counter-again"])
@pytest.mark.parametrize(("answer", "code"), [(BUSY, "unavailable"), (DROP, "connection-error")])
def test_a_write_with_an_unknown_outcome_is_not_sent_again(api, upstream, answers, action, answer, code):
    answers(answer, OK)
    error = api.error(action)
    assert (verdict(error), len(upstream.calls)) == ((code, True, False), 1)
    assert error["message"].endswith("The outcome is unknown: the write may have been applied.")


@pytest.mark.parametrize("action", ["put-again", "delete-again", "upsert-again"])
def test_an_idempotent_write_is_sent_again(api, upstream, answers, action):
    answers(BUSY, DROP, OK)
    assert (api.data(action), len(upstream.calls)) == (OK, 3)


def test_an_outcome_stays_unknown_until_an_attempt_succeeds(api, answers):
    answers(BUSY, Answer(status=404))
    assert verdict(api.error("delete-again")) == ("not-found", True, False)


def test_an_idempotency_key_is_the_same_on_each_attempt_and_new_on_each_call(api, upstream, answers):
    answers(BUSY, DROP, OK)
    assert [api.data("charge-again"), api.data("charge-again")] == [OK, OK]
    *attempts, next_call = [call.headers["Idempotency-Key"] for call in upstream.calls]
    assert attempts == [attempts[0]] * 3
    assert next_call not in (attempts[0], None)


def test_an_unknown_outcome_is_retryable_only_if_the_callers_retry_is_safe(api, upstream, answers):
    answers(BUSY)
    assert verdict(api.error("put")) == ("unavailable", True, True)
    assert verdict(api.error("charge")) == ("unavailable", True, False)
    for _ in range(2):
        assert verdict(api.error("charge", headers={"Idempotency-Key": "order-1"})) == (
            "unavailable",
            True,
            True,
        )
    first, second = (call.headers["Idempotency-Key"] for call in upstream.calls[2:])
    assert first == second


def test_a_write_that_outlasts_its_timeout_is_unknown(api, upstream, answers):
    answers(Answer(OK, delay=5))
    assert (verdict(api.error("quick-post")), len(upstream.calls)) == (("timeout", True, False), 1)


@pytest.mark.parametrize("headers", [{}, {"Content-Encoding": "gzip"}])
def test_a_write_whose_answer_breaks_off_is_unknown(api, upstream, answers, headers):
    answers(Answer(b"\x1f\x8b", headers={"Content-Length": "100", "Connection": "close"} | headers))
    assert (verdict(api.error("post")), len(upstream.calls)) == (("connection-error", True, False), 1)


def test_a_refused_connection_is_not_applied_and_names_no_address(api):
    error = api.error("post", on="refusing")
    assert (verdict(error), error["message"]) == (("connection-error", False, True), "Connection refused")
    assert "127.0.0.1" in api.log_of(error)
    assert api.error("post-again", on="refusing")["hint"] == {"attempts": 3}


def test_a_connect_that_hangs_is_not_applied(api):
    assert verdict(api.error("quick-post", on="silent")) == ("timeout", False, True)


@pytest.mark.parametrize("action", ["get", "search"])
def test_a_read_on_a_stale_socket_is_sent_once_more_on_a_new_one(api, upstream, answers, action):
    used = set()
    overlapping = threading.Barrier(3, timeout=20)

    def fill_the_pool(call):
        used.add(threading.current_thread())  # each socket has a thread of its own
        overlapping.wait()
        return OK

    answers(fill_the_pool)
    fields = " ".join(f"{alias}: apiGet {{ success }}" for alias in "abc")
    assert api.server.graphql(f"{{ {fields} }}")["data"] == {alias: {"success": True} for alias in "abc"}
    answers(lambda call: DROP if threading.current_thread() in used else OK)
    assert (api.data(action), len(upstream.calls)) == (OK, 5)


@pytest.mark.parametrize(("action", "calls"), [("get", 2), ("post", 1), ("put", 1), ("trigger", 1)])
def test_only_a_read_is_resent_after_a_drop_and_only_once(api, upstream, answers, action, calls):
    answers(OK, DROP)
    api.data(action)
    assert (api.error(action)["code"], len(upstream.calls)) == ("connection-error", 1 + calls)


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_waited_for(api, answers, as_date):
    times = []

    def limited(call):
        times.append(int(time.time() + 1.5) if as_date else time.time() + 1)
        return Answer(
            status=429, headers={"Retry-After": formatdate(times[0], usegmt=True) if as_date else "1"}
        )

    answers(limited, lambda call: time.time())
    assert api.data("get-again") >= times[0] - 0.01


def test_a_wait_past_the_deadline_fails_at_once_and_is_reported(api, upstream, answers):
    answers(Answer(status=429, headers={"Retry-After": "3600"}))
    error = api.error("get-again")
    assert (error["code"], error["retryAfterMs"], len(upstream.calls)) == ("rate-limit", 3_600_000, 1)


@pytest.mark.parametrize(
    "header", ["soon", "-5", "nan", "1e9", "Mon, 99 Jan 2020 00:00:00 GMT", formatdate(0)]
)
def test_a_retry_after_that_is_past_or_makes_no_sense_is_ignored(api, answers, header):
    answers(Answer(status=429, headers={"Retry-After": header}))
    error = api.error("get")
    assert (error["code"], error["retryAfterMs"]) == ("rate-limit", None)


def test_five_connectors_run_at_once_and_one_failure_spares_the_rest(api, answers):
    overlapping = threading.Barrier(5, timeout=20)
    answers(lambda call: BUSY if overlapping.wait() == 0 else OK)
    fields = " ".join(f"{name}Get {{ data errors {{ code }} }}" for name in ["api", *OTHERS])
    results = sorted(api.server.graphql(f"{{ {fields} }}")["data"].values(), key=str)
    assert results == [{"data": None, "errors": [{"code": "unavailable"}]}] + [{"data": OK, "errors": []}] * 4


def redirect(status, location):
    return Answer(status=status, headers={"Location": location})


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_a_read_follows_a_redirect_within_its_origin_with_its_credentials(api, upstream, answers, status):
    answers(redirect(status, "moved?a=1"))
    upstream.on("GET /moved", OK)
    assert api.data("get", on="keyed") == OK
    assert upstream.calls[1].target == "/moved?a=1&api_key=key-in-the-query"
    assert upstream.calls[1].headers["X-Api-Key"] == "key-in-a-header"


def test_a_read_by_post_is_repeated_on_a_307(api, upstream, answers):
    answers(redirect(307, "/moved"))
    upstream.on("POST /moved", lambda call: call.json)
    assert api.data("search", {"body": {"q": 1}}) == {"q": 1}


def test_no_redirect_leads_to_another_origin(api, answers):
    with Upstream() as other:
        for action in ("get", "post"):
            for status in (302, 303, 307):
                for location in (other.url, other.url.removeprefix("http:")):
                    answers(redirect(status, location))
                    error = api.error(action, on="keyed")
                    assert (error["code"], error["upstream"]["status"]) == ("api-error", status)
                    assert str(other.server_port) not in error["message"]
        assert other.calls == []


@pytest.mark.parametrize(("location", "calls"), [("/it", 6), ("", 1), ("http://[", 1)])
def test_a_redirect_that_leads_nowhere_ends(api, upstream, answers, location, calls):
    answers(redirect(302, location))
    assert (api.error("get")["code"], len(upstream.calls)) == ("api-error", calls)


@pytest.mark.parametrize(("status", "unknown"), [(301, False), (302, True), (307, False), (308, False)])
def test_a_redirect_never_sends_a_write_again(api, upstream, answers, status, unknown):
    answers(redirect(status, "/it"), OK)
    assert (verdict(api.error("post")), len(upstream.calls)) == (("api-error", unknown, False), 1)


def test_a_writes_result_is_fetched_after_a_303(api, upstream, answers):
    answers(redirect(303, "/result"))
    upstream.on("GET /result", OK)
    assert api.data("post", {"body": {"a": 1}}) == OK
    assert [(call.method, call.body) for call in upstream.calls] == [("POST", b'{"a":1}'), ("GET", b"")]


@pytest.mark.parametrize("answer", [Answer(status=429), DROP])
def test_a_result_that_cannot_be_fetched_does_not_repeat_the_write(api, upstream, answers, answer):
    answers(redirect(303, "/result"))
    upstream.on("GET /result", answer)
    assert verdict(api.error("post-again")) == ("api-error", True, False)
    assert len(upstream.calls_to("POST /it")) == 1
