"""Fills in the relations to other connectors, a level at a time, so that one call can serve a whole page.

Each distinct payload is projected once, and put into its records as finished JSON.
"""

import asyncio
from collections.abc import AsyncGenerator, Hashable, Iterator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from itertools import chain
from types import NoneType
from typing import Any, NamedTuple, cast

from msgspec import Raw
from msgspec.structs import replace

from ...errors.entry import AppError
from ...project.values import JsonObject, encode, is_list, is_object
from ...resolvers.context import Context
from ..types.fields import Remote, wiring_of
from ..types.payloads import Payload
from .inputs import Rejected, Variables
from .loader import Loader, Outcome
from .plan import Resolve, calling
from .projection import Projection
from .scope import SCOPE
from .selection import Selected
from .targets import Keys, Target, decoded
from .walk import variant_of

MOST_REFUSALS = 1000  # that one payload reports

Refusals = list[tuple[list[Any], AppError]]  # each with its path, from a payload down

_PLAIN_KEYS = {int, str, NoneType}  # each equals only itself, where 1 equals 1.0 and true


class _Finished(NamedTuple):
    json: Raw | None
    refusals: Refusals


@dataclass(slots=True)
class Filled:
    """A payload whose data is decoded, and what its relations have added to it."""

    payload: Payload
    refusals: Refusals
    size: int = 0


class Joins:
    """Those below one payload. Make it before the payload's projection, since it changes the selection."""

    def __init__(self, payload: Selected) -> None:
        routes = list(_routes(payload, ()))
        taken = {name for each in _below(payload) for name in (each.source, each.key)}
        taken |= {name for route in routes for name in cast(Remote, route[-1].wiring.remote).relation.fields}
        self.joins = [_Join(route, taken) for route in routes]

    async def fill(
        self, loader: Loader, variables: Variables, on: str | None, payloads: list[Payload]
    ) -> list[Filled]:
        filled = [Filled(replace(each, data=decoded(each)), []) for each in payloads]
        if len(self.joins) == 1:
            await self.joins[0].fill(loader, variables, on, filled)
        else:
            await asyncio.gather(*(join.fill(loader, variables, on, filled) for join in self.joins))
        return filled


class _Join:
    """`route` leads from a payload's `data` down to the relation's field."""

    def __init__(self, route: tuple[Selected, ...], taken: set[str]) -> None:
        *self._route, self._field = route
        field, payload = self._field, replace(self._field)
        self._remote = cast(Remote, field.wiring.remote)
        self._inner = Joins(payload)
        self._target, self._project = Target(payload, self._remote), Projection(payload)
        field.source, field.children, field.definition = field.key, None, field.definition.as_json
        while field.source in taken:  # the key itself where it can be, which spares the projection a step
            field.source += "+"
        taken.add(field.source)

    async def fill(self, loader: Loader, variables: Variables, on: str | None, filled: list[Filled]) -> None:
        """A page has many records and few keys, so as little as possible is done for each record."""
        holders = [self._holders(each.payload) for each in filled]
        spellings = [self._spellings(records) for records in holders]
        key_of, keys = self._keys(dict(zip(chain(*spellings), chain(*holders), strict=True)))
        finished = await self._load(loader, variables, on, keys) if keys else {}
        results = {spelling: finished[key].json for spelling, key in key_of.items()}
        refused = {spelling: found for spelling, key in key_of.items() if (found := finished[key].refusals)}
        source, total = self._field.source, 0
        for each, records, spelt in zip(filled, holders, spellings, strict=True):
            placed = list(map(results.get, spelt))
            for record, json in zip(records, placed, strict=True):
                record[source] = json
            size = sum(map(len, filter(None, placed)))
            each.size += size
            total += size
            if refused:
                self._report(each, dict(zip(map(id, records), map(refused.get, spelt), strict=True)))
        # `_finish` has already counted one copy of each result.
        loader.spend(total - sum(len(each.json or b"") for each in finished.values()))

    def _holders(self, payload: Payload) -> list[JsonObject]:
        """The records that have the relation."""
        values: list[Any] = [{"data": payload.data}]
        for step, below in zip(self._route, [*self._route[1:], self._field], strict=True):
            values = [held.get(step.source) for held in values]
            for _ in range(step.definition.list_depth):
                values = [item for value in values if type(value) is list for item in cast(list[Any], value)]
            values = [value for value in values if type(value) is dict]
            if step.definition.is_abstract:
                values = [value for value in values if variant_of(step.definition, value) == below.parent]
        return values

    def _spellings(self, records: list[JsonObject]) -> list[Hashable]:
        """Equal for the records whose keys are written alike."""
        names = self._remote.relation.fields
        if len(names) == 1:
            values: list[Any] = [record.get(names[0]) for record in records]
            if _PLAIN_KEYS.issuperset(map(type, values)):
                return values
        return [encode([record.get(name) for name in names]) for record in records]

    def _keys(self, samples: Mapping[Hashable, JsonObject]) -> tuple[dict[Hashable, Hashable], Keys]:
        """The key of each spelling that has no null, and the values of each key."""
        key_of: dict[Hashable, Hashable] = {}
        keys: dict[Hashable, list[Any]] = {}
        for spelling, record in samples.items():
            if None not in (values := [record.get(name) for name in self._remote.relation.fields]):
                key, keys[key] = self._target.key(values)
                key_of[spelling] = key
        return key_of, keys

    def _report(self, filled: Filled, by_record: Mapping[int, Refusals | None]) -> None:
        for path, record in _located({"data": filled.payload.data}, self._route, ()):
            if (refusals := by_record.get(id(record))) and len(filled.refusals) < MOST_REFUSALS:
                filled.refusals += [([*path, self._field.key, *rest], error) for rest, error in refusals]

    async def _load(
        self, loader: Loader, variables: Variables, on: str | None, keys: Keys
    ) -> dict[Hashable, _Finished]:
        on = on if self._remote.stays else _binding(on, self._remote.relation.alias, loader.context)
        try:
            outcomes = await self._target.load(loader, variables, on, keys)
        except (AppError, Rejected) as error:
            outcomes = dict.fromkeys(
                keys, error.as_error("arguments") if isinstance(error, Rejected) else error
            )
        return await self._finish(loader, variables, on, outcomes)

    async def _finish(
        self, loader: Loader, variables: Variables, on: str | None, outcomes: Mapping[Hashable, Outcome]
    ) -> dict[Hashable, _Finished]:
        finished = {
            key: _Finished(None, [([], each)]) for key, each in outcomes.items() if isinstance(each, AppError)
        }
        payloads = {key: each for key, each in outcomes.items() if isinstance(each, Payload)}
        if self._inner.joins:
            filled = await self._inner.fill(loader, variables, on, list(payloads.values()))
        else:
            filled = [Filled(each, []) for each in payloads.values()]
        for key, each in zip(payloads, filled, strict=True):
            json = self._project(each.payload, loader.context, loader.room + each.size)
            loader.spend(len(json) - each.size)
            finished[key] = _Finished(json, each.refusals)
        return finished


