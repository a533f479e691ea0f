"""The same work in each server's own words."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any
from unittest.mock import ANY

from graphql import parse, print_ast
from load import ID, NEW, Call
from records import CUSTOMERS, TEAM_SIZE, Record, orders, sales, team, user, users

FIELDS = "id name email city active score"
RENAMED = "key: id label: name mail: email town: city enabled: active points: score"
OUTCOME = "success errors { code message retryable upstream { status } }"
TEAMS = CUSTOMERS // TEAM_SIZE
NEW_CUSTOMER = {"team": 0, "name": f"User {ID}", "email": f"user{ID}@example.com"}


def body(value: Any) -> str:
    """JSON in which a lone ID stands as a number."""
    return json.dumps(value).replace(f'"{ID}"', ID)


def graphql(query: str, at: str, expected: Callable[[int], Any], **variables: Any) -> Call:
    return Call(body({"query": query, "variables": variables}), at, expected)


def always(value: Any) -> Callable[[int], Any]:
    return lambda _: value


def unseen(call: Call) -> Call:
    """The operation has a new name each time, and so a new text."""
    return replace(call, body=call.body.replace('"query (', f'"query Q{NEW}(', 1))


def screen(operation: str, kind: str, more: str = "") -> str:
    """About 1 KB, as a front end's components make it. Each id gives another name and another alias."""
    parts = {"Avatar": "id name", "Contact": "id name email city", "Status": "id active"}
    parts |= {"Ranking": f"id points{ID}: score", "Header": "...Avatar ...Status"}
    parts |= {"Row": "...Avatar ...Contact ...Ranking", "Page": "...Header ...Row __typename"}
    fragments = [
        f"fragment UserProfile{name} on {kind} {{ {fields.replace('...', '...UserProfile')} }}"
        for name, fields in parts.items()
    ]
    return print_ast(parse(" ".join([operation, *fragments, more]).replace(ID, "_ID_"))).replace("_ID_", ID)


def _on_screen(number: int) -> Record:
    shown = {name: value for name, value in user(1).items() if name != "score"}
    return shown | {f"points{number}": user(1)["score"], "__typename": ANY}


def _listed(count: int, fields: str = FIELDS) -> Callable[[int], list[Record]]:
    names = [word.rstrip(":") for word in fields.split()[:: 2 if ":" in fields else 1]]
    return lambda _: [dict(zip(names, row.values(), strict=True)) for row in users(count)]


def _created(id: int) -> Record:
    return user(id) | {"id": ANY}


def _with_orders(number: int) -> list[Record]:
    return [row | {"orders": orders(row["id"])} for row in team(number)]


def _sold(wrap: Callable[[Record], Record]) -> Callable[[int], list[Record]]:
    rows = [
        {"id": row["id"], "quantity": row["quantity"], "buyer": wrap(user(row["buyerId"]))} for row in sales()
    ]
    return always(rows)


def _refusal(number: int) -> Record:
    extensions: Record = {
        "code": "NOT_FOUND",
        "errorCode": "not-found",
        "category": "permanent",
        "retryable": False,
        "details": [],
        "hint": ANY,
        "suggestion": ANY,
        "httpStatus": 404,
        "requestId": ANY,
        "timestamp": ANY,
    }
    return {
        "message": f"Unknown connector 'crm{number}'",
        "path": ANY,
        "locations": ANY,
        "extensions": extensions,
    }


def _thrown(query: str) -> Call:
    call = graphql(query, "errors.0", _refusal, connector=f"crm{ID}", action="get-user", params={"id": ID})
    return replace(call, mark='"errorCode":"not-found"')


