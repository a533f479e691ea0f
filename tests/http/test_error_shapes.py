"""The message, code and field details that are lifted from the usual shapes of an upstream's error."""

import json

import pytest

from support.upstream import Answer

CONNECTOR = """
name: api
driver: http
actions:
  post:
    method: POST
    path: /it
    params:
      properties:
        size: {type: integer, name: page_size}
        body:
          properties:
            email: {type: string}
            homeAddress: {properties: {city: {type: string}}}
            lines: {items: {properties: {qty: {type: integer}}}}
"""


@pytest.fixture(scope="module")
def api(serve_api):
    return serve_api(CONNECTOR)


VIOLATIONS = {"@type": "BadRequest", "fieldViolations": [{"field": "lines[0].qty", "description": "Too few"}]}
SHAPES = {
    # the body; then its message, code, and details as (loc, msg, type)
    "message": ({"message": "No", "code": 4001}, "No", "4001", []),
    "error": ({"error": "Not like this"}, "Not like this", None, []),
    "plain text": (b"Not like this\n", "Not like this", None, []),
    "oauth": ({"error": "invalid_scope", "error_description": "No"}, "No", "invalid_scope", []),
    "nest": ({"statusCode": 400, "message": ["a", "b"], "error": "Bad Request"}, "a; b", None, []),
    "errors as text": ({"errors": "No"}, "No", None, []),
    "errors as texts": ({"errors": ["No", "Never"]}, "No; Never", None, []),
    "capitals": ({"Message": "No", "Code": "Bad"}, "No", "Bad", []),
    "blank lines": ({"message": "No" + "\n" * 100_000}, "No", None, []),
    "spring": (
        {
            "error": "Bad Request",
            "message": "Validation failed",
            "path": "/it",
            "errors": [
                {"field": "email", "code": "Email", "defaultMessage": "Bad", "rejectedValue": "typed-in"}
            ],
        },
        "Validation failed",
        "Email",
        [("body email", "Bad", "Email")],
    ),
    "symfony": (
        {"title": "No", "violations": [{"propertyPath": "email", "title": "Bad"}]},
        "No",
        None,
        [("body email", "Bad", None)],
    ),
    "laravel": (
        {"message": "No", "errors": {"lines.0.qty": ["Low"]}},
        "No",
        None,
        [("body lines 0 qty", "Low", None)],
    ),
    "words of sql": ({"message": 'Select "a", "b" from the list'}, 'Select "a", "b" from the list', None, []),
    "graphql": ({"errors": [{"message": "No", "path": ["a"]}]}, "No", None, []),
    "problem": (
        {
            "type": "/out-of-credit",
            "title": "No",
            "detail": "Too much",
            "errors": [{"detail": "Bad", "pointer": "#/a~1b"}],
        },
        "Too much",
        "/out-of-credit",
        [("body a/b", "Bad", None)],
    ),
    "problem, older": (
        {
            "type": "about:blank",
            "title": "No",
            "status": 400,
            "invalid-params": [{"name": "email", "reason": "Bad"}],
        },
        "No",
        None,
        [("body email", "Bad", None)],
    ),
    "errors map": (
        {"title": "Invalid", "errors": {"date": ["bad date"], "email": ["required"]}},
        "Invalid",
        None,
        [("body date", "bad date", None), ("body email", "required", None)],
    ),
    ".net": (
        {
            "title": "Invalid",
            "errors": {"HomeAddress.City": ["Long"], "$.lines[1].Qty": ["Low"], "PageSize": ["Big"]},
        },
        "Invalid",
        None,
        [("body homeAddress city", "Long", None), ("body lines 1 qty", "Low", None), ("size", "Big", None)],
    ),
    "fastapi": (
        {
            "detail": [
                {
                    "type": "missing",
                    "loc": ["body", "lines", 0, "qty"],
                    "msg": "Required",
                    "input": "typed-in",
                },
                {
                    "type": "int_parsing",
                    "loc": ["query", "page_size"],
                    "msg": "Not a number",
                    "input": "typed-in",
                },
            ]
        },
        "lines.0.qty: Required; page_size: Not a number",
        None,
        [("body lines 0 qty", "Required", "missing"), ("size", "Not a number", "int_parsing")],
    ),
    "fastapi, raised": ({"detail": "No such item"}, "No such item", None, []),
    "django": (
        {"title": ["Blank."], "lines": [{}, {"qty": ["Low."]}], "non_field_errors": ["Clash."]},
        "title: Blank.; lines.1.qty: Low.; Clash.",
        None,
        [("body title", "Blank.", None), ("body lines 1 qty", "Low.", None), ("body", "Clash.", None)],
    ),
    "django, many": ([{}, {"email": ["Bad."]}], "1.email: Bad.", None, [("body 1 email", "Bad.", None)]),
    "json:api": (
        {
            "errors": [
                {
                    "status": "422",
                    "code": "short",
                    "detail": "Short",
                    "source": {"pointer": "/data/attributes/name"},
                },
                {"title": "Big", "source": {"parameter": "page_size"}},
            ]
        },
        "Short",
        "short",
        [("body data attributes name", "Short", "short"), ("size", "Big", None)],
    ),
    "google": (
        {
            "error": {
                "code": 400,
                "message": "No",
                "status": "INVALID_ARGUMENT",
                "details": [{"reason": "X"}, VIOLATIONS],
            }
        },
        "No",
        "INVALID_ARGUMENT",
        [("body lines 0 qty", "Too few", None)],
    ),
    "stripe": (
        {
            "error": {
                "type": "invalid_request_error",
                "code": "missing",
                "message": "No",
                "param": "lines[0][qty]",
            }
        },
        "No",
        "missing",
        [("body lines 0 qty", "No", "missing")],
    ),
    "github": (
        {
            "message": "Failed",
            "status": "422",
            "errors": [{"resource": "User", "field": "email", "code": "missing_field"}],
        },
        "Failed",
        "missing_field",
        [("body email", "missing field", "missing_field")],
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_usual_error_shapes_are_lifted(api, upstream, shape):
    body, message, code, details = SHAPES[shape]
    upstream.on("POST /it", Answer(body, 400))
    error = api.error("post")
    assert (error["code"], error["message"], error["upstream"]["code"]) == (
        "invalid-parameters",
        message,
        code,
    )
    assert [(" ".join(each["loc"]), each["msg"], each["type"]) for each in error["details"]] == details
    assert "typed-in" not in json.dumps(error) + api.log_of(error)


@pytest.mark.parametrize(
    "text",
    [
        'insert into "users" ("email") values ($1) - duplicate key',
        "UPDATE users SET age = -1 WHERE id = 1",
        "delete from `users` where `id` = 1 - a foreign key fails",
        'select "users"."id" from "users" - invalid input syntax',
        "select * from users where id = $1",
        "Error: no at save (/srv/app/users.js:3:1)",
    ],
)
def test_sql_and_traces_in_a_refusal_go_to_the_log_alone(api, upstream, text):
    upstream.on("POST /it", Answer({"message": text}, 400))
    error = api.error("post")
    assert (error["message"], "users" in api.log_of(error)) == ("api error (400): Bad Request", True)


def test_details_are_bounded(api, upstream):
    upstream.on("POST /it", Answer({"errors": {f"f{n}": ["bad"] for n in range(500)}}, 422))
    assert len(api.error("post")["details"]) == 50