def joining(root: Selected) -> Resolve | None:
    """A root field's resolver that fills in its relations too. None where it selects none."""
    if next(_routes(root, ()), None) is None:
        return None
    joins, resolve = Joins(root), calling(root)
    on_keyword = wiring_of(root.definition.field.args["on"], "on").source

    async def joined(payload: Payload, variables: Variables) -> Payload:
        scope, on = SCOPE.get(), root.arguments(variables).get(on_keyword)
        [filled] = await joins.fill(scope.loader, variables, on, [payload])
        for path, error in filled.refusals[:MOST_REFUSALS]:
            scope.report(error, path=[root.key, *path])
        return filled.payload

    async def resolve_joined(context: Context, variables: Variables) -> Payload:
        if root.parent == "Mutation":
            SCOPE.get().loader.clear()
        return await joined(await resolve(context, variables), variables)

    async def follow_joined(context: Context, variables: Variables) -> AsyncGenerator[Payload]:
        async with aclosing(resolve(context, variables)) as payloads:
            async for payload in payloads:
                timeout = context.runtime.project.settings.limits.request_timeout
                context.deadline = asyncio.get_running_loop().time() + timeout
                yield await joined(payload, variables)

    return follow_joined if root.parent == "Subscription" else resolve_joined


def _binding(on: str | None, alias: str | None, context: Context) -> str | None:
    """Another connector's connection in the same environment."""
    environment = on.partition("/")[0] if on else context.runtime.project.default_environment
    return f"{environment}/{alias}" if alias else environment


def _routes(selected: Selected, above: tuple[Selected, ...]) -> Iterator[tuple[Selected, ...]]:
    for child in selected.children or ():
        if child.wiring.remote:
            yield *above, child
        elif child.children:
            yield from _routes(child, (*above, child))


def _below(selected: Selected) -> Iterator[Selected]:
    for child in selected.children or ():
        if not child.wiring.remote:
            yield child
            yield from _below(child)


def _located(value: Any, route: Sequence[Selected], path: tuple[Any, ...]) -> Iterator[tuple[Any, Any]]:
    """The values at the route's end, each with its path. `_holders` spares a join without refusals this."""
    if is_list(value):
        for index, item in enumerate(value):
            yield from _located(item, route, (*path, index))
    elif not route:
        yield path, value
    elif is_object(value):
        yield from _located(value.get(route[0].source), route[1:], (*path, route[0].key))
