"""What `owner:` and `set:` take from an end user's claims."""

from typing import Any

from .connector import Connector, Entity
from .expressions import Expression, ExpressionError
from .values import JsonObject


def claimed(expression: Expression, claims: JsonObject) -> Any:
    """A null or empty claim identifies nobody: it would match rows without an owner, or drop a filter."""
    value = expression.evaluate({"claims": claims})
    if expression.variables and value in (None, ""):
        raise ExpressionError(f"'{expression.source}' is empty")
    return value


def conditions_for(entity: Entity, claims: JsonObject) -> JsonObject | None:
    """The values that the user's rows have. None matches no row."""
    try:
        return {path: claimed(expression, claims) for path, expression in entity.owner.items()}
    except ExpressionError:
        return None


def owners_for(connector: Connector[Any, Any], claims: JsonObject) -> dict[str, JsonObject | None]:
    return {
        name: conditions_for(entity, claims) for name, entity in connector.entities.items() if entity.owner
    }
