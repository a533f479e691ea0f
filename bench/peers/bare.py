"""The limit for Clearfault's libraries: the same calls with no GraphQL, no checks and no credentials."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import Any

import asyncpg
import msgspec
from pyreqwest.client import ClientBuilder
from starlette.types import Receive, Scope, Send

COLUMNS = "id, name, email, city, active, score"
GET = f"select to_json(t) from (select {COLUMNS} from customers where id = $1) t"
LIST = f"select json_agg(t) from (select {COLUMNS} from customers where team = $1 order by id limit 100) t"
INSERT = f"""with t as (insert into customers (team, name, email) values ($1, $2, $3) returning {COLUMNS})
    select to_json(t) from t"""
ORDERS = "from orders where customer_id in (select id from customers where team = $1)"
# The window reads the rows once for both the page and the total. It would be slow where many rows match.
FILTER = f"""select json_build_object('totalCount', min(total), 'data', json_agg(shown)) from (
    select id, quantity, count(*) over () as total {ORDERS} and quantity > 1 order by id limit 20
) page, lateral (select id, quantity) shown"""
SUM = f"""select json_agg(t) from (
    select customer_id, sum(quantity) {ORDERS} group by customer_id order by customer_id) t"""


class User(msgspec.Struct, gc=False):
    id: int
    name: str
    email: str
    city: str
    active: bool
    score: float


class Sale(msgspec.Struct, gc=False):
    id: int
    quantity: int
    buyer_id: int = msgspec.field(name="buyerId")


class Sold(msgspec.Struct, gc=False):
    id: int
    quantity: int
    buyer: User


UPSTREAM = os.environ["UPSTREAM_URL"]
client = ClientBuilder().no_proxy().build()
one, many = msgspec.json.Decoder(User), msgspec.json.Decoder(list[User])
sales = msgspec.json.Decoder(list[Sale])
pool: asyncpg.Pool[asyncpg.Record]


async def fetch(path: str, decoder: msgspec.json.Decoder[Any]) -> dict[str, Any]:
    response = await client.get(UPSTREAM + path).build().send()
    return {"data": decoder.decode(memoryview(await response.bytes()))}


async def joined(asked: Any) -> dict[str, Any]:
    sold: list[Sale] = (await fetch(f"/lists/sales?page={asked['id']}", sales))["data"]
    ids = {sale.buyer_id for sale in sold}
    if asked["batched"]:
        users = (await fetch(f"/lists/buyers?{'&'.join(f'ids={id}' for id in ids)}", many))["data"]
    else:
        users = [each["data"] for each in await asyncio.gather(*(fetch(f"/users/{id}", one) for id in ids))]
    buyers: dict[int, User] = {user.id: user for user in users}
    return {"data": [Sold(sale.id, sale.quantity, buyers[sale.buyer_id]) for sale in sold]}


async def select(statement: str, *arguments: Any) -> dict[str, Any]:
    return {"data": msgspec.Raw(await pool.fetchval(statement, *arguments))}


async def thrown(asked: Any) -> dict[str, Any]:
    extensions: dict[str, Any] = {
        "code": "NOT_FOUND",
        "errorCode": "not-found",
        "category": "permanent",
        "retryable": False,
        "details": [],
        "hint": {"didYouMean": ["crm"]},
        "suggestion": "Check the name or id.",
        "httpStatus": 404,
        "requestId": os.urandom(16).hex(),
        "timestamp": datetime.now(UTC),
    }
    place = {"path": ["invoke"], "locations": [{"line": 1, "column": 1}]}
    return {
        "errors": [{"message": f"Unknown connector '{asked['name']}'", **place, "extensions": extensions}]
    }


ROUTES: dict[str, Callable[[Any], Awaitable[dict[str, Any]]]] = {
    "/user": lambda asked: fetch(f"/users/{asked['id']}", one),
    "/users": lambda asked: fetch(f"/lists/{asked['count']}?page={asked['id']}", many),
    "/sales": joined,
    "/thrown": thrown,
    "/customer": lambda asked: select(GET, asked["id"]),
    "/team": lambda asked: select(LIST, asked["id"]),
    "/filter": lambda asked: select(FILTER, asked["id"]),
    "/sum": lambda asked: select(SUM, asked["id"]),
    "/insert": lambda asked: select(INSERT, asked["team"], asked["name"], asked["email"]),
}


async def leave_as_it_is(connection: object) -> None:
    """The pool's own reset is one more statement for each call."""


async def app(scope: Scope, receive: Receive, send: Send) -> None:
    global pool
    message = await receive()
    if scope["type"] == "lifespan":
        pool = await asyncpg.create_pool(os.environ["POSTGRES_URL"], reset=leave_as_it_is)
        await send({"type": "lifespan.startup.complete"})
    elif message["type"] == "http.request":
        body = msgspec.json.encode(await ROUTES[scope["path"]](msgspec.json.decode(message["body"])))
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": body})
