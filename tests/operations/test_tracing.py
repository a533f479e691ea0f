from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from support.operations import SECRET, call, project
from support.programs import eventually
from support.server import OWNER_TOKEN, write_project
from support.upstream import Answer, Upstream

TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"


def spans_at(receiver):
    batches = [ExportTraceServiceRequest.FromString(each.body) for each in receiver.calls]
    resources = [resource for batch in batches for resource in batch.resource_spans]
    assert {attributes(each.resource)["service.name"] for each in resources} <= {"clearfault"}
    return {span.name: span for each in resources for scope in each.scope_spans for span in scope.spans}


def attributes(holder):
    return {each.key: each.value.string_value for each in holder.attributes}


def test_a_request_and_its_calls_join_the_callers_trace(serve, upstream):
    upstream.on("GET /main/read", Answer(f"private words and {SECRET}".encode(), 500))
    upstream.on("POST /main/write", {})
    with Upstream() as receiver:
        receiver.on("POST /v1/traces", Answer())
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url, "OTEL_BSP_SCHEDULE_DELAY": "50"}
        server = serve(project(upstream), env=env)
        response = call(server, headers={"traceparent": f"00-{TRACE}-{PARENT}-01"})
        server.post("mutation { apiWrite { success } }")
        server.rest("GET", "/v1/runs/private-words")
        server.rest("GET", "/share/private-words")
        eventually(lambda: len(spans_at(receiver)) == 5)
        spans, sent = spans_at(receiver), b"".join(each.body for each in receiver.calls)

        receiver.on("POST /v1/traces", Answer(status=400))
        assert call(server, action="write").status_code == 200
        assert server.logged('"logger":"opentelemetry')[0]["level"] == "error"
        assert call(server, action="write").status_code == 200

    request, read, write = spans["POST /v1"], spans["api.read"], spans["api.write"]
    assert (request.trace_id.hex(), request.parent_span_id.hex()) == (TRACE, PARENT)
    assert (request.kind, read.kind) == (Span.SPAN_KIND_SERVER, Span.SPAN_KIND_CLIENT)
    assert (read.parent_span_id, write.parent_span_id) == (request.span_id, spans["POST /graphql"].span_id)
    assert upstream.calls[0].headers["traceparent"] == f"00-{TRACE}-{read.span_id.hex()}-01"
    assert (
        upstream.calls[1]
        .headers["traceparent"]
        .startswith(f"00-{write.trace_id.hex()}-{write.span_id.hex()}")
    )
    assert (read.status.code, write.status.code) == (Status.STATUS_CODE_ERROR, Status.STATUS_CODE_UNSET)
    assert attributes(read) == {
        "clearfault.connector": "api",
        "clearfault.action": "read",
        "clearfault.connection": "main",
        "clearfault.request_id": response.headers["X-Request-Id"],
        "error.type": "api-error",
    }
    assert attributes(spans["GET /v1"])["error.type"] == "not-found"
    assert [text for text in ("private", SECRET, OWNER_TOKEN) if text.encode() in sent] == []


def test_without_the_extra_it_says_so_and_serves(serve, upstream, tmp_path):
    upstream.on("GET /main/read", {})
    write_project(tmp_path, {"sitecustomize.py": "import sys; sys.modules['opentelemetry.sdk'] = None"})
    server = serve(
        project(upstream), env={"OTEL_EXPORTER_OTLP_ENDPOINT": upstream.url, "PYTHONPATH": str(tmp_path)}
    )
    assert call(server).status_code == 200
    assert server.logged("Traces are off")[0]["message"].endswith("Install clearfault[tracing]")
