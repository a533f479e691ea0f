"""How params become a request, and what they can never do to it."""

import base64
import email
import email.policy
import json
import posixpath
import random
from urllib.parse import unquote

import pytest

from support.upstream import Answer

LIST, OBJECT = [1, 2, 3], {"r": 100, "g": "a b"}
STYLES = [
    # in, style, explode, value, on the wire
    ("query", None, None, LIST, "?p=1&p=2&p=3"),
    ("query", None, False, LIST, "?p=1,2,3"),
    ("query", "pipeDelimited", None, LIST, "?p=1|2|3"),
    ("query", "pipeDelimited", True, LIST, "?p=1&p=2&p=3"),
    ("query", "spaceDelimited", None, LIST, "?p=1%202%203"),
    ("query", "tabDelimited", None, LIST, "?p=1%092%093"),
    ("query", None, False, ["a,b", "c"], "?p=a%2Cb,c"),
    ("query", None, None, OBJECT, "?r=100&g=a%20b"),
    ("query", None, False, OBJECT, "?p=r,100,g,a%20b"),
    ("query", "deepObject", None, {"a": {"b": ["c"]}, "d": True}, "?p%5Ba%5D%5Bb%5D%5B0%5D=c&p%5Bd%5D=true"),
    ("query", "json", None, {"a": [1]}, "?p=%7B%22a%22%3A%5B1%5D%7D"),
    ("query", None, None, "a&b=c#d+é", "?p=a%26b%3Dc%23d%2B%C3%A9"),
    ("query", None, None, False, "?p=false"),
    ("query", None, None, "", "?p="),
    ("query", None, None, [], ""),
    ("query", None, None, None, ""),
    ("path", None, None, LIST, "/1,2,3"),
    ("path", None, None, OBJECT, "/r,100,g,a%20b"),
    ("path", None, True, OBJECT, "/r=100,g=a%20b"),
    ("path", "label", None, LIST, "/.1,2,3"),
    ("path", "label", True, LIST, "/.1.2.3"),
    ("path", "matrix", None, 5, "/;p=5"),
    ("path", "matrix", None, LIST, "/;p=1,2,3"),
    ("path", "matrix", True, LIST, "/;p=1;p=2;p=3"),
    ("path", "matrix", True, OBJECT, "/;r=100;g=a%20b"),
    ("header", None, None, LIST, "1,2,3"),
    ("header", None, True, OBJECT, "r=100,g=a b"),
    ("header", "json", None, {"path": "é😀"}, r'{"path":"\u00e9\ud83d\ude00"}'),
    ("cookie", None, None, "a; admin=1", "p=a%3B%20admin%3D1"),
    ("cookie", None, False, LIST, "p=1,2,3"),
]


def action(method, path, properties, **settings):
    return {"method": method, "path": path, "params": {"type": "object", "properties": properties}} | settings


def styled(place, style, explode):
    schema = {"in": place, "style": style, "explode": explode}
    path = "/s/{p}" if place == "path" else "/s"
    return action("GET", path, {"p": {key: value for key, value in schema.items() if value is not None}})


def with_body(kind, schema, **settings):
    return action("POST", "/in", {"body": schema}, **{"body-type": kind}, **settings)


FILE = {"type": "string", "format": "binary"}
FORM_FIELDS = {"tags": {"type": "array", "style": "form"}, "csv": {"type": "array", "explode": False}}
PERSON = {
    "type": "object",
    "required": ["email"],
    "properties": {"email": {"type": "string", "format": "email"}, "age": {"type": "integer", "minimum": 0}},
}
ACTIONS = {f"style{index}": styled(*case[:3]) for index, case in enumerate(STYLES)} | {
    "member": action("GET", "/teams/1/users/{id}", {"id": {"type": "string"}}),
    "label": action("GET", "/teams/1/{id}", {"id": {"style": "label"}}),
    "by-number": action("PUT", "/users/{id}", {"id": {"type": "integer"}, "body": PERSON}),
    "renamed": action(
        "GET",
        "/files/{file-id}.json?v=2",
        {
            "file": {"name": "file-id"},
            "size": {"name": "page[size]", "default": 20},
            "tenant": {"in": "header", "name": "X-Tenant"},
            "theme": {"in": "cookie"},
        },
    ),
    "search": action("GET", "/search", {"user": {}, "filter": {}, "api_key": {}}),
    "json": with_body("json", {}),
    "patch": action(
        "PATCH",
        "/in",
        {"body": {}, "mode": {"default": "x"}},
        **{"content-type": "application/merge-patch+json"},
    ),
    "form": with_body("form", {"properties": FORM_FIELDS}),
    "multipart": with_body(
        "multipart",
        {
            "properties": FORM_FIELDS
            | {"photo": FILE | {"contentMediaType": "image/png"}, "more": {"items": FILE}}
        },
    ),
    "text": with_body("text", {"type": "string"}),
    "bytes": with_body("binary", FILE),
}


