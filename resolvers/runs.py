"""Flows, runs and their events. A caller sees only the runs that it started, and the owner sees all."""

import asyncio
import base64
import re
import time
import uuid
from collections import defaultdict
from collections.abc import AsyncGenerator
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec

from ..connectors.call import PageInfo
from ..errors.classify import ConnectorError
from ..errors.entry import AppError, Detail, quoted
from ..flows.history import Arguments, Event, History, decode_arguments, numbered
from ..flows.load import Flow
from ..flows.views import Run, RunEvent, event_view, iso, outcome_of, run_view, terminal_event
from ..project.values import JsonObject, encode, is_object
from ..state import runs as stored
from ..state.database import Row
from ..state.runs import Leg, RunRow, now
from . import access
from .context import Context
from .idempotency import caller_key, digest
from .lookup import not_found

DEFAULT_RECURSION_LIMIT, HIGHEST_RECURSION_LIMIT = 25, 1000
DEFAULT_PAGE_SIZE, LARGEST_PAGE = 50, 500
LONGEST_WAIT = 25
MOST_REPLAYED = 1000
LONGEST_STARTER = 600  # characters of up to 4 bytes, in a PostgreSQL index entry of 2,704
# A run may be going on in another process, so it is read again: less often, the longer it has been quiet.
SHORTEST_POLL, LONGEST_POLL = 0.2, 2.0

ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.:@-]{0,127}")


class RunPage(msgspec.Struct, rename="camel"):
    data: list[Run]
    page_info: PageInfo


def bad_argument(name: str, requirement: str) -> AppError:
    message = f"{name} must be {requirement}"
    return AppError("invalid-parameters", message, details=[Detail([name], message)])


def list_flows(context: Context) -> list[JsonObject]:
    access.require_credentials(context)
    return [
        {
            "name": flow.name,
            "description": flow.description,
            "environments": [name for name in flow.environments if access.sees_environment(context, name)],
            "input": flow.input,
        }
        for flow in context.runtime.flows.values()
        if access.sees_flow(context, flow)
    ]


async def create_run(
    context: Context,
    flow: str,
    env: str | None = None,
    input: Any = None,
    run_id: str | None = None,
    recursion_limit: int | None = None,
) -> Run:
    return await _view(context, await _start(context, flow, env, input, run_id, recursion_limit))


async def run_flow(
    context: Context,
    flow: str,
    env: str | None = None,
    input: Any = None,
    run_id: str | None = None,
    recursion_limit: int | None = None,
) -> Any:
    """The flow's output. A failed run raises its error."""
    id = (await _start(context, flow, env, input, run_id, recursion_limit)).id
    try:
        run = await _finished(context, id, context.deadline)
    except AppError as error:  # the run goes on, so starting it again is not safe
        error.entry.retryable, error.entry.hint = False, {"runId": id}
        raise
    if run.finished_at is None:
        message = "The request timed out (limits.request-timeout), and the run goes on"
        error = AppError("timeout", message, retryable=False, hint={"runId": id})
        error.entry.suggestion = "Read the run by hint.runId. Do not start it again."
        raise error
    outcome = outcome_of(run)
    if outcome.error:
        raise AppError.from_entry(outcome.error)
    return outcome.output


async def get_run(context: Context, id: str, wait: int = 0) -> Run:
    if not 0 <= wait <= LONGEST_WAIT:
        raise bad_argument("wait", f"from 0 to {LONGEST_WAIT} seconds")
    until = min(asyncio.get_running_loop().time() + wait, context.deadline - SHORTEST_POLL)
    return await _view(context, await _finished(context, id, until))


