"""An API as people write one with FastAPI."""

from enum import StrEnum
from typing import Annotated

from fastapi import Depends, FastAPI, Form, HTTPException, Query, UploadFile
from fastapi.security import APIKeyHeader
from pydantic import BaseModel, Field, field_validator


def authenticate(key: Annotated[str, Depends(APIKeyHeader(name="X-Key"))]):
    if key != "open-sesame":
        raise HTTPException(401, "Wrong key")


app = FastAPI(title="Shop", dependencies=[Depends(authenticate)])


class Plan(StrEnum):
    FREE = "free"
    PRO = "pro"


class Address(BaseModel):
    city: str

    @field_validator("city")
    @classmethod
    def is_served(cls, city):
        if city == "Atlantis":
            raise ValueError("we do not deliver there")
        return city


class NewUser(BaseModel):
    name: str = Field(min_length=2)
    email: str
    plan: Plan = Plan.FREE
    address: Address | None = None

    @field_validator("email")
    @classmethod
    def is_free(cls, email):
        if email == "taken@example.com":
            raise ValueError("this address is taken")
        return email


class User(NewUser):
    id: int


@app.post("/users", status_code=201)
def create_user(user: NewUser) -> User:
    return User(id=1, **user.model_dump())


@app.get("/users/{user_id}")
def read_user(user_id: int, tags: Annotated[list[str] | None, Query()] = None) -> User:
    if user_id != 1:
        raise HTTPException(404, "No such user")
    return User(id=1, name="+".join(tags or ["Ada"]), email="ada@example.com")


@app.post("/votes")
def vote(choices: Annotated[list[int], Form()]) -> list[int]:
    return choices


@app.post("/photos")
async def upload_photos(photos: list[UploadFile], labels: Annotated[list[str], Form()]) -> dict[str, str]:
    return {label: (await photo.read()).hex() for label, photo in zip(labels, photos, strict=True)}
