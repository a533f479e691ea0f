"""The workloads of a real screen: filters through relations, totals, sums, policies and bulk writes."""

from dataclasses import replace
from typing import Any
from unittest.mock import ANY

from calls import FIELDS, NEW_CUSTOMER, OUTCOME, TEAMS, Ours, always, graphql
from load import ID, Call
from records import ORDERS_EACH, TEAM_SIZE, Record, orders, team
from workloads import Target, Workload, bare, beat, each, variants, versus

PLUG_INS = ("postgraphile4-plug-ins", "postgraphile5-plug-ins")
PAGE = 20
BATCH = 1000
QUANTITY = sum(range(ORDERS_EACH + 1))  # of each customer's orders


class AnyOrder(list[Any]):
    """PostGraphile cannot sort groups."""

    def __ne__(self, other: object) -> bool:
        return not (isinstance(other, list) and sorted(self, key=str) == sorted(other, key=str))  # pyright: ignore


def _of_team(field: str, kind: str, expected: Any, mark: str) -> Call:
    call = graphql(f"query ($team: {kind}!) {{ found: {field} }}", "data.found", expected, team=ID)
    return replace(call, ids=TEAMS, mark=mark)


def _filtered() -> Workload:
    total = TEAM_SIZE * (ORDERS_EACH - 1)

    def expected(number: int) -> Record:
        found = [order for row in team(number) for order in orders(row["id"]) if order["quantity"] > 1]
        return {"totalCount": total, "data": found[:PAGE]}

    ours = f"""shopOrderList(where: {{customer: {{team: {{eq: $team}}}}, quantity: {{gt: 1}}}}, first: {PAGE})
        {{ totalCount data {{ id quantity }} }}"""
    theirs = f"""allOrders(first: {PAGE}, orderBy: ID_ASC,
        filter: {{customerByCustomerId: {{team: {{equalTo: $team}}}}, quantity: {{greaterThan: 1}}}})
        {{ totalCount data: nodes {{ id quantity }} }}"""
    mark = f'"totalCount":{total}'
    return Workload(
        f"PostgreSQL: {PAGE} orders by a filter on their customer, with the total",
        versus(_of_team(ours, "BigInt", expected, mark), _of_team(theirs, "Int", expected, mark), *PLUG_INS)
        | each(replace(bare.of_team("/filter", expected), mark='"totalCount"'), "bare"),
        beat(dict.fromkeys(PLUG_INS, 2)),
    )


def _summed() -> Workload:
    def our_groups(number: int) -> list[Record]:
        return [{"group": {"customerId": row["id"]}, "sum": {"quantity": QUANTITY}} for row in team(number)]

    def their_groups(number: int) -> list[Record]:
        return AnyOrder(
            {"keys": [str(row["id"])], "sum": {"quantity": str(QUANTITY)}} for row in team(number)
        )

    def bare_groups(number: int) -> list[Record]:
        return [{"customer_id": row["id"], "sum": QUANTITY} for row in team(number)]

    ours = """shopOrderAggregate(where: {customer: {team: {eq: $team}}}, groupBy: ["customerId"])
        { data { group { customerId } sum { quantity } } }"""
    theirs = """allOrders(filter: {customerByCustomerId: {team: {equalTo: $team}}})
        { data: groupedAggregates(groupBy: CUSTOMER_ID) { keys sum { quantity } } }"""
    calls = (
        replace(_of_team(*asked, '"quantity"'), at="data.found.data")
        for asked in ((ours, "BigInt", our_groups), (theirs, "Int", their_groups))
    )
    return Workload(
        f"PostgreSQL: a sum for each of {TEAM_SIZE} customers",
        versus(next(calls), next(calls), *PLUG_INS)
        | each(replace(bare.of_team("/sum", bare_groups), mark='"sum"'), "bare"),
        beat(dict.fromkeys(PLUG_INS, 2)),
    )


def _policy() -> Workload:
    def listing(more: str) -> Call:
        field = f"shopCustomerList(where: {{team: {{eq: $team}}{more}}}, first: {TEAM_SIZE})"
        call = _of_team(f"{field} {{ data {{ {FIELDS} }} {OUTCOME} }}", "BigInt", team, '@example.com"')
        return replace(call, at="data.found.data")

    calls = {"a policy": replace(listing(""), caller="user"), "a filter": listing(', city: {eq: "Oslo"}')}
    return Workload(
        "PostgreSQL: a user's list under a policy, and the owner's with the same filter",
        variants(calls),
        [Target("a policy", "a filter", 0.9)],
    )


def _bulk() -> Workload:
    query = f"""mutation ($data: [ShopCustomerInput!]!) {{
        shopCustomerCreateMany(data: $data) {{ data {{ {FIELDS} }} {OUTCOME} }} }}"""
    new = NEW_CUSTOMER | {"name": "User", "email": "user@example.com"}
    stored = {"id": ANY, "name": "User", "email": new["email"], "city": "Oslo", "active": True, "score": 4.5}
    many = graphql(query, "data.shopCustomerCreateMany.data", always([stored] * BATCH), data=[new] * BATCH)
    return Workload(
        f"PostgreSQL: {BATCH:,} rows in one create, and one row (20 times the rows is {20 / BATCH:g})",
        variants({"many": many, "one": Ours().insert()}),
        [Target("many", "one", 20 / BATCH)],
        connections=8,
    )


DATA_LAYER = {"pg-filter": _filtered(), "pg-sum": _summed(), "pg-policy": _policy(), "pg-bulk": _bulk()}
