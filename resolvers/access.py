"""Who may call what. Every door comes through here, on every call, so no cache holds a caller's rights.

Each `may_*` raises the refusal, or returns the claims that confine the call: None where nothing does.
"""

from typing import Any, Protocol

from ..errors.entry import AppError
from ..flows.load import Flow
from ..project.connector import Action, Connector, Entity, Verb
from ..project.expressions import Expression
from ..project.values import JsonObject
from .context import Caller, Context

AnyConnector = Connector[Any, Any]


class _Guarded(Protocol):
    @property
    def allow(self) -> Expression | None: ...
    @property
    def public(self) -> bool: ...


def require_credentials(context: Context) -> None:
    if context.caller.kind == "anonymous":
        raise AppError("authentication-error", "Credentials are required")


def require_owner(context: Context) -> None:
    require_credentials(context)
    if not context.caller.is_owner:
        raise AppError("owner-only", "Only the owner may do this")


def may_invoke(
    context: Context, connector: AnyConnector, action: Action, on: str | None, params: Any
) -> JsonObject | None:
    claims = _admit(context, action, f"invoke:{connector.name}", action.name, {"params": params})
    _require_environment(context, on)
    return claims


def may_operate(
    context: Context,
    connector: AnyConnector,
    entity: Entity,
    verb: Verb,
    on: str | None,
    id: Any = None,
    data: Any = None,
) -> JsonObject | None:
    facts = {"operation": verb, "id": id, "data": data}
    claims = _admit(context, entity, _entity_scope(connector, verb), entity.name, facts)
    _require_environment(context, on)
    return claims


def may_run(context: Context, flow: Flow, environment: str | None, input: Any) -> JsonObject | None:
    claims = _admit(context, flow, f"run:{flow.name}", None, {"input": input})
    _require_environment(context, environment)
    return claims


def may_approve(context: Context, flow_name: str, environment: str) -> None:
    """Whether the caller started the run is for the run's resolver to check."""
    if not approves(context, flow_name):
        raise _refusal(context, f"approve:{flow_name}")
    _require_environment(context, environment)


def approves(context: Context, flow_name: str) -> bool:
    return _has_scope(context.caller, f"approve:{flow_name}")


def sees_action(context: Context, connector: AnyConnector, action: Action) -> bool:
    return _sees(context.caller, action, f"invoke:{connector.name}", action.name, {})


def sees_operation(context: Context, connector: AnyConnector, entity: Entity, verb: Verb) -> bool:
    return _sees(context.caller, entity, _entity_scope(connector, verb), entity.name, {"operation": verb})


def sees_entity(context: Context, connector: AnyConnector, entity: Entity) -> bool:
    return any(sees_operation(context, connector, entity, verb) for verb in entity.operations)


def sees_connector(context: Context, connector: AnyConnector) -> bool:
    return (
        context.caller.is_owner
        or any(sees_action(context, connector, action) for action in connector.actions.values())
        or any(sees_entity(context, connector, entity) for entity in connector.entities.values())
    )


def sees_flow(context: Context, flow: Flow) -> bool:
    return _sees(context.caller, flow, f"run:{flow.name}", None, {})


def sees_environment(context: Context, name: str) -> bool:
    caller = context.caller
    return _has_scope(caller, f"env:{name}") or (
        name == context.runtime.project.default_environment
        and not any(scope.startswith("env:") for scope in caller.scopes)
    )


def _entity_scope(connector: AnyConnector, verb: Verb) -> str:
    return f"{'read' if verb in ('get', 'list') else 'write'}:{connector.name}"


def _has_scope(caller: Caller, scope: str, member: str | None = None) -> bool:
    held = caller.scopes
    return (
        caller.is_owner
        or scope in held
        or f"{scope.partition(':')[0]}:*" in held
        or (member is not None and (f"{scope}.{member}" in held or f"{scope}.*" in held))
    )


def _is_opened(caller: Caller, guarded: _Guarded) -> bool:
    return guarded.public or (caller.kind == "user" and guarded.allow is not None)


def _admit(
    context: Context, guarded: _Guarded, scope: str, member: str | None, facts: JsonObject
) -> JsonObject | None:
    caller = context.caller
    if _has_scope(caller, scope, member):
        return None
    # Whoever comes in by `public:` has no claims: `allow:`, `owner:` and `set:` still hold for them.
    claims = caller.claims or {}
    if _is_opened(caller, guarded) and (not guarded.allow or guarded.allow.holds({"claims": claims} | facts)):
        return claims
    raise _refusal(context, scope if member is None else f"{scope}.{member}")


def _sees(caller: Caller, guarded: _Guarded, scope: str, member: str | None, known: JsonObject) -> bool:
    """Whether some call could be admitted: an `allow:` that looks at the call may yet hold."""
    if _has_scope(caller, scope, member):
        return True
    facts = {"claims": caller.claims or {}} | known
    allow = guarded.allow
    return _is_opened(caller, guarded) and (
        allow is None or not allow.variables <= facts.keys() or allow.holds(facts)
    )


def _require_environment(context: Context, on: str | None) -> None:
    """An environment that does not exist is no matter of access: binding reports it, as data."""
    project = context.runtime.project
    name = project.default_environment if on is None else on.partition("/")[0]
    if name is not None and name in project.environments and not sees_environment(context, name):
        raise _refusal(context, f"env:{name}")


def _refusal(context: Context, scope: str) -> AppError:
    require_credentials(context)
    if context.caller.kind == "service":
        return AppError("scope-denied", f"The token lacks the scope {scope}", hint={"scopes": [scope]})
    return AppError("permission-denied", f"This user is not allowed {scope}")
