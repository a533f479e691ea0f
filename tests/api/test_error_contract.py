"""What a connector did is data. What the platform refused is a GraphQL error with a code."""

import re

import pytest
from graphql import build_client_schema, get_introspection_query

from clearfault.errors.catalog import CATALOG
from support.upstream import Answer

EXTENSIONS = {"code", "errorCode", "category", "retryable", "suggestion", "details", "httpStatus"}
EXTENSIONS |= {"requestId", "timestamp"}


def test_a_successful_invoke_gives_the_answer(server, upstream):
    upstream.on("GET /users/1", {"id": 1, "name": "Acme"})
    result = server.invoke("crm", "get-user", {"id": 1}, headers={"X-Request-Id": "mine-1"})
    assert result == {"success": True, "data": {"id": 1, "name": "Acme"}, "errors": [], "requestId": "mine-1"}


def test_a_failed_invoke_has_bare_messages_and_no_graphql_error(server, upstream):
    upstream.on("GET /users/1", Answer({"message": "User '1' not found"}, 404))
    result = server.invoke("crm", "get-user", {"id": 1}, headers={"X-Request-Id": "mine-2"})
    assert result == {"success": False, "data": None, "errors": ["User '1' not found"], "requestId": "mine-2"}
    [line] = server.logged("mine-2")
    assert (line["code"], line["category"], line["connector"]) == ("not-found", "permanent", "crm")


def test_a_failed_entity_operation_has_an_entity_error(server):
    result = server.entity("get", "shop", "customer", id=404)
    [error] = result["errors"]
    assert (result["success"], result["data"]) == (False, None)
    assert (error["code"], error["category"], error["class"]) == ("not-found", "permanent", "not-found")
    assert (error["retryable"], error["outcomeUnknown"], error["details"]) == (False, False, [])


def test_an_app_error_has_all_of_its_extensions(server):
    query = 'mutation { invokeConnector(connector: "crn", action: "x") { success } }'
    answer = server.graphql(query, headers={"X-Request-Id": "mine-3"})
    timestamp = answer["errors"][0]["extensions"].pop("timestamp")
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", timestamp)
    assert answer == {
        "data": {"invokeConnector": None},
        "errors": [
            {
                "message": "Unknown connector 'crn'",
                "locations": [{"line": 1, "column": 12}],
                "path": ["invokeConnector"],
                "extensions": {
                    "code": "NOT_FOUND",
                    "errorCode": "not-found",
                    "category": "permanent",
                    "retryable": False,
                    "suggestion": "Check the name or id.",
                    "details": [],
                    "hint": {"didYouMean": ["crm"]},
                    "httpStatus": 404,
                    "requestId": "mine-3",
                },
            }
        ],
    }
    assert [line["code"] for line in server.logged("mine-3")] == ["not-found"]


@pytest.mark.parametrize(
    ("query", "near"),
    [
        ('mutation { invokeConnector(connector: "crm", action: "get_user") { success } }', "get-user"),
        ('{ entity(connector: "shop", entity: "Customers", id: 1) { success } }', "customer"),
    ],
)
def test_an_unknown_name_has_near_names(server, query, near):
    refusal = server.refusal(query)
    assert (refusal["code"], refusal["hint"]["didYouMean"][0]) == ("NOT_FOUND", near)


def test_an_operation_that_the_entity_lacks_is_not_found(server):
    refusal = server.refusal('mutation { deleteEntity(connector: "crm", entity: "user", id: 1) { success } }')
    assert (refusal["code"], refusal["hint"]) == ("NOT_FOUND", {"operations": ["get", "create"]})


MISSING = {"envs": ["dev", "prod"], "connections": ["crm-eu", "crm-us"]}


@pytest.mark.parametrize(
    ("on", "code", "candidates"),
    [
        ("prod", "ambiguous-binding", {"aliases": ["prod/crm", "prod/crm-us"]}),
        ("reports", "binding-missing", MISSING),
        ("nowhere", "binding-missing", MISSING),
        ("prod/db", "binding-missing", MISSING),
        ("", "binding-missing", MISSING),
    ],
)
def test_binding_errors_are_data_on_every_kind_of_operation(server, upstream, on, code, candidates):
    [error] = server.entity("get", "crm", "user", id=1, on=on)["errors"]
    assert (error["code"], error["category"], error["hint"]) == (
        code,
        "permanent",
        {"candidates": candidates},
    )
    assert server.invoke("crm", "get-user", {"id": 1}, on)["errors"] == [error["message"]]
    typed = server.field("query ($on: String) { crmGetUser(id: 1, on: $on) { errors { code } } }", {"on": on})
    assert typed == {"errors": [{"code": code}]}
    assert upstream.calls == []