class Ours:
    """Clearfault. `on` picks the back end."""

    INVOKE = """mutation ($connector: String!, $action: String!, $on: String, $params: JSON) {
        invokeConnector(connector: $connector, action: $action, on: $on, params: $params) {
        success data errors } }"""

    def invoke(self, on: str | None = None) -> Call:
        variables = {"connector": "crm", "action": "get-user", "on": on, "params": {"id": ID}}
        return graphql(self.INVOKE, "data.invokeConnector.data", user, **variables)

    def user(self, on: str | None = None) -> Call:
        field = f"crmGetUser(id: $id, on: $on) {{ data {{ {FIELDS} }} {OUTCOME} }}"
        query = f"query ($id: BigInt!, $on: String) {{ {field} }}"
        return graphql(query, "data.crmGetUser.data", user, id=ID, on=on)

    def graph_user(self) -> Call:
        """The upstream cannot read a request's body, so it always gives the first user."""
        query = f"query ($id: Int!) {{ graphUser(id: $id) {{ data {{ {FIELDS} }} {OUTCOME} }} }}"
        return graphql(query, "data.graphUser.data", always(user(1)), id=ID)

    def screens(self, count: int) -> Call:
        field = "crmGetUser(id: $id) { success data { ...UserProfilePage } errors { ...Problem } }"
        problem = """fragment Problem on Failure { code message category retryable retryAfterMs suggestion
            details { loc msg type } upstream { status code } cause { code message retryable } }"""
        query = screen(f"query UserProfile{ID}($id: BigInt!) {{ {field} }}", "CrmUser", problem)
        return replace(graphql(query, "data.crmGetUser.data", _on_screen, id=1), ids=count)

    def literal(self) -> Call:
        query = f"{{ crmGetUser(id: {ID}) {{ data {{ {FIELDS} }} {OUTCOME} }} }}"
        return graphql(query, "data.crmGetUser.data", user)

    def users(self, count: int, fields: str = FIELDS) -> Call:
        field = f"crmListUsers(count: {count}, page: $page) {{ data {{ {fields} }} {OUTCOME} }}"
        query = f"query ($page: BigInt!) {{ {field} }}"
        return graphql(query, "data.crmListUsers.data", _listed(count, fields), page=ID)

    def sales(self, relation: str) -> Call:
        """Each buyer also says whether it could be read, which the peers have no place for."""
        fields = f"id quantity buyer: {relation} {{ data {{ {FIELDS} }} errors {{ code }} }}"
        query = f"query ($page: BigInt!) {{ crmListSales(page: $page) {{ data {{ {fields} }} {OUTCOME} }} }}"
        return graphql(
            query, "data.crmListSales.data", _sold(lambda data: {"data": data, "errors": []}), page=ID
        )

    def export(self, count: int) -> Call:
        variables = {"connector": "crm", "action": "export-users", "params": {"count": count, "page": ID}}
        return graphql(self.INVOKE, "data.invokeConnector.data", _listed(count), **variables)

    def failed_user(self, on: str, code: str, status: int, mark: str) -> Call:
        error = {"code": code, "message": ANY, "retryable": status == 503, "upstream": {"status": status}}
        payload = {"data": None, "success": False, "errors": [error]}
        return replace(self.user(on), at="data.crmGetUser", expected=always(payload), mark=mark)

    def failed_invoke(self, on: str, mark: str) -> Call:
        payload = {"data": None, "success": False, "errors": [ANY]}
        return replace(self.invoke(on), at="data.invokeConnector", expected=always(payload), mark=mark)

    def thrown(self) -> Call:
        return _thrown(self.INVOKE)

    def customer(self, on: str | None = None) -> Call:
        field = f"shopCustomer(id: $id, on: $on) {{ data {{ {FIELDS} }} {OUTCOME} }}"
        query = f"query ($id: BigInt!, $on: String) {{ {field} }}"
        return graphql(query, "data.shopCustomer.data", user, id=ID, on=on)

    def team(self, on: str | None = None, *, related: bool = False) -> Call:
        fields = FIELDS + (" orders { id quantity }" if related else "")
        field = f"shopCustomerList(where: {{team: {{eq: $team}}}}, first: {TEAM_SIZE}, on: $on)"
        query = f"query ($team: BigInt!, $on: String) {{ {field} {{ data {{ {fields} }} {OUTCOME} }} }}"
        call = graphql(query, "data.shopCustomerList.data", _with_orders if related else team, team=ID, on=on)
        return replace(call, ids=TEAMS)

    def latest(self, order: str) -> Call:
        """Both of a visit's indexed columns rise with its id."""
        field = (
            f'shopVisitList(orderBy: ["-{order}"], first: 50, on: "sqlite") {{ data {{ id rank seenAt }} }}'
        )
        rows = [{"id": id, "rank": id, "seenAt": ANY} for id in range(CUSTOMERS, CUSTOMERS - 50, -1)]
        return replace(graphql(f"{{ {field} }}", "data.shopVisitList.data", always(rows)), mark='"seenAt":"')

    def insert(self) -> Call:
        field = "shopCustomerCreate(data: {team: $team, name: $name, email: $email})"
        query = f"""mutation ($team: BigInt!, $name: String!, $email: String!) {{
            {field} {{ data {{ {FIELDS} }} {OUTCOME} }} }}"""
        return graphql(query, "data.shopCustomerCreate.data", _created, **NEW_CUSTOMER)

    def rest(self) -> Call:
        return Call(body({"id": ID}), "data", user, path="/v1/connectors/crm/actions/get-user")

    def mcp(self) -> Call:
        arguments = {"connector": "crm", "action": "get-user", "params": {"id": ID}}
        params = {"name": "invoke_connector", "arguments": arguments}
        request = body({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
        accept = "application/json, text/event-stream"
        return Call(request, "result.structuredContent.data", user, path="/mcp", accept=accept)


class Theirs:
    """peers/handwritten/schema.graphql. Mesh makes the same `user` and `users` from peers/openapi.yaml."""

    def user(self) -> Call:
        return graphql(f"query ($id: Int!) {{ user(id: $id) {{ {FIELDS} }} }}", "data.user", user, id=ID)

    def screens(self, count: int) -> Call:
        query = screen(
            f"query UserProfile{ID}($id: Int!) {{ user(id: $id) {{ ...UserProfilePage }} }}", "User"
        )
        return replace(graphql(query, "data.user", _on_screen, id=1), ids=count)

    def slow_user(self) -> Call:
        query = f"query ($id: Int!) {{ slowUser(id: $id) {{ {FIELDS} }} }}"
        return graphql(query, "data.slowUser", user, id=ID)

    def literal(self) -> Call:
        return graphql(f"{{ user(id: {ID}) {{ {FIELDS} }} }}", "data.user", user)

    def users(self, count: int, fields: str = FIELDS) -> Call:
        query = f"query ($page: Int!) {{ users(count: {count}, page: $page) {{ {fields} }} }}"
        return graphql(query, "data.users", _listed(count, fields), page=ID)

    def sales(self, relation: str) -> Call:
        query = (
            f"query ($page: Int!) {{ sales(page: $page) {{ id quantity buyer: {relation} {{ {FIELDS} }} }} }}"
        )
        return graphql(query, "data.sales", _sold(lambda data: data), page=ID)

    def export(self, count: int) -> Call:
        query = f"query ($page: Int!) {{ export(count: {count}, page: $page) }}"
        return graphql(query, "data.export", _listed(count), page=ID)

    def thrown(self) -> Call:
        return _thrown("""mutation ($connector: String!, $action: String!, $params: JSON) {
            invoke(connector: $connector, action: $action, params: $params) }""")


class Graphile:
    """PostGraphile 4, and 5 with its preset for the same names."""

    def customer(self) -> Call:
        query = f"query ($id: Int!) {{ customerById(id: $id) {{ {FIELDS} }} }}"
        return graphql(query, "data.customerById", user, id=ID)

    def team(self, *, related: bool = False) -> Call:
        fields = FIELDS + (" orders: ordersByCustomerIdList { id quantity }" if related else "")
        field = f"allCustomersList(condition: {{team: $team}}, first: {TEAM_SIZE}, orderBy: ID_ASC)"
        query = f"query ($team: Int!) {{ {field} {{ {fields} }} }}"
        call = graphql(query, "data.allCustomersList", _with_orders if related else team, team=ID)
        return replace(call, ids=TEAMS)

    def insert(self) -> Call:
        field = "createCustomer(input: {customer: {team: $team, name: $name, email: $email}})"
        query = f"""mutation ($team: Int!, $name: String!, $email: String!) {{
            {field} {{ customer {{ {FIELDS} }} }} }}"""
        return graphql(query, "data.createCustomer.customer", _created, **NEW_CUSTOMER)


class Bare:
    """peers/bare.py, where the path names the work."""

    def user(self) -> Call:
        return Call(body({"id": ID}), "data", user, path="/user")

    def users(self, count: int) -> Call:
        return Call(body({"id": ID, "count": count}), "data", _listed(count), path="/users")

    def sales(self, *, batched: bool) -> Call:
        return Call(body({"id": ID, "batched": batched}), "data", _sold(lambda data: data), path="/sales")

    def thrown(self) -> Call:
        return replace(_thrown(""), body=body({"id": ID, "name": f"crm{ID}"}), path="/thrown")

    def customer(self) -> Call:
        return Call(body({"id": ID}), "data", user, path="/customer")

    def team(self) -> Call:
        return self.of_team("/team", team)

    def of_team(self, path: str, expected: Callable[[int], Any]) -> Call:
        return Call(body({"id": ID}), "data", expected, path=path, ids=TEAMS)

    def insert(self) -> Call:
        return Call(body(NEW_CUSTOMER), "data", _created, path="/insert")