@pytest.fixture(scope="module")
def api(serve_api, module_upstream):
    connections = {
        "keyed": {
            "base-url": f"{module_upstream.url}/v1/",
            "headers": {"X-Tenant": "ours\n", "Cookie": "a=1", "Accept": "application/vnd.x+json"},
            "query": {"api_key": "k&y"},
        },
        "forwarding": {"forward-headers": ["Accept-Language", "Authorization"]},
    }
    return serve_api({"name": "api", "driver": "http", "actions": ACTIONS}, connections)


@pytest.fixture
def sent(api, upstream):
    """Makes a call, and gives the one request that it caused."""

    def send(*arguments, **options):
        upstream.reset()
        for method in ("GET", "POST", "PUT", "PATCH"):
            upstream.on(f"{method} /*", Answer(status=204))
        api.data(*arguments, **options)
        [request] = upstream.calls
        return request

    return send


@pytest.mark.parametrize(("index", "case"), list(enumerate(STYLES)), ids=[str(case) for case in STYLES])
def test_styles(sent, index, case):
    place, _, _, value, wire = case
    request = sent(f"style{index}", {"p": value})
    written = {"header": request.headers["p"], "cookie": request.headers["Cookie"]}
    assert written.get(place, request.target.removeprefix("/s")) == wire


@pytest.mark.parametrize(
    ("id", "segment"),
    [
        ("a/b", "a%2Fb"),
        ("a%2Fb", "a%252Fb"),
        ("a?x=1#y", "a%3Fx%3D1%23y"),
        ("a\\b", "a%5Cb"),
        ("a..b", "a..b"),
        (".env", ".env"),
        ("@example.com", "%40example.com"),
        ("a\r\nX: 1", "a%0D%0AX%3A%201"),
        ("{id}", "%7Bid%7D"),
        ("日本", "%E6%97%A5%E6%9C%AC"),
    ],
)
def test_a_path_param_is_one_segment_encoded_once(sent, id, segment):
    assert sent("member", {"id": id}).target == f"/teams/1/users/{segment}"


@pytest.mark.parametrize(
    "id",
    [
        "",
        ".",
        "..",
        "/",
        "%2e%2E",
        ".%2e",
        "%252e%252e",
        "../admin",
        "a/../..",
        "..\\admin",
        "..;/",
        "..%2fa",
    ],
)
def test_a_path_param_cannot_leave_its_segment(api, upstream, id):
    error = api.error("member", {"id": id})
    assert (error["code"], error["details"][0]["loc"]) == ("invalid-parameters", ["id"])
    assert upstream.calls == []


def test_any_path_param_is_refused_or_stays_below_its_path_even_when_decoded_twice(api, upstream):
    upstream.on("GET /*", lambda call: call.target)
    choose = random.Random(1)
    pieces = [".", "..", "/", "\\", "%2e", "%2F", "%", "a", "?", "#", " ", "\t"]
    ids = ["".join(choose.choices(pieces, k=choose.randint(1, 5))) for _ in range(150)]
    targets = {id: result["data"] for id in ids if (result := api.invoke("member", {"id": id}))["success"]}
    assert 50 < len(targets) < len(set(ids))
    for id, target in targets.items():
        assert [unquote(segment) for segment in target.split("/")] == ["", "teams", "1", "users", id]
        assert posixpath.normpath(unquote(unquote(target)).replace("\\", "/")).startswith("/teams/1/users/")