async def list_runs(
    context: Context,
    flow: str | None = None,
    status: str | None = None,
    first: int = DEFAULT_PAGE_SIZE,
    after: str | None = None,
    *,
    steps: bool = True,
) -> RunPage:
    """Newest first. Without `steps`, the runs' events and the outputs in them are not read."""
    access.require_credentials(context)
    if first < 0:
        raise bad_argument("first", "at least 0")
    if first > LARGEST_PAGE:
        raise AppError("quota-exceeded", f"first is more than {LARGEST_PAGE}, the most runs in a page")
    if flow is not None and not flow.isprintable():
        raise bad_argument("flow", "a flow's name")
    state, caller = context.runtime.state, context.caller
    wanted = {"flow": flow, "status": status, "starter": None if caller.is_owner else caller.id}
    equal = {column: value for column, value in wanted.items() if value is not None}
    found = await stored.list_runs(state, equal, _position(after), first + 1)
    page = found[:first]
    events: defaultdict[str, list[Row]] = defaultdict(list)
    for row in await stored.read_events(state, [run.id for run in page]) if page and steps else ():
        events[row[0]].append(row)
    cursor = (
        base64.urlsafe_b64encode(f"{page[-1].created_at} {page[-1].id}".encode()).decode() if page else None
    )
    views = [run_view(run, History(events[run.id]), outputs=caller.is_owner) for run in page]
    return RunPage(views, PageInfo(len(found) > first, cursor))


async def cancel_run(context: Context, id: str) -> Run:
    """Returns at once, while the run rolls back. A finished run stays as it is."""
    await find_run(context, id)
    dispatch(context, await stored.cancel(context.runtime.state, id))
    if context.runtime.runner:
        context.runtime.runner.cancel(id)
    return await get_run(context, id)


async def retry_undo(context: Context, id: str, include_unknown: bool = False) -> Run:
    access.require_owner(context)
    state, run = context.runtime.state, await find_run(context, id)
    history = History(await stored.read_events(state, [id]))
    failed = {step: history.undos[step] for step in history.failed_undos} if run.finished_at else {}
    if not failed:
        raise AppError("conflict", "The run has not ended with a failed undo")
    steps = [step for step, undo in failed.items() if include_unknown or undo.repeatable or not undo.doubted]
    if not steps:
        message = "The failed undos may have been applied. If you know that they were not, set includeUnknown"
        raise AppError("conflict", message, hint={"steps": list(failed)})
    leg = Leg(id, run.created_at, run.leg)
    events = encode([Event("undo-retried", step, undo=True) for step in steps]).decode()
    if await stored.reopen(state, leg, history.length + 1, events):
        dispatch(context, leg)
    return await get_run(context, id)


async def run_events(context: Context, id: str, after: int | None = None) -> AsyncGenerator[RunEvent]:
    """The events after the one with the id `after`. The last is always `succeeded` or `error`."""
    if (seen := after or 0) < 0:
        raise bad_argument("after", "at least 0")
    last, quiet_since = None, time.monotonic()
    while True:
        changed = _signal(context, id, only_finish=False)
        run = await find_run(context, id)  # before its events, so that a finished run has them all
        events = list(numbered(await stored.read_events(context.runtime.state, [id], last or 0)))
        resuming, last = last is None, events[-1][0] if events else last or 0
        if resuming and not last - MOST_REPLAYED <= seen <= last:
            seen = min(max(seen, last - MOST_REPLAYED), last)
            yield RunEvent(seen, "stream-gap", iso(now()))
        for number, event in events:
            if number > seen and event.type != "finished":  # after retryUndo, a run finishes again
                yield event_view(number, event)
        if run.finished_at is not None:
            yield terminal_event(last, run)
            return
        quiet_since = time.monotonic() if events else quiet_since
        await _pause(changed, quiet_since)


async def find_run(context: Context, id: str) -> RunRow:
    """Another caller's run looks like no run. Without credentials, the run's random id is the proof."""
    run = await stored.read_run(context.runtime.state, id) if ID.fullmatch(id) else None
    if run is None or not (context.caller.is_owner or run.starter == context.caller.id):
        access.require_credentials(context)
        raise AppError("not-found", f"Unknown run {quoted(id)}")
    return run


def dispatch(context: Context, leg: Leg | None) -> None:
    if leg and context.runtime.runner:
        context.runtime.runner.dispatch(leg)


