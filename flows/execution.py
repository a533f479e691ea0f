"""Walks a run's steps. Each leg walks from the top, and a step that has a record gives what it recorded."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import msgspec

from ..errors.classify import ConnectorError
from ..errors.entry import ErrorEntry
from ..project.expressions import Expression, ExpressionError, Template
from ..project.values import JsonObject, as_text, decode, encode, is_list
from ..state import tasks
from ..state.runs import SECOND, now
from .history import Event, EventType
from .journal import Interrupted, persistently
from .model import Approval, Step, Undo, exported
from .sending import Sender, key_of

MOST_STEPS = 10_000
LONGEST_TEXT = 1000


class Parked(Exception):
    """Nothing can go on until one of these tasks is decided."""

    def __init__(self, tasks: set[str]) -> None:
        self.tasks = tasks


class Stopped(Exception):
    """The run goes no further. `error` is None in the branches that only follow another's failure."""

    def __init__(self, error: ErrorEntry | None = None) -> None:
        self.error = error


class Undoable(NamedTuple):
    step: str
    undo: Undo
    variables: JsonObject


@dataclass(frozen=True)
class _Scope:
    variables: JsonObject
    prefix: str = ""
    depth: int = 0

    @property
    def outputs(self) -> JsonObject:
        return self.variables["steps"]

    def round(self, place: str, index: int, **variables: Any) -> "_Scope":
        return replace(
            self, variables=self.variables | variables | {"index": index}, prefix=f"{place}[{index}]."
        )


def value_of(source: Expression | Template | None, variables: JsonObject) -> Any:
    """As JSON holds it, so that it is the same whether it was just computed or read from the state."""
    if source is None:
        return None
    value = source.render(variables) if isinstance(source, Template) else source.evaluate(variables)
    try:
        return decode(encode(value))
    except (TypeError, msgspec.MsgspecError):
        raise ExpressionError("An expression gives a value that JSON cannot hold") from None