@pytest.mark.parametrize("id", ["", ".", [], ["."]])
def test_a_label_cannot_become_a_dot_segment(api, upstream, id):
    assert api.error("label", {"id": id})["code"] == "invalid-parameters"
    assert upstream.calls == []


def test_a_path_param_is_required_even_if_the_schema_does_not_say_so(api):
    assert api.invoke("member")["errors"] == ["id is required"]


def test_an_integer_that_came_as_a_float_is_written_as_an_integer(sent):
    assert sent("by-number", {"id": 5.0}).target == "/users/5"
    assert sent("search", {"user": 1e18}).target == "/search?user=1000000000000000000"


def test_wire_names_defaults_and_the_paths_own_query(sent):
    request = sent("renamed", {"file": "f", "tenant": "t", "theme": "dark"})
    assert request.target == "/files/f.json?v=2&page%5Bsize%5D=20"
    assert (request.headers["X-Tenant"], request.headers["Cookie"]) == ("t", "theme=dark")


def test_the_connections_path_query_and_headers_stand(sent):
    request = sent("renamed", {"file": "f", "tenant": "theirs", "theme": "dark"}, "keyed")
    assert request.target == "/v1/files/f.json?v=2&api_key=k%26y&page%5Bsize%5D=20"
    assert request.headers.get_all("X-Tenant") == ["ours"]
    assert request.headers.get_all("Accept") == ["application/vnd.x+json"]
    assert request.headers.get_all("Cookie") == ["a=1; theme=dark"]
    assert sent("search", {"api_key": "theirs"}, "keyed").target == "/v1/search?api_key=k%26y"


@pytest.mark.parametrize("key", ["user", "api_key", "USER", "user[ne]"])
def test_an_exploded_object_cannot_set_another_param(api, upstream, key):
    query = """query ($filter: JSON) {
        apiSearch(user: "me", filter: $filter, on: "keyed") { errors { details { loc msg type } } } }"""
    [error] = api.server.field(query, {"filter": {key: "other"}})["errors"]
    assert error["details"] == [{"loc": ["filter"], "msg": f"{key} cannot be set here", "type": "unknown"}]
    assert upstream.calls == []


def test_a_cookie_param_cannot_replace_the_connections_cookie(api, upstream):
    error = api.error("renamed", {"file": "f", "theme": {"a": "2"}}, "keyed")
    assert error["details"] == [{"loc": ["theme"], "msg": "a cannot be set here", "type": "unknown"}]
    assert upstream.calls == []


@pytest.mark.parametrize("value", ["a\r\nX-Admin: 1", "a\n", "a\x00", "é"])
def test_a_header_param_cannot_add_a_header(api, upstream, value):
    error = api.error("renamed", {"file": "f", "tenant": value})
    assert error["message"] == "tenant must be printable ASCII, on one line"
    assert upstream.calls == []


def test_a_url_past_the_limit_is_refused(api, upstream):
    assert api.error("search", {"user": "x" * 70_000})["code"] == "quota-exceeded"
    assert upstream.calls == []


def test_only_listed_headers_are_forwarded_and_never_our_token(sent):
    headers = {"Accept-Language": "de", "X-Other": "1", "Cookie": "a=1"}
    request = sent("search", None, "forwarding", headers=headers)
    assert [request.headers[name] for name in (*headers, "Authorization")] == ["de", None, None, None]
    assert sent("search", headers=headers).headers["Accept-Language"] is None


def test_the_request_id_goes_upstream(sent):
    assert sent("search", headers={"X-Request-Id": "request-1234"}).headers["X-Request-Id"] == "request-1234"


@pytest.mark.parametrize("id", [7615917337495251231, "7615917337495251231"])
def test_a_long_id_keeps_its_digits_both_ways(api, upstream, id):
    upstream.on("PUT /users/*", lambda call: {"id": int(call.path.removeprefix("/users/")), **call.json})
    data = api.data("by-number", {"id": id, "body": {"email": "a@example.com", "age": id}})
    assert data == {"id": 7615917337495251231, "email": "a@example.com", "age": 7615917337495251231}