async def _start(
    context: Context, name: str, env: str | None, input: Any, run_id: str | None, limit: int | None
) -> RunRow:
    runtime, caller = context.runtime, context.caller
    if name not in runtime.flows or runtime.runner is None:
        raise not_found(context, "flow", name, runtime.flows, partial(access.sees_flow, context))
    flow = runtime.flows[name]
    if env is None:
        env = flow.environments[0] if len(flow.environments) == 1 else runtime.project.default_environment
    accepted = _accepted(flow, input)
    declared = env if env in flow.environments else None
    # `allow:` must see what the steps will see. A bad input is told only to those who may run the flow.
    claims = access.may_run(
        context, flow, declared or "", input if isinstance(accepted, AppError) else accepted
    )
    if declared is None:
        envs = [each for each in flow.environments if access.sees_environment(context, each)]
        message = f"The flow '{name}' " + (
            "needs an env" if env is None else f"does not run in {quoted(env)}"
        )
        raise AppError("undeclared-environment", message, hint={"candidates": {"envs": envs}})
    if isinstance(accepted, AppError):
        raise accepted
    limit = DEFAULT_RECURSION_LIMIT if limit is None else limit
    if not 1 <= limit <= HIGHEST_RECURSION_LIMIT:
        raise bad_argument("recursionLimit", f"from 1 to {HIGHEST_RECURSION_LIMIT}")
    if len(caller.id) > LONGEST_STARTER:
        raise AppError(
            "quota-exceeded", f"The token's iss and sub are more than {LONGEST_STARTER} characters"
        )
    key = caller_key(context) if run_id is None else None
    if key and caller.kind == "anonymous":  # they all share one identity, and a run's id is their proof
        key = digest([key, name, declared, accepted])
    if run_id is not None:
        access.require_credentials(context)
        if not ID.fullmatch(run_id):
            raise bad_argument(
                "runId", "1 to 128 letters, digits and '_.:@-', and start with a letter or digit"
            )
    run = RunRow(run_id or key or str(uuid.uuid4()), name, declared, caller.id, now(), "", "")
    arguments = Arguments(accepted, claims, limit, context.request_id)
    try:
        return await runtime.runner.create(runtime.project, runtime.flows, run, arguments)
    except AppError as error:
        if key is None or error.entry.code != "run-id-exists":
            raise
    first = await find_run(context, key)
    if (first.flow, first.env, decode_arguments(first.arguments).input) != (name, env, arguments.input):
        raise AppError("conflict", "This Idempotency-Key was already used for another request")
    return first


def _accepted(flow: Flow, input: Any) -> JsonObject | AppError:
    if input is not None and not is_object(input):
        return bad_argument("input", "an object")
    try:
        return flow.params.accept(input, None)
    except ConnectorError as error:
        return AppError("invalid-parameters", error.message, details=error.details)


async def _view(context: Context, run: RunRow) -> Run:
    history = History(await stored.read_events(context.runtime.state, [run.id]))
    return run_view(run, history, outputs=context.caller.is_owner)


async def _finished(context: Context, id: str, until: float) -> RunRow:
    """The run once it has finished, or as it is at `until`."""
    clock, began = asyncio.get_running_loop().time, time.monotonic()
    while True:
        finished = _signal(context, id, only_finish=True)
        run = await find_run(context, id)
        if run.finished_at is not None or clock() >= until:
            return run
        await _pause(finished, began, until - clock())


def _signal(context: Context, id: str, *, only_finish: bool) -> asyncio.Event:
    runner = context.runtime.runner
    return runner.signals.next(id, only_finish=only_finish) if runner else asyncio.Event()


async def _pause(signal: asyncio.Event, quiet_since: float, at_most: float = LONGEST_POLL) -> None:
    period = max(SHORTEST_POLL, (time.monotonic() - quiet_since) / 5)
    with suppress(TimeoutError):
        async with asyncio.timeout(min(period, LONGEST_POLL, at_most)):
            await signal.wait()


def _position(cursor: str | None) -> tuple[int, str]:
    if cursor is None:
        return 2**62, ""
    with suppress(ValueError):
        created_at, id = base64.urlsafe_b64decode(cursor).decode().split(" ")
        if ID.fullmatch(id) and 0 <= int(created_at) < 2**62:
            return int(created_at), id
    raise bad_argument("after", "the endCursor of a page of runs")
