"""Who may call what. Every door comes through here, on every call, so no plan holds a caller's rights.

Each `may_*` raises the refusal, or returns the claims that confine the call: None where nothing does.
"""

from collections.abc import Callable
from typing import Any, Protocol

from ..errors.classify import ConnectorError
from ..errors.entry import AppError
from ..flows.load import Flow
from ..project.connector import Action, AnyConnector, Entity, Verb
from ..project.expressions import Expression, ExpressionError
from ..project.owners import conditions_for
from ..project.values import JsonObject
from .context import Caller, Context

# The call's own variables for `allow:`, as they will be sent. Few rules need them, so they are lazy.
Facts = Callable[[], JsonObject]

_KINDS: dict[Verb, str] = {
    "get": "read",
    "list": "read",
    "create": "write",
    "update": "write",
    "delete": "write",
}
# The variables that are the same for every call of an operation.
_FIXED_FACTS: dict[Verb | None, JsonObject] = {
    None: {},
    "get": {"operation": "get", "data": None},
    "list": {"operation": "list", "id": None, "data": None},
    "create": {"operation": "create", "id": None},
    "update": {"operation": "update"},
    "delete": {"operation": "delete", "data": None},
}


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
    context: Context, connector: AnyConnector, action: Action, on: str | None, facts: Facts
) -> JsonObject | None:
    return _admit(context, action, "invoke", connector.name, action.name, None, on, facts)


def may_operate(
    context: Context, connector: AnyConnector, entity: Entity, verb: Verb, on: str | None, facts: Facts
) -> JsonObject | None:
    return _admit(context, entity, _KINDS[verb], connector.name, entity.name, verb, on, facts)


def may_run(context: Context, flow: Flow, environment: str | None, input: Any) -> JsonObject | None:
    return _admit(context, flow, "run", flow.name, None, None, environment, lambda: {"input": input})


def own_rows(caller: Caller, entity: Entity) -> JsonObject | None:
    """What `owner:` asks of the caller's rows. None matches no row."""
    key = tuple([(path, claim.source) for path, claim in entity.owner.items()])
    if key not in caller.evaluated:
        caller.evaluated[key] = conditions_for(entity, caller.claims or {})
    return caller.evaluated[key]


def may_approve(context: Context, flow_name: str, environment: str) -> None:
    """Whether the caller started the run is for the run's resolver to check."""
    if not approves(context, flow_name):
        raise _refusal(context, f"approve:{flow_name}")
    _require_environment(context, environment)


def approves(context: Context, flow_name: str) -> bool:
    return _has_scope(context.caller, "approve", flow_name)


def sees_action(context: Context, connector: AnyConnector, action: Action) -> bool:
    return _sees(context.caller, action, "invoke", connector.name, action.name, None)


def sees_operation(context: Context, connector: AnyConnector, entity: Entity, verb: Verb) -> bool:
    return _sees(context.caller, entity, _KINDS[verb], connector.name, entity.name, verb)


def operations_seen(context: Context, connector: AnyConnector, entity: Entity) -> list[Verb]:
    return [verb for verb in entity.operations if sees_operation(context, connector, entity, verb)]


def sees_entity(context: Context, connector: AnyConnector, entity: Entity) -> bool:
    return any(sees_operation(context, connector, entity, verb) for verb in entity.operations)


def sees_connector(context: Context, connector: AnyConnector) -> bool:
    return (
        context.caller.is_owner
        or any(sees_action(context, connector, action) for action in connector.actions.values())
        or any(sees_entity(context, connector, entity) for entity in connector.entities.values())
    )


def sees_flow(context: Context, flow: Flow) -> bool:
    return _sees(context.caller, flow, "run", flow.name, None, None)


def sees_environment(context: Context, name: str) -> bool:
    caller = context.caller
    if caller.is_owner or caller.has_environments:
        return _has_scope(caller, "env", name)
    return name == context.runtime.project.default_environment


def _has_scope(caller: Caller, kind: str, name: str, member: str | None = None) -> bool:
    if not (held := caller.scopes):
        return caller.is_owner
    return (
        f"{kind}:{name}" in held
        or f"{kind}:*" in held
        or (member is not None and (f"{kind}:{name}.{member}" in held or f"{kind}:{name}.*" in held))
    )


def _admit(
    context: Context,
    guarded: _Guarded,
    kind: str,
    name: str,
    member: str | None,
    verb: Verb | None,
    on: str | None,
    facts: Facts,
) -> JsonObject | None:
    caller, claims = context.caller, None
    if not _has_scope(caller, kind, name, member):
        # Whoever comes in by `public:` may have no claims: `allow:`, `owner:` and `set:` still hold.
        claims = caller.claims or {}
        is_open = _is_open(caller, guarded, verb)
        if is_open is None and guarded.allow:
            is_open = _allows(guarded.allow, {"claims": claims} | _FIXED_FACTS[verb], facts)
        if not is_open:
            raise _refusal(context, f"{kind}:{name}" if member is None else f"{kind}:{name}.{member}")
    _require_environment(context, on)
    return claims


def _sees(
    caller: Caller, guarded: _Guarded, kind: str, name: str, member: str | None, verb: Verb | None
) -> bool:
    """Whether some call could be admitted."""
    return _has_scope(caller, kind, name, member) or _is_open(caller, guarded, verb) is not False


def _is_open(caller: Caller, guarded: _Guarded, verb: Verb | None) -> bool | None:
    """Whether `public:` and `allow:` let the caller in. None where that depends on the call."""
    allow = guarded.allow
    if allow is None or not (guarded.public or caller.kind == "user"):
        return guarded.public
    key = allow.source, verb
    if key not in caller.evaluated:
        known = {"claims": caller.claims or {}} | _FIXED_FACTS[verb]
        try:  # CEL's `false && x` is false, and `true || x` true, even where x is missing
            caller.evaluated[key] = allow.evaluate(known) is True
        except ExpressionError:
            caller.evaluated[key] = False if allow.variables <= known.keys() else None
    return caller.evaluated[key]


def _allows(allow: Expression, known: JsonObject, facts: Facts) -> bool:
    try:
        return allow.holds(facts() | known)
    except ConnectorError:
        return True  # the pipeline makes the same check before it sends, and tells the caller what is wrong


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
