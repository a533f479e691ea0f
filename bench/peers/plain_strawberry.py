"""Strawberry with its defaults, and one shared httpx client."""

import os
import uuid
from datetime import UTC, datetime
from typing import Any

import httpx
import strawberry
from graphql import GraphQLError
from starlette.requests import HTTPConnection
from strawberry.asgi import GraphQL
from strawberry.scalars import JSON

upstream = httpx.AsyncClient(base_url=os.environ["UPSTREAM_URL"], trust_env=False)
AUTHORIZATION = f"Bearer {os.environ['TOKEN']}"


@strawberry.type
class User:
    id: int
    name: str
    email: str
    city: str
    active: bool
    score: float


@strawberry.type
class Query:
    @strawberry.field
    async def user(self, id: int) -> User | None:
        return User(**(await upstream.get(f"/users/{id}")).raise_for_status().json())

    @strawberry.field
    async def users(self, count: int, page: int) -> list[User] | None:
        response = await upstream.get(f"/lists/{count}", params={"page": page})
        return [User(**row) for row in response.raise_for_status().json()]


@strawberry.type
class Mutation:
    @strawberry.mutation
    def invoke(self, connector: str, action: str, params: JSON | None = None) -> JSON | None:
        extensions: dict[str, Any] = {
            "code": "NOT_FOUND",
            "errorCode": "not-found",
            "category": "permanent",
            "retryable": False,
            "details": [],
            "hint": {"didYouMean": ["crm"]},
            "suggestion": "Check the name or id.",
            "httpStatus": 404,
            "requestId": str(uuid.uuid4()),
            "timestamp": datetime.now(UTC).isoformat(),
        }
        raise GraphQLError(f"Unknown connector '{connector}'", extensions=extensions)


class Authenticated(GraphQL[None, None]):
    async def get_context(self, request: HTTPConnection, response: object) -> None:
        if request.headers.get("authorization") != AUTHORIZATION:
            raise PermissionError


app = Authenticated(strawberry.Schema(Query, Mutation))