@pytest.mark.parametrize(
    ("query", "variables", "code"),
    [
        ("{ connectors { name ", None, "parse-error"),
        ('{ entity(connector: "hunter2) }', None, "parse-error"),
        ('{ "hunter2" }', None, "parse-error"),
        ("", None, "parse-error"),
        ("{ connectors { nam } }", None, "invalid-parameters"),
        ("{ connectors { } }", None, "invalid-parameters"),
        ("query A { __typename } query B { __typename }", None, "invalid-parameters"),
        ("type Query { a: Int }", None, "invalid-parameters"),
        ('{ crmGetUser(id: "hunter2") { success } }', None, "invalid-parameters"),
        ('{ shopOrderList(first: "hunter2") { success } }', None, "invalid-parameters"),
        ('{ shopOrderList(where: "hunter2") { success } }', None, "invalid-parameters"),
        ('{ runs(status: "hunter2") { __typename } }', None, "invalid-parameters"),
        ('mutation { shopCustomerCreate(data: {name: "hunter2"}) { success } }', None, "invalid-parameters"),
        ("query ($id: BigInt!) { crmGetUser(id: $id) { success } }", {"id": "hunter2"}, "invalid-parameters"),
        ("query ($id: BigInt!) { crmGetUser(id: $id) { success } }", {}, "invalid-parameters"),
        ("query ($if: Boolean = true) { __typename @skip(if: $if) }", {"if": None}, "invalid-parameters"),
        (
            '{ entity(connector: "a", entity: "b", id: 1e99999999999999999999) { success } }',
            None,
            "invalid-parameters",
        ),
        ('subscription { runEvents(id: "1") { id } }', None, "invalid-parameters"),
    ],
)
def test_every_request_error_has_the_extensions_and_repeats_no_value(server, query, variables, code):
    response = server.post(query, variables)
    answer = response.json()
    assert "data" not in answer
    assert "hunter2" not in response.text
    for error in answer["errors"]:
        assert error["extensions"].keys() >= EXTENSIONS
        assert (error["extensions"]["code"], error["extensions"]["errorCode"]) == ("BAD_USER_INPUT", code)
        assert error["extensions"]["requestId"] == response.headers["X-Request-Id"]


def test_bad_variables_name_each_field_and_stop_every_write(server, upstream):
    query = """mutation ($data: ShopOrderInput!) {
        crmCharge { success } shopOrderCreate(data: $data) { success } }"""
    refusal = server.refusal(query, {"data": {"customerId": 1.5, "totl": 1}})
    assert [(detail["loc"], detail["type"]) for detail in refusal["details"]] == [
        (["data", "customerId"], "type"),
        (["data", "totl"], "unknown"),
        (["data", "total"], "required"),
    ]
    assert upstream.calls == []


def test_a_failed_field_spares_its_siblings(server):
    answer = server.graphql("""{
        bad: entity(connector: "x", entity: "y", id: 1) { success }
        good: shopCustomer(id: 1) { data { name } } }""")
    assert answer["data"] == {"bad": None, "good": {"data": {"name": "Acme"}}}
    assert [error["path"] for error in answer["errors"]] == [["bad"]]


def test_mutations_run_in_order(server, upstream):
    upstream.on("POST /charges", lambda call: Answer(len(upstream.calls), delay=call.json))
    query = "mutation { a: crmCharge(body: 0.1) { data } b: crmCharge(body: 0) { data } }"
    assert server.graphql(query)["data"] == {"a": {"data": 1}, "b": {"data": 2}}


def test_one_fragment_serves_both_error_types(server):
    answer = server.graphql("""
        { crmGetUser(id: 1, on: "prod") { errors { ...E } } shopOrder(id: 9) { errors { ...E } } }
        fragment E on Failure { __typename code }""")
    assert [payload["errors"] for payload in answer["data"].values()] == [
        [{"__typename": "ErrorEntry", "code": "ambiguous-binding"}],
        [{"__typename": "EntityError", "code": "not-found"}],
    ]


def test_numbers_keep_their_digits_in_literals_and_variables(server, upstream):
    digits = b"[7615917337495251231,0.12345678901234567890123456789]"
    upstream.on("POST /charges", lambda call: Answer(call.body, headers={"Content-Type": "application/json"}))
    literal = server.post(f"mutation {{ crmCharge(body: {digits.decode()}) {{ data }} }}")
    body = (
        b'{"query": "mutation ($b: JSON) { again: crmCharge(body: $b) { d: data } }", "variables": {"b": %b}}'
    )
    variable = server.rest(
        "POST", "/graphql", content=body % digits, headers={"Content-Type": "application/json"}
    )
    assert [call.body for call in upstream.calls] == [digits, digits]
    assert digits in literal.content and digits in variable.content


def test_the_listings(server):
    data = server.graphql("""{
        connectors { name driver actions { name readOnly } entities { name operations } errorClasses }
        environments { name default bindings { alias connection connector } }
        errorCatalog { code graphqlCode httpStatus category } }""")["data"]
    assert data["connectors"][0] == {
        "name": "crm",
        "driver": "http",
        "actions": [
            {"name": "get-user", "readOnly": True},
            {"name": "create-user", "readOnly": False},
            {"name": "charge", "readOnly": False},
        ],
        "entities": [{"name": "user", "operations": ["get", "create"]}],
        "errorClasses": ["quota"],
    }
    binding = {"alias": "db", "connection": "shop-db", "connector": "shop"}
    assert data["environments"][2] == {"name": "reports", "default": False, "bindings": [binding]}
    catalog = {entry.pop("code"): entry for entry in data["errorCatalog"]}
    assert catalog.keys() == CATALOG.keys()
    assert catalog["binding-missing"] == {"graphqlCode": None, "httpStatus": 400, "category": "permanent"}


def test_every_type_field_and_argument_has_a_description(server):
    schema = build_client_schema(server.graphql(get_introspection_query())["data"])
    types = [kind for name, kind in schema.type_map.items() if not name.startswith("__")]
    fields = {
        f"{kind}.{name}": field for kind in types for name, field in getattr(kind, "fields", {}).items()
    }
    arguments = {
        f"{at}({name})": each
        for at, field in fields.items()
        for name, each in getattr(field, "args", {}).items()
    }
    described = {kind.name: kind for kind in types} | fields | arguments
    assert "Query.shopCustomerList(orderBy)" in described
    assert [name for name, each in described.items() if not each.description] == []