def test_json_bodies(sent):
    request = sent("json", {"body": {"a": ["é", None]}})
    assert (request.headers["Content-Type"], request.body) == (
        "application/json",
        '{"a":["é",null]}'.encode(),
    )
    assert sent("json", {"body": []}).body == b"[]"


def test_a_post_without_a_body_states_its_length(sent):
    request = sent("json")
    assert (request.headers.get_all("Content-Length"), request.headers["Content-Type"]) == (["0"], None)


def test_a_patch_gets_no_defaults(sent):
    request = sent("patch", {"body": {"a": None}})
    assert (request.target, request.headers["Content-Type"]) == ("/in", "application/merge-patch+json")


def test_forms_nest_unless_a_field_has_a_style(sent):
    body = {"a": {"b": ["c d", {"e": True}]}, "zero": 0, "unset": None, "tags": ["x", "&"], "csv": [1, 2]}
    request = sent("form", {"body": body})
    assert request.headers["Content-Type"] == "application/x-www-form-urlencoded"
    assert request.body == b"a[b][0]=c%20d&a[b][1][e]=true&zero=0&unset=&tags=x&tags=%26&csv=1,2"


def test_multipart_sends_files_from_base64(sent):
    photo = bytes(range(256))
    body = {
        "photo": base64.b64encode(photo).decode(),
        "more": ["YQ==", "Yg=="],
        "tags": ["é", "y"],
        "csv": [1, 2],
        'odd"\r\nX: 1': {"a": 1},
        "absent": None,
    }
    request = sent("multipart", {"body": body})
    head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
    parts = email.message_from_bytes(head + request.body, policy=email.policy.HTTP).iter_parts()
    assert [
        (
            part.get_param("name", header="Content-Disposition"),
            part.get_filename(),
            part.get_content_type(),
            part.get_payload(decode=True),
        )
        for part in parts
    ] == [
        ("photo", "photo", "image/png", photo),
        ("more", "more", "application/octet-stream", b"a"),
        ("more", "more", "application/octet-stream", b"b"),
        ("tags", None, "text/plain", "é".encode()),
        ("tags", None, "text/plain", b"y"),
        ("csv", None, "text/plain", b"1,2"),
        ("odd%22%0D%0AX: 1", None, "application/json", b'{"a":1}'),
    ]


def test_text_and_binary_bodies(sent):
    text, binary = sent("text", {"body": "é\n"}), sent("bytes", {"body": "AP8="})
    assert (text.headers["Content-Type"], text.body) == ("text/plain; charset=utf-8", "é\n".encode())
    assert (binary.headers["Content-Type"], binary.body) == ("application/octet-stream", b"\x00\xff")


@pytest.mark.parametrize(
    ("name", "params", "messages"),
    [
        ("multipart", {"body": {"photo": "not base64!"}}, "photo must be base64"),
        ("bytes", {"body": "é"}, "body must be base64"),
        ("form", {"body": [1]}, "body must be of type object"),
        ("by-number", {"id": "private-value"}, "id must be of type integer"),
        ("by-number", {"id": 1, "body": {}}, "email is required"),
        ("by-number", {"id": 1, "bodi": {}}, "bodi cannot be set here; did you mean body?"),
        ("by-number", [1], "params must be of type object"),
    ],
)
def test_bad_params_are_named_and_never_sent(api, upstream, name, params, messages):
    assert api.invoke(name, params)["errors"] == [messages]
    assert upstream.calls == []


def test_each_bad_field_has_a_detail_without_its_value(api):
    error = api.error("by-number", {"id": 1, "body": {"email": "private-value", "age": -1}})
    assert (error["code"], error["class"], error["outcomeUnknown"]) == (
        "invalid-parameters",
        "validation",
        False,
    )
    assert sorted(error["details"], key=str) == [
        {"loc": ["body", "age"], "msg": "age must be at least 0", "type": "minimum"},
        {"loc": ["body", "email"], "msg": "email must be a valid email", "type": "format"},
    ]
    assert "private-value" not in json.dumps(error)
