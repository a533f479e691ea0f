import json
import re
import time
from contextlib import contextmanager
from datetime import datetime

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from support.access import flows, project, service, user, verdict, write
from support.flows import decide, start, tasks_of
from support.programs import eventually, free_port, require, running
from support.server import OWNER_TOKEN, bearer, cli, write_project

STATUS = "{ crmStatus { errors { code } } }"
ALONE = {"Connection": "close"}  # so that any worker may get the request


@pytest.fixture(scope="module")
def server(serve_for_module, module_upstream, tmp_path_factory):
    files = project(module_upstream.url) | flows()
    settings = files["clearfault.yaml"]
    forwarding = {"connector": "relay", "base-url": module_upstream.url, "forward-headers": ["Authorization"]}
    settings["connections"]["relay"] = forwarding
    settings["environments"]["dev"]["relay"] = "relay"
    ask = {"method": "GET", "path": "/status", "allow": "true"}
    files["relay.connector.yaml"] = {"name": "relay", "driver": "http", "actions": {"ask": ask}}
    return serve_for_module(write(tmp_path_factory.mktemp("tokens"), files), "--workers", "2")


@pytest.fixture(autouse=True)
def _answers(upstream):
    upstream.on("GET /status", {})


def command(folder, *arguments, **options):
    return cli("token", *arguments, "--project", folder, **options)


def test_a_token_is_made_listed_and_revoked_on_every_worker(server):
    made = command(server.folder, "create", "--scope", "invoke:crm.status", "env:dev", "--name", "night job")
    [id] = re.fullmatch(r"cft_([0-9a-f]{12})_[0-9a-f]{48}\n", made.stdout).groups()
    token = made.stdout.strip()

    def verdicts():
        return {verdict(server, token, STATUS, headers=ALONE) for _ in range(20)}

    assert verdicts() == {"ok"}
    assert f"{id}\tnight job\tnever\tinvoke:crm.status env:dev\n" in command(server.folder, "list").stdout
    stored = b"".join(path.read_bytes() for path in (server.folder / ".clearfault").glob("state.sqlite*"))
    assert id.encode() in stored
    assert token[-48:].encode() not in stored

    assert command(server.folder, "revoke", id).returncode == 0
    time.sleep(2)  # the stated bound
    assert verdicts() == {"authentication-error"}
    assert token not in server.output
    again = command(server.folder, "revoke", id)
    assert (again.returncode, again.stderr.partition(":")[0]) == (1, "not-found")


def test_a_token_expires(server):
    token = command(server.folder, "create", "--scope", "invoke:*", "--expires", "3s").stdout.strip()
    assert verdict(server, token, STATUS) == "ok"
    [line] = [line for line in command(server.folder, "list").stdout.splitlines() if line[:12] in token]
    eventually(lambda: verdict(server, token, STATUS) != "ok")
    assert server.refusal(STATUS, token=token)["message"] == "The token has expired"
    assert datetime.fromisoformat(line.split("\t")[2]).timestamp() <= time.time()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--scope", "read:shop.orders"], "names nothing in this project\n  Did you mean read:shop.order "),
        (
            ["--scope", "run:quick", "--expires", "30"],
            "--expires must be a duration above zero with its unit",
        ),
    ],
)
def test_a_mistake_makes_no_token(server, arguments, message):
    made = command(server.folder, "create", *arguments)
    assert (made.returncode, made.stdout) == (1, "")
    assert message in made.stderr


def test_a_broken_connector_does_not_stop_a_revocation_but_an_unknown_state_does(tmp_path):
    write(tmp_path, project("${env.UNSET_URL}"))
    token = command(tmp_path, "create", "--scope", "read:*").stdout
    write_project(tmp_path, {"crm.connector.yaml": "name: ["})
    assert command(tmp_path, "revoke", token).returncode == 0
    write_project(tmp_path, {"clearfault.yaml": "state: ["})
    assert "V1002" in command(tmp_path, "list").stderr


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        (f"bearer  {OWNER_TOKEN}", "ok"),
        (OWNER_TOKEN, "authentication-error"),
        (f"Basic {OWNER_TOKEN}", "authentication-error"),
        (f"Bearer {OWNER_TOKEN[:-1]}", "authentication-error"),
        ("Bearer", "authentication-error"),
        ("Bearer cft_é".encode(), "authentication-error"),
        ("Bearer é.é.é".encode(), "authentication-error"),
    ],
)
def test_the_forms_of_the_header(server, header, expected):
    assert verdict(server, None, STATUS, headers={"Authorization": header}) == expected


