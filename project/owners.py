"""`owner:`: which rows are an end user's."""

from typing import Any

from .connector import Connector, Entity
from .expressions import ExpressionError
from .values import JsonObject


def owners_for(connector: Connector[Any, Any], claims: JsonObject) -> dict[str, JsonObject | None]:
    """For each entity that has an `owner:`, the values that its rows must have. None matches no row."""
    return {name: _conditions(entity, claims) for name, entity in connector.entities.items() if entity.owner}


def _conditions(entity: Entity, claims: JsonObject) -> JsonObject | None:
    try:
        values = {path: claim.evaluate({"claims": claims}) for path, claim in entity.owner.items()}
    except ExpressionError:
        return None
    # A null or empty claim identifies nobody, so it must not match the rows that have no owner.
    return None if any(value in (None, "") for value in values.values()) else values
