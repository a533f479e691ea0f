import json
import socket

import pytest

from support.operations import SECRET, call, project
from support.programs import eventually
from support.server import OWNER_TOKEN, cli, write_project
from support.upstream import Answer

FAILURES = """query ($id: ID, $first: Int) { failures(requestId: $id, first: $first) {
    time requestId level code category message connector operation connection private } }"""
NOISY = {
    "noisy.py": """
        import logging, threading, warnings
        from clearfault.connectors import ConnectorError, Driver
        class Noisy(Driver):
            async def invoke(self, action, params, call):
                if action.name == "flood":
                    raise ConnectorError("Overloaded", private="x" * 4000)
                logging.getLogger("vendor").warning("key %s\\nsecond line", params["text"])
                warnings.warn(params["text"])
                thread = threading.Thread(target=int, args=[params["text"]])
                thread.start()
                thread.join()
                raise KeyError(params["text"])""",
    "noisy-1.dist-info/METADATA": "Name: noisy\nVersion: 1\n",
    "noisy-1.dist-info/entry_points.txt": "[clearfault.drivers]\nnoisy = noisy:Noisy\n",
}


@pytest.fixture(scope="module")
def env(tmp_path_factory):
    return {"PYTHONPATH": str(write_project(tmp_path_factory.mktemp("lib"), NOISY))}


@pytest.fixture(scope="module")
def server(serve_for_module, module_upstream, env):
    files = project(module_upstream, {"main": {"breaker": {"enabled": False}}})
    files["clearfault.yaml"]["connections"]["noisy"] = {"connector": "noisy", "breaker": {"enabled": False}}
    files["clearfault.yaml"]["environments"]["main"]["noisy"] = "noisy"
    actions = {
        "talk": {"params": {"type": "object", "properties": {"text": {"type": "string"}}}},
        "flood": {"read-only": True},
    }
    files["noisy.connector.yaml"] = {"name": "noisy", "driver": "noisy", "actions": actions}
    return serve_for_module(files, env=env)


def failures(server, id=None, first=None):
    return server.field(FAILURES, {"id": id, "first": first})


def test_the_owner_sees_what_was_masked_without_its_secrets(server, upstream):
    upstream.on("GET /main/read", Answer(f"Traceback: bad key {SECRET}".encode(), 500))
    response = call(server)
    id = response.headers["X-Request-Id"]
    assert "Traceback" not in response.text
    [failure] = failures(server, f" {id}\n")
    assert "Traceback: bad key [redacted]" in failure["private"]
    assert failure == {
        "time": failure["time"],
        "requestId": id,
        "level": "error",
        "code": "api-error",
        "category": "permanent",
        "message": response.json()["error"]["message"],
        "connector": "api",
        "operation": "read",
        "connection": "main",
        "private": failure["private"],
    }
    failure["request_id"] = failure.pop("requestId")
    assert server.logged(id) == [failure]


def test_failures_come_newest_first_and_an_id_matches_exactly(server):
    for id in ("order-1", "order-10", "ORDER-1", "order-2"):
        server.rest("GET", "/nowhere", headers={"X-Request-Id": id})
    assert [each["requestId"] for each in failures(server, first=3)] == ["order-2", "ORDER-1", "order-10"]
    assert [(each["code"], each["connector"]) for each in failures(server, "order-1")] == [
        ("not-found", None)
    ]
    assert [failures(server, id) for id in ("order%", "order_1", "", '"', "\0")] == [[]] * 5
    assert failures(server, first=0) == []


def test_failures_are_counted_by_minute_and_code(server, upstream):
    upstream.on("GET /main/read", Answer({}, 402))
    minutes = [failures(server, call(server).headers["X-Request-Id"])[0]["time"][:16] for _ in range(3)]
    counts = server.field("{ failureCounts { minute code count } }")
    assert [each for each in counts if each["code"] == "declined"] == [
        {"minute": f"{minute}:00Z", "code": "declined", "count": minutes.count(minute)}
        for minute in sorted(set(minutes))
    ]


@pytest.mark.parametrize(
    ("field", "code"),
    [
        ("failures(first: -1)", "invalid-parameters"),
        ("failures(first: 1001)", "quota-exceeded"),
        ("failureCounts(minutes: 0)", "invalid-parameters"),
        ("failureCounts(minutes: 2000000000)", "invalid-parameters"),
    ],
)
def test_a_bad_bound_is_refused(server, field, code):
    assert server.refusal(f"{{ {field} {{ code }} }}")["errorCode"] == code


def test_it_is_the_owners_alone(server, env):
    token = cli("token", "create", "--scope", "invoke:*", "--project", server.folder, env=env).stdout.strip()
    answer = server.graphql("{ failures { code } failureCounts { code } breakers { state } }", token=token)
    assert [error["extensions"]["errorCode"] for error in answer["errors"]] == ["owner-only"] * 3
    assert server.rest("GET", "/metrics", token=token).json()["error"]["code"] == "owner-only"
    assert server.rest("GET", "/metrics", token=None).json()["error"]["code"] == "authentication-error"


def test_each_door_logs_a_failure_once(server, upstream):
    upstream.on("GET /main/read", Answer({}, 404))
    tool = {"name": "invoke_connector", "arguments": {"connector": "api", "action": "read"}}
    mcp = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": tool}
    responses = [
        server.post("{ apiRead { success } }"),
        server.post("{"),
        server.post("{ __typename }", token="wrong"),
        call(server),
        call(server, action="none"),
        server.rest("POST", "/mcp", json=mcp, headers={"Accept": "application/json, text/event-stream"}),
    ]
    ids = [response.headers["X-Request-Id"] for response in responses]
    with socket.create_connection(("127.0.0.1", server.port)) as client:
        client.sendall(b"not http\r\n\r\n")
        ids.append(json.loads(client.recv(4096).partition(b"\r\n\r\n")[2])["metadata"]["request_id"])
    assert [len(server.logged(id)) for id in reversed(ids)] == [1] * 7
    assert "Invalid HTTP request received" not in server.output


def test_what_a_library_logs_is_json_without_secrets(server):
    result = server.invoke("noisy", "talk", {"text": SECRET})
    assert result["errors"][0].startswith("Internal error")
    server.logged(server.refusal(f'{{ run(id: "{OWNER_TOKEN}") {{ id }} }}')["requestId"])
    assert "KeyError: '[redacted]'" in failures(server, result["requestId"])[0]["private"]
    lines = [json.loads(line) for line in server.output[server.output.index("{") :].splitlines()]
    said = {line["logger"]: line["message"] for line in lines if "logger" in line}
    assert said["vendor"] == "key [redacted]\nsecond line"
    assert "UserWarning: [redacted]" in said["py.warnings"]
    assert said["python"].endswith("with base 10: '[redacted]'")
    assert SECRET not in server.output
    assert OWNER_TOKEN not in server.output


def test_a_flood_is_bounded_and_pushes_out_only_its_own_code(server, upstream):
    upstream.on("GET /main/read", Answer({}, 409))
    rare = call(server).headers["X-Request-Id"]
    flood = "{" + " ".join(f"a{number}: noisyFlood {{ success }}" for number in range(100)) + "}"
    for number in range(12):
        server.post(flood, headers={"X-Request-Id": f"flood-{number}"})
        assert len(failures(server, f"flood-{number}")) == 100
    eventually(lambda: failures(server, "flood-0") == [])
    assert [each["code"] for each in failures(server, rare)] == ["conflict"]
    counts = server.field("{ failureCounts { code count } }")
    assert sum(each["count"] for each in counts if each["code"] == "unavailable") == 1200