class Execution:
    def __init__(self, sender: Sender) -> None:
        self.undoable: list[Undoable] = []
        self._sender, self._journal, self._history = sender, sender.journal, sender.journal.history

    async def run(self, flow: str) -> Any:
        """The flow's output. Raises Parked, Interrupted, or Stopped once the failure is in the history."""
        try:
            output = await self._flow(flow, self._sender.arguments.input, "", 0)
        except (Parked, Stopped, Interrupted):
            raise
        except Exception as error:
            raise self._stop(self._entry_of(error, None)) from None
        self._go_on()
        return output

    def _go_on(self) -> None:
        if self._sender.cancelled or self._history.failure:
            raise self._stop(None)

    def _stop(self, error: ErrorEntry | None) -> Stopped:
        """The first failure is the run's."""
        if self._history.failure is None:
            cancel = ErrorEntry.of("flow-error", "The run was cancelled", hint={"cancelled": True})
            self._journal.note(Event("rolling-back", error=cancel if self._sender.cancelled else error))
        return Stopped(error)

    def _entry_of(self, error: Exception, place: str | None) -> ErrorEntry:
        if isinstance(error, ExpressionError):
            where = f"Step '{place}'" if place else "The output"
            return _step_error("flow-error", f"{where} failed: {error}", place)
        return self._sender.host.report(error, self._sender.arguments.request_id)

    def _note(self, type: EventType, step: Step, place: str, **members: Any) -> None:
        record = self._history.steps.get(place)
        if record is None:
            self._journal.note(Event(type, place, kind=step.kinds[0], target=step.flow, **members))
        elif record.is_open and type not in ("step-started", "step-waiting"):
            self._journal.note(Event(type, place, **members))

    async def _flow(self, name: str, input: Any, prefix: str, depth: int) -> Any:
        flow = self._sender.program.flows[name]
        variables: JsonObject = {"input": input, "steps": {}, "claims": self._sender.arguments.claims or {}}
        await self._sequence(flow.steps, _Scope(variables, prefix, depth))
        return value_of(flow.output, variables)

    async def _sequence(self, steps: list[Step], scope: _Scope) -> None:
        for step in steps:
            await self._step(step, scope)

    async def _step(self, step: Step, scope: _Scope) -> None:
        place = scope.prefix + step.id
        record = self._history.steps.get(place)
        try:
            if record is None:
                self._go_on()
                if len(self._history.steps) >= MOST_STEPS:
                    message = f"The run has more than {MOST_STEPS} steps"
                    raise self._stop(_step_error("quota-exceeded", message, place))
            if record.status == "SKIPPED" if record else not _holds(step.condition, scope):
                self._note("step-skipped", step, place)
                scope.outputs.update(dict.fromkeys(exported([step])))
            else:
                scope.outputs[step.id] = await self._perform(step, scope, place)
        except (Parked, Interrupted):
            raise
        except Exception as error:
            stop = error if isinstance(error, Stopped) else self._stop(self._entry_of(error, place))
            if stop.error:
                self._note("step-failed", step, place, error=stop.error)
            raise stop from None

    async def _perform(self, step: Step, scope: _Scope, place: str) -> Any:
        if step.targets:
            return await self._call(step, scope, place)
        if step.approve:
            return await self._approve(step, step.approve, scope, place)
        if step.fail:
            raise self._stop(_step_error("flow-error", _text(step.fail, scope), place))
        if step.flow:
            return await self._sub_flow(step, step.flow, scope, place)
        given = self._begin(step, place, lambda: value_of(step.for_each, scope.variables))
        output = None
        if step.for_each:
            output = await self._for_each(step, given, scope, place)
        elif step.repeat:
            output = await self._while(step, scope, place)
        elif step.parallel:
            await _together([self._step(branch, scope) for branch in step.parallel])
        else:
            await self._sequence(step.children, scope)
        self._note("step-succeeded", step, place)
        return output

    def _begin(self, step: Step, place: str, compute: Callable[[], Any]) -> Any:
        """The value is kept, since CEL orders a map differently in each process."""
        if place not in self._history.steps:
            self._note("step-started", step, place, value=compute())
        return self._history.steps[place].first.value

    async def _call(self, step: Step, scope: _Scope, place: str) -> Any:
        record = await self._sender.send(step, place, lambda: rendered(step.arguments, scope.variables))
        undo = step.compensate
        if undo and (record.status == "SUCCEEDED" or (record.status == "UNKNOWN" and undo.if_unknown)):
            variables = scope.variables | {"steps": scope.outputs | {step.id: record.output}}
            self.undoable.append(Undoable(place, undo, variables))
        if record.status != "SUCCEEDED":
            raise self._stop(record.error and _invocation_error(record.error, place))
        return record.output

    async def _approve(self, step: Step, approval: Approval, scope: _Scope, place: str) -> Any:
        record = self._history.steps.get(place)
        if record and record.status == "SUCCEEDED":
            return record.output
        self._go_on()
        title = encode(_text(approval.title, scope)).decode()
        self._note("step-waiting", step, place)
        await self._journal.commit()
        host, leg = self._sender.host, self._journal.leg
        task = key_of(leg, place, "task")
        expiry = None if approval.expires is None else min(now() + int(approval.expires * SECOND), 2**57)
        answer = await persistently(
            host, leg.run, lambda: tasks.ask(host.state, leg, task, place, title, expiry)
        )
        if answer is None:
            raise Interrupted
        status, decision = answer
        if status == "PENDING":
            raise Parked({task})
        if status != "APPROVED" or decision is None:
            message = f"The approval '{place}' {'was rejected' if decision else 'has expired'}"
            raise self._stop(_step_error("human-task-error", message, place, taskId=task))
        self._note("step-succeeded", step, place, value=decode(decision))
        return self._history.steps[place].output

    async def _sub_flow(self, step: Step, name: str, scope: _Scope, place: str) -> Any:
        self._within_limit(scope.depth + 1, "levels of sub-flows", place)
        params = self._sender.program.flows[name].params
        try:
            input = self._begin(
                step, place, lambda: params.accept(value_of(step.arguments, scope.variables), None)
            )
        except ConnectorError as error:
            cause = ErrorEntry.of("invalid-parameters", error.message, details=error.details)
            raise self._stop(_invocation_error(cause, place)) from None
        # A task has a stack of its own, so the depth is bounded by the run's limit and not by Python's.
        output = await asyncio.create_task(self._flow(name, input, f"{place}.", scope.depth + 1))
        self._note("step-succeeded", step, place, value=output)
        return self._history.steps[place].output

    async def _for_each(self, step: Step, items: Any, scope: _Scope, place: str) -> list[JsonObject]:
        if not is_list(items):
            raise ExpressionError("'for-each' does not give a list")
        rounds: list[JsonObject] = []
        for index, item in enumerate(items):
            inner = scope.round(place, index, **{"steps": dict(scope.outputs), step.item or "item": item})
            rounds.append(await self._round(step, inner))
        return rounds

    async def _while(self, step: Step, scope: _Scope, place: str) -> list[JsonObject]:
        scope.outputs.update(dict.fromkeys(exported(step.children)))
        rounds: list[JsonObject] = []
        while _holds(step.repeat, inner := scope.round(place, len(rounds))):
            self._within_limit(len(rounds) + 1, "rounds", place)
            rounds.append(await self._round(step, inner))
        return rounds

    async def _round(self, loop: Step, scope: _Scope) -> JsonObject:
        await self._sequence(loop.children, scope)
        return {name: scope.outputs[name] for name in exported(loop.children) if "#" not in name}

    def _within_limit(self, count: int, what: str, place: str) -> None:
        if count > (limit := self._sender.arguments.recursion_limit):
            message = f"Step '{place}' needs more than {limit} {what}"
            raise self._stop(_step_error("flow-recursion-error", message, place, recursionLimit=limit))