def test_the_first_start_makes_an_owner_token_and_later_ones_keep_it(serve, upstream, tmp_path):
    folder, unset = write(tmp_path, project("${env.CRM_URL}")), {"CLEARFAULT_OWNER_TOKEN": ""}
    first = serve(folder, env=unset | {"CRM_URL": upstream.url})
    [token] = re.findall(rf"{first.url}/#token=(cfo_[0-9a-f]{{48}})\n", first.output)
    assert [verdict(first, each, STATUS) for each in (token, None)] == ["ok", "authentication-error"]
    first.stop()
    later = serve(folder, env=unset | {"CRM_URL": upstream.url})
    assert verdict(later, token, STATUS) == "ok"
    assert token not in later.output
    assert command(folder, "owner", env=unset).stdout == f"{token}\n"


def test_an_owner_token_in_the_project_comes_first(serve, upstream, tmp_path):
    folder = write(tmp_path, project(upstream.url, auth={"owner-token": "${env.OURS}"}))
    server = serve(folder, env={"OURS": "from-the-project\n"})
    verdicts = [verdict(server, each, STATUS) for each in ("from-the-project", OWNER_TOKEN, user())]
    assert verdicts == ["ok", "authentication-error", "authentication-error"]
    assert "from-the-project" not in server.output
    assert "The owner token is named by OURS, which is not set" in command(folder, "owner").stderr


@contextmanager
def socket(server, token):
    url = f"ws://127.0.0.1:{server.port}/graphql"
    with connect(url, subprotocols=["graphql-transport-ws"], proxy=None) as opened:
        opened.send(json.dumps({"type": "connection_init", "payload": bearer(token)}))
        yield opened


def ask(opened, id, query):
    opened.send(json.dumps({"type": "subscribe", "id": id, "payload": {"query": query}}))


def test_a_socket_needs_credentials(server):
    for token in (None, "wrong"):
        with socket(server, token) as opened, pytest.raises(ConnectionClosed) as closed:
            opened.recv(15)
        assert closed.value.rcvd.code == 4403


def test_streams_give_nothing_more_after_a_revocation(server):
    token = service(server, "run:review", "invoke:crm")
    id = start(server, "review", options={"token": token})
    [task], query = tasks_of(server, id), f'subscription {{ runEvents(id: "{id}") {{ type }} }}'
    headers = bearer(token) | {"Accept": "text/event-stream"}
    with (
        socket(server, token) as opened,
        server.http.stream("POST", "/graphql", json={"query": query}, headers=headers) as graphql,
        server.http.stream("GET", f"/v1/runs/{id}/events", headers=headers) as rest,
    ):
        ask(opened, "events", query)
        assert [json.loads(opened.recv(15))["type"] for _ in range(2)] == ["connection_ack", "next"]
        command(server.folder, "revoke", token)
        time.sleep(2)  # the stated bound
        decide(server, task)
        messages = []
        while '"complete"' not in (message := opened.recv(15)):
            messages.append(message)
        for text in ("".join(messages), graphql.read().decode(), rest.read().decode()):
            assert "The token is unknown or was revoked" in text
            assert "succeeded" not in text
        ask(opened, "later", STATUS)
        assert json.loads(opened.recv(15))["payload"][0]["extensions"]["code"] == "UNAUTHORIZED"


def test_behind_nginx_nobody_is_local_and_no_upstream_gets_a_token_of_ours(server, upstream, tmp_path):
    port, temporary = free_port(), ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (tmp_path / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid nginx.pid; events {{}}
        http {{
            access_log off; {" ".join(f"{name}_temp_path {name};" for name in temporary)}
            server {{ listen 127.0.0.1:{port}; location / {{ proxy_pass {server.url}; }} }}
        }}""")

    def post(token, query):
        return server.http.post(
            f"http://127.0.0.1:{port}/graphql", json={"query": query}, headers=bearer(token)
        )

    ours, ada = [OWNER_TOKEN, service(server, "invoke:*")], user()
    with running([require("nginx"), "-p", tmp_path, "-e", "stderr", "-c", "nginx.conf"], port):
        refused = post(None, STATUS)
        assert refused.headers["Server"].startswith("nginx")
        assert (refused.status_code, refused.headers["WWW-Authenticate"]) == (401, "Bearer")
        assert (refused.json()["errors"][0]["extensions"]["code"], upstream.calls) == ("UNAUTHORIZED", [])
        for token in (*ours, ada):
            post(token, STATUS)
            post(token, "{ relayAsk { success } }")
            server.http.post(
                f"http://127.0.0.1:{port}/v1/connectors/relay/actions/ask", headers=bearer(token)
            )
    for token in ours:
        with socket(server, token) as opened:
            ask(opened, "1", "{ relayAsk { success } }")
            assert [json.loads(opened.recv(15))["type"] for _ in range(2)] == ["connection_ack", "next"]
    forwarded = [call.headers["Authorization"] for call in upstream.calls]
    assert forwarded == [None] * 7 + [f"Bearer {ada}"] * 2 + [None] * 2
    assert not any(token in f"{call.target}{call.headers}" for token in ours for call in upstream.calls)
