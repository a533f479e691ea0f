"""The graphql-transport-ws protocol's own rules."""

import json
from contextlib import contextmanager

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from support.server import OWNER_TOKEN
from support.upstream import Answer

INIT = {"type": "connection_init", "payload": {"Authorization": f"Bearer {OWNER_TOKEN}"}}
SLOW = {"type": "subscribe", "id": "1", "payload": {"query": "{ crmGetUser(id: 1) { success } }"}}


@contextmanager
def socket_after(server, *messages):
    url = f"ws://127.0.0.1:{server.port}/graphql"
    with connect(url, subprotocols=["graphql-transport-ws"], proxy=None) as socket:
        for message in messages:
            socket.send(message if isinstance(message, str) else json.dumps(message))
        yield lambda: json.loads(socket.recv(15))


def test_an_operation_gives_next_and_complete(server):
    subscribe = {
        "type": "subscribe",
        "id": "a",
        "payload": {"query": "{ shopOrder(id: 1) { data { total } } }"},
    }
    with socket_after(server, INIT, {"type": "ping"}, subscribe) as receive:
        assert [receive() for _ in range(4)] == [
            {"type": "connection_ack"},
            {"type": "pong"},
            {"id": "a", "type": "next", "payload": {"data": {"shopOrder": {"data": {"total": "10.50"}}}}},
            {"id": "a", "type": "complete"},
        ]


def test_a_null_authorization_is_no_credentials(server):
    init = {"type": "connection_init", "payload": {"Authorization": None}}
    with socket_after(server, init) as receive, pytest.raises(ConnectionClosed) as closed:
        receive()
    assert closed.value.rcvd.reason == "authentication-error: Credentials are required"


def test_an_invalid_operation_gives_a_typed_error(server):
    with socket_after(
        server, INIT, {"type": "subscribe", "id": "a", "payload": {"query": "{ no }"}}
    ) as receive:
        _, message = receive(), receive()
    assert (message["type"], message["payload"][0]["extensions"]["code"]) == ("error", "BAD_USER_INPUT")


@pytest.mark.parametrize(
    ("messages", "code"),
    [
        ([{"type": "connection_init"}], 4403),
        ([{"type": "connection_init", "payload": {"authorization": "Bearer wrong"}}], 4403),
        ([SLOW], 4401),
        ([INIT, INIT], 4429),
        ([INIT, "not json"], 4400),
        ([INIT, {"type": "next", "id": "1"}], 4400),
        ([INIT, SLOW, SLOW], 4409),
    ],
)
def test_a_broken_rule_closes_the_socket(server, upstream, messages, code):
    upstream.on("GET /users/1", Answer({}, delay=2))
    with socket_after(server, *messages) as receive, pytest.raises(ConnectionClosed) as closed:
        while True:
            assert receive() == {"type": "connection_ack"}
    assert closed.value.rcvd.code == code
