"""Imported actions send what their document describes."""

import base64
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest

from support.upstream import Answer

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return tmp_path_factory.mktemp("project")


@pytest.fixture(scope="module")
def printed(project, import_into):
    sources = {"library": "swagger.yaml", "pay": "openapi.yaml"}
    return {name: import_into(project, HERE / file, name)[0] for name, file in sources.items()}


@pytest.fixture(scope="module")
def server(project, printed, connect, module_upstream, serve_for_module):
    address = {"base-url": module_upstream.url}
    return serve_for_module(connect(project, library=address, pay=address))


@pytest.fixture
def sent(server, upstream):
    """The one request that the upstream gets for an action."""

    def invoke(connector, action, params):
        for method in ("GET", "POST", "PUT", "PATCH"):
            upstream.on(f"{method} /*", Answer(status=204))
        assert server.invoke(connector, action, params)["errors"] == []
        [call] = upstream.calls
        return call

    return invoke


def query(call):
    return parse_qsl(urlsplit(call.target).query)


def test_the_command_prints_the_connection_and_what_it_left_out(printed):
    assert "base-url: https://library.example.com/v2" in printed["library"]
    assert "${env.LIBRARY_KEY}" in printed["library"]
    assert "${env.PAY_CLIENT_SECRET}" in printed["pay"]
    assert "webhook charged: the API sends it, so there is nothing to call" in printed["pay"]


def test_swagger_lists_go_in_their_collection_format(sent):
    call = sent("library", "find-books", {name: [1, 2] for name in ("csv", "multi", "pipes", "tsv")})
    assert query(call) == [("csv", "1,2"), ("multi", "1"), ("multi", "2"), ("pipes", "1|2"), ("tsv", "1\t2")]


def test_swagger_form_fields_are_the_body(sent):
    call = sent("library", "add-review", {"id": 7, "body": {"text": "a&b", "moods": ["x", "y"]}})
    assert (call.path, call.body) == ("/books/7/reviews", b"text=a%26b&moods=x&moods=y")


def test_a_recursive_type_is_typed_and_needs_no_read_only_field(server, upstream):
    upstream.on("POST /books", {"id": 1, "title": "A", "sequel": {"id": 2, "title": "B", "sequel": None}})
    result = server.field("""mutation {
        libraryAddBook(body: {title: "A", sequel: {title: "B", sequel: null}}) {
        data { id sequel { title sequel { id } } } errors { message } } }""")
    assert result == {"data": {"id": 1, "sequel": {"title": "B", "sequel": None}}, "errors": []}
    assert upstream.calls[0].json == {"title": "A", "sequel": {"title": "B", "sequel": None}}


def test_a_converted_bound_is_enforced(server, upstream):
    assert server.invoke("library", "find-books", {"limit": 0})["errors"] == ["limit must be more than 0"]
    assert upstream.calls == []


def test_a_file_comes_back_as_base64(server, upstream):
    upstream.on("GET /books/1/cover", Answer(b"\x89PNG", headers={"Content-Type": "image/png"}))
    assert base64.b64decode(server.invoke("library", "get-cover", {"id": 1})["data"]) == b"\x89PNG"


def test_a_form_nests_as_stripe_takes_it(sent):
    body = {"amount": 5, "expand": ["refund"], "metadata": {"order": "6"}, "lines": [{"price": "p"}]}
    call = sent("pay", "post-charges", {"body": body})
    assert parse_qsl(call.body.decode()) == [
        ("amount", "5"),
        ("expand[0]", "refund"),
        ("metadata[order]", "6"),
        ("lines[0][price]", "p"),
    ]
    assert call.headers["Content-Type"] == "application/x-www-form-urlencoded"
    assert call.headers["Idempotency-Key"]


def test_objects_go_in_the_query_deep_or_as_json(sent):
    call = sent("pay", "get-charges", {"created": {"gte": 1}, "filter": {"paid": True}})
    assert (query(call), call.body) == ([("created[gte]", "1"), ("filter", '{"paid":true}')], b"")


def test_params_that_share_a_name_each_reach_their_place(sent):
    params = {
        "id": "a",
        "undeclared": "b",
        "id_query": "c",
        "body_query": "d",
        "X-Trace": "e",
        "body": {"f": 1},
    }
    call = sent("pay", "edit-note", params | {"theme": "on"})
    assert (call.target, call.json) == ("/notes/a/b?id=c&body=d", {"f": 1})
    headers = [call.headers[name] for name in ("X-Trace", "Cookie", "Content-Type")]
    assert headers == ["e", "theme=on", "application/merge-patch+json"]


@pytest.mark.parametrize(
    ("action", "body", "content", "media"),
    [
        ("put-receipt", "JVBERv8=", b"%PDF\xff", "application/pdf"),
        ("post-receipt", "<charge/>", b"<charge/>", "application/xml"),
    ],
)
def test_other_bodies_go_under_their_media_type(sent, action, body, content, media):
    call = sent("pay", action, {"body": body})
    assert (call.body, call.headers["Content-Type"]) == (content, media)


def test_a_file_part_has_its_declared_media_type(sent):
    call = sent("pay", "scan-receipt", {"body": {"scan": "iVBORw=="}})
    assert b'filename="scan"\r\nContent-Type: image/png\r\n\r\n\x89PNG\r\n' in call.body