def rendered(template: Template | None, variables: JsonObject) -> Any:
    try:
        return value_of(template, variables)
    except ExpressionError as error:
        return ErrorEntry.of("flow-error", str(error))


async def _together(branches: list[Coroutine[Any, Any, None]]) -> None:
    """Every branch runs until it ends or must wait: a call that is on its way has to be recorded."""
    ends = [end for end in await asyncio.gather(*branches, return_exceptions=True) if end is not None]
    if interruptions := [end for end in ends if not isinstance(end, Parked | Stopped)]:
        raise interruptions[0]
    if stops := [end for end in ends if isinstance(end, Stopped)]:
        raise next((stop for stop in stops if stop.error), stops[0])
    if ends:
        raise Parked({task for end in ends if isinstance(end, Parked) for task in end.tasks})


def _holds(condition: Expression | None, scope: _Scope) -> bool:
    if condition is None:
        return True
    if type(value := condition.evaluate(scope.variables)) is not bool:
        raise ExpressionError(f"'{condition.source}' is neither true nor false")
    return value


def _text(template: Template, scope: _Scope) -> str:
    return as_text(value_of(template, scope.variables))[:LONGEST_TEXT]


def _step_error(code: str, message: str, place: str | None, **hint: Any) -> ErrorEntry:
    return ErrorEntry.of(code, message, hint={"step": place, **hint} if place else None)


def _invocation_error(cause: ErrorEntry, place: str) -> ErrorEntry:
    message = f"Step '{place}' failed: {cause.message}"
    if cause.code in ("retry-exhausted", "flow-error"):
        error = _step_error(cause.code, message, place, **cause.hint or {})
        error.cause = cause.cause
    else:
        error = _step_error("step-invocation-error", message, place)
        error.cause = cause
    return error
