"""Adds related records to their parents, with one statement for each relation that a query follows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ...project.values import encode
from ..call import Owners
from ..query import Query, Related
from .backend import Found, Session
from .failures import too_large
from .statements import Builder
from .tables import Table, Tables


class Relations(NamedTuple):
    session: Session
    tables: Tables
    owners: Owners | None
    limit: int  # bytes

    async def attach(self, table: Table, query: Query, found: Found) -> list[str]:
        """Records stay JSON text throughout: each result goes in before the closing brace."""
        records = found.records
        if not records:
            return records
        joins = [table.entity.relations[related.relation].join for related in query.related.values()]
        keys = iter(found.keys[len(found.keys) - sum(map(len, joins)) :])
        for (name, related), join in zip(query.related.items(), joins, strict=True):
            parents = list(zip(*(next(keys)[: len(records)] for _ in join), strict=True))
            results = await self._results(table, related, parents)
            label = encode(name).decode()
            # Many parents may share one result, so the size is checked before it is copied to each.
            if sum(map(len, records)) + sum(map(len, results)) + len(label) * len(records) > self.limit:
                raise too_large(self.limit)
            records = [
                f"{record[:-1]}{'' if record == '{}' else ','}{label}:{result}}}"
                for record, result in zip(records, results, strict=True)
            ]
        return records

    async def _results(self, table: Table, related: Related, parents: Sequence[tuple[Any, ...]]) -> list[str]:
        relation, query = table.entity.relations[related.relation], related.query
        groups: dict[tuple[Any, ...], list[str]] = {key: [] for key in parents if None not in key}
        if groups:
            other = self.tables[relation.entity]
            statement = Builder(self.tables, other, query, self.owners).related(
                list(relation.join.values()),
                list(zip(*groups, strict=True)),
                query.first if relation.many else 1,
            )
            found = await self.session.fetch(statement)
            by_index = list(groups.values())
            for index, record in zip(found.keys[0], await self.attach(other, query, found), strict=True):
                by_index[int(index)].append(record)
        start, end, nothing = ("[", "]", "[]") if relation.many else ("", "", "null")
        texts = {key: f"{start}{','.join(group)}{end}" for key, group in groups.items() if group}
        return [texts.get(key, nothing) for key in parents]
