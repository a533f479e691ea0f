import pytest

from support.operations import call, metric, project
from support.upstream import Answer

CALLS = "clearfault_calls_total"


@pytest.fixture(scope="module")
def server(serve_for_module, module_upstream):
    return serve_for_module(project(module_upstream))


def test_calls_are_counted_by_action_code_and_category_with_their_latency(server, upstream):
    upstream.on("POST /main/write", {}, Answer({}, delay=0.3), Answer({}, 429), Answer({}, 402))
    for _ in range(5):
        call(server, action="write")
    write = {"connector": "api", "action": "write", "connection": "main"}
    assert metric(server, CALLS, **write, code="ok", category="none") == 2
    assert metric(server, CALLS, **write, code="rate-limit", category="transient") == 1
    assert metric(server, CALLS, **write, code="declined", category="permanent") == 2
    assert metric(server, "clearfault_failures_total", code="declined", category="permanent") == 2
    duration = "clearfault_call_duration_seconds"
    assert metric(server, f"{duration}_count", **write) == 5
    assert metric(server, f"{duration}_bucket", **write, le="30.0") == 5
    assert metric(server, f"{duration}_bucket", **write, le="0.25") < 5
    assert metric(server, f"{duration}_sum", **write) > 0.3
    assert metric(server, "clearfault_breaker_state", connection="main", state="closed") == 1
    assert metric(server, "clearfault_requests_total") == 5


def test_no_text_of_a_caller_becomes_a_label(server):
    call(server, "callers-text")
    call(server, action="callers-text")
    server.rest("GET", "/callers-text", headers={"X-Request-Id": "callers-text"})
    scrape = server.rest("GET", "/metrics")
    assert scrape.headers["Content-Type"] == "text/plain; version=0.0.4; charset=utf-8"
    assert "callers-text" not in scrape.text
    assert metric(server, CALLS, connection="", code="binding-missing") == 1
    assert metric(server, "clearfault_failures_total", code="not-found") == 2


@pytest.mark.parametrize(
    ("given", "is_passed"),
    [
        ("00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01", True),
        ("00-00000000000000000000000000000000-b7ad6b7169203331-01", False),
        ("00-0af7651916cd43dd8448eb211c80319c-0000000000000000-01", False),
        ("00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01-more", False),
        ("anything", False),
    ],
)
def test_without_tracing_a_well_formed_traceparent_is_passed_on(server, upstream, given, is_passed):
    call(server, headers={"traceparent": given})
    assert upstream.calls[0].headers["traceparent"] == (given if is_passed else None)
