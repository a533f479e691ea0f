"""The SQL that reads an entity's records."""

from collections.abc import Iterable, Sequence
from typing import Any

from ..query import Filter, Query, bad_cursor
from .backend import Statement
from .columns import LARGEST_INTEGER, Column
from .conditions import LISTED, Conditions
from .ordering import Term, after, order_by, terms_of
from .tables import Table, Tables


class Select(Conditions):
    """Builds one statement. Its rows end with the keys of the columns that the query's relations join on."""

    def __init__(self, tables: Tables, table: Table, query: Query) -> None:
        super().__init__(tables, table)
        self.query, self._projection = query, table.projection(query.fields)
        self._joined = [
            table.columns[field] for each in query.related.values() for field in each.relation.join
        ]

    def records(self, start: str, keys: Sequence[str] = (), end: str = "") -> Statement:
        return self.statement(start, self._projection, [*keys, *map(self.key, self._joined)], end)

    def verdicts(self, conditions: Sequence[Filter]) -> str:
        """A key with a 1 for each condition that holds, and a 0 for each other."""
        return " || ".join(f"case when {self.where(each)} then '1' else '0' end" for each in conditions)

    def get(self, id: Any, judged: Sequence[Filter] = ()) -> Statement:
        """With `judged`, it finds any record, and the first key has their verdicts."""
        where = self.identified(id)
        if self.query.where and not judged:
            where += f" and {self.where(self.query.where)}"
        keys = [self.verdicts(judged)] if judged else []
        return self.records("select", keys, f"from {self.table.source} where {where} limit 1")

    def by_keys(self, keys: Sequence[Sequence[Any]], judged: Sequence[Filter]) -> Statement:
        """In the keys' order. The first key has the verdicts."""
        return self.listed(keys, [self.verdicts(judged)])

    def listed(self, wanted: Sequence[Sequence[Any]], keys: Sequence[str]) -> Statement:
        source, joins = self.among(self.table.keys, wanted)
        return self.records("select", keys, f"from {source} where {joins} order by {LISTED}.n")

    def page(self, *, sequel: bool = False) -> tuple[Statement, bool]:
        """One row more than was asked for. The first keys are the order's, where the table has a key.
        With `total`, the next key is the count in that extra row, and null in the others.

        No index can seek to "past this value, or null". So a page that may cross from values to nulls, or
        back, stops there, and says that it has a `sequel`, which reads the other side.
        """
        table, query = self.table, self.query
        terms, joins = terms_of(self, query.order)
        rest, lead, has_sequel = self.filtered(query.where, joins), terms[0], False
        if sequel:
            rest += f" and {lead.target} is {'not ' if lead.descending else ''}null"
        elif query.after is not None and table.keys:
            position = self._position(query.after)
            has_sequel = lead.nullable and (position[0] is None) == lead.descending
            if position[0] is None:
                rest += f" and {lead.target} is null and {after(self, terms[1:], position[1:])}"
            else:
                rest += f" and {after(self, [lead._replace(nullable=False), *terms[1:]], position)}"
        rest += f" order by {order_by(terms)}"
        offset = query.offset if table.keys else offset_of(query)
        read, keys = self._order_keys(terms if table.keys else [])
        if query.total:  # a page that is not full may show its total without a count
            keys.append(f"case when row_number() over () > {query.first} then {self._count()} end")
        statement = self._of_rows(read, keys, rest, query.first + 1, offset)
        return statement._replace(reads_all=True) if query.total else statement, has_sequel

    def _order_keys(self, terms: Sequence[Term]) -> tuple[list[str], list[str]]:
        """What a subquery must select, and the terms' keys in the query around it."""
        alias, keys = self.table.alias, list[str]()
        read = self._read(term.column for term in terms if term.alias == alias)
        for index, term in enumerate(terms):
            if term.alias == alias:
                keys.append(self.backend.key(term.column.position(alias)))
            else:
                read.append(f'{term.column.position(term.alias)} as "#k{index}"')
                keys.append(self.backend.key(f'"#k{index}"'))
        return read, keys

    def _of_rows(self, read: list[str], keys: list[str], rest: str, limit: int, offset: int = 0) -> Statement:
        """Finds the rows first, or PostgreSQL would build a record of each row that it sorts or skips.

        Without the outer limit it would build each record twice. Given a limit as a value, it would plan the
        statement again on each use.
        """
        shown = self.table.projection(self.query.fields, joined=True)
        rows = f"select {', '.join(read) or 1} {rest} limit {limit}{f' offset {offset}' if offset else ''}"
        end = f"from ({rows}) as {self.table.alias}{shown.join} limit {limit}"
        return self.statement("select", shown, [*keys, *map(self.key, self._joined)], end)

    def _read(self, more: Iterable[Column] = ()) -> list[str]:
        """What a subquery must select, for the records to be built from it."""
        columns = dict.fromkeys([column.name for column in (*self._projection.columns, *self._joined, *more)])
        return [f"{self.table.alias}.{name}" for name in columns]

    def _position(self, position: list[Any]) -> list[Any]:
        try:
            return [self.backend.from_cursor(key) for key, _ in zip(position, self.query.order, strict=True)]
        except ValueError:
            raise bad_cursor() from None

    def total(self) -> Statement:
        return self.statement("select", self.table.projection(()), [self._count()])._replace(reads_all=True)

    def _count(self) -> str:
        """SQLite counts a whole table much faster where the count stands alone, without a condition."""
        rest = self.filtered(self.query.where) if self.query.where else f"from {self.table.source}"
        return f"(select count(*) {rest})"

    def related(
        self, fields: Sequence[str], parents: Sequence[Sequence[Any]], most: int, *, each: bool
    ) -> Statement:
        """The first rows whose `fields` match a parent's keys: `most` in all, or of `each` parent.

        The first key is the parent's index.
        """
        source, matched = self.among([self.table.columns[field] for field in fields], parents)
        terms, joins = terms_of(self, self.query.order)
        read, keys, order = [f'{LISTED}.n as "#parent"', *self._read()], ['"#parent"'], order_by(terms)
        rest = f"from {source}{joins} where {matched} and {self.where(self.query.where)}"
        if not each:
            return self._of_rows(read, keys, f"{rest} order by {LISTED}.n{order and f', {order}'}", most)
        read.append(f'row_number() over (partition by {LISTED}.n{order and f" order by {order}"}) as "#rank"')
        ranked = f"(select {', '.join(read)} {rest}) as {self.table.alias}"
        return self.records("select", keys, f'from {ranked} where "#rank" <= {most} order by "#rank"')

    def counts(self, fields: Sequence[str], parents: Sequence[Sequence[Any]]) -> Statement:
        """As `related`. The second key is the number of the parent's rows."""
        source, matched = self.among([self.table.columns[field] for field in fields], parents)
        rest = f"from {source} where {matched} and {self.where(self.query.where)} group by {LISTED}.n"
        return self.statement("select", self.table.projection(()), [f"{LISTED}.n", "count(*)"], rest)


def offset_of(query: Query) -> int:
    """A table without a key has no position but a count of rows."""
    match query.after:
        case None:
            return query.offset
        case [offset] if type(offset) is int and 0 <= offset <= LARGEST_INTEGER // 2:
            return offset
        case _:
            raise bad_cursor()
