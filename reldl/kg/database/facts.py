"""The facts that a database holds at a cutoff, each with the time since when it is known."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from reldl.database.clock import NEVER, Times
from reldl.database.database import Rows
from reldl.database.sql import quote
from reldl.errors import SchemaError, SourceError
from reldl.graph.graph import TemporalGraph
from reldl.kg.database.folds import End, Fold
from reldl.kg.database.names import as_text, row_names
from reldl.kg.graph import Ids
from reldl.schemas.schema import ColumnType

MOST_ROWS = 5_000_000
"""That become entities. Each takes a name and a vector."""
_CATEGORICAL = (ColumnType.CATEGORY, ColumnType.BOOLEAN, ColumnType.LIST)


@dataclass(frozen=True)
class Facts:
    """Distinct and sorted, as the names are, so nothing depends on the order of the source's rows."""

    entities: list[str]
    entity_types: list[str]
    relations: list[str]
    triples: Ids
    times: Times


@dataclass(frozen=True)
class _Cells:
    """One end of the facts that some rows state. `codes` are rows of the table `kind`, or positions among values."""

    kind: str
    rows: Rows
    codes: Ids
    since: Times
    """NEVER where there is nothing to see at the cutoff."""


def facts_at(graph: TemporalGraph, cutoff: int, folds: Sequence[Fold] = (), standing_at: int | None = None) -> Facts:
    """With `standing_at`, an earlier time, a row that has expired only since then still counts."""
    reader = _Reader(graph, cutoff, standing_at)
    found: dict[str, list[tuple[_Cells, _Cells, Times]]] = {}
    for relation, heads, tails in reader.relations(folds):
        times = np.maximum(heads.since[tails.rows], tails.since)
        if (known := np.flatnonzero(times <= cutoff)).size:
            ends = _take(heads, tails.rows[known]), _take(tails, known)
            found.setdefault(relation, []).append((*ends, times[known]))
    if not found:
        raise SourceError(
            "The database holds no facts at the cutoff. Facts come from foreign keys, categories and folds: see "
            "`reldl inspect`, and check the cutoff."
        )
    return _numbered(found, reader)


def attributes_at(graph: TemporalGraph, table: str, cutoff: int) -> Iterator[tuple[Rows, Ids]]:
    """For each foreign key and category of one table: the rows that have a value, and its rank by name."""
    reader = _Reader(graph, cutoff)
    for end in reader.attributes(table, graph.tables).values():
        cells = reader.end(table, end)
        if len((cells := _take(cells, np.flatnonzero(cells.since <= cutoff))).rows):
            codes, which = np.unique(cells.codes, return_inverse=True)
            yield cells.rows, np.argsort(np.argsort(np.array(reader.names(cells.kind, codes), object)))[which]


class _Reader:
    def __init__(self, graph: TemporalGraph, cutoff: int, standing_at: int | None = None) -> None:
        self.graph, self.db, self.cutoff = graph, graph.db, cutoff
        self._standing_at = cutoff if standing_at is None else standing_at
        self._values: dict[str, list[str]] = {}

    def relations(self, folds: Sequence[Fold]) -> Iterator[tuple[str, _Cells, _Cells]]:
        """Each relation's name, heads and tails. The heads have a cell for every row of the table, in order."""
        tables = self._unfolded(folds)
        links = [link for table in tables if (link := self._as_link(table, tables, folds))]
        tables = [table for table in tables if table not in {link.table for link in links}]
        self._check_size(tables)
        for fold in (*folds, *links):
            yield fold.relation, self.end(fold.table, fold.head), self.end(fold.table, fold.tail)
        for table in tables:
            for name, end in self.attributes(table, tables).items():
                if (relation := f"{table}.{name}") in {fold.relation for fold in folds}:
                    raise SchemaError(f"The relation {relation} exists already. Give the fold another name.")
                yield relation, self.end(table, ()), self.end(table, end)

    def attributes(self, table: str, parents: Sequence[str]) -> dict[str, End]:
        """A table's categories, and its keys to some parents, by their columns' names."""
        keys = {"+".join(s.columns): (s,) for s in self.graph.steps(table) if not s.down and s.parent in parents}
        return {**{column: column for column in self._categories(table)}, **keys}

    def names(self, kind: str, codes: Ids) -> list[str]:
        if kind in self._values:
            return [f"{kind}={self._values[kind][code]}" for code in codes]
        return row_names(self.graph, kind, codes)

    def _unfolded(self, folds: Sequence[Fold]) -> list[str]:
        """A folded table's rows would spell out the facts that are held out, so they are no entities.

        A table that a fold only passes through, such as orders, goes once nothing else points at it.
        """
        ends = {table for fold in folds for table in fold.reached}
        tables = set(self.graph.tables) - ({fold.table for fold in folds} - ends)
        passed = {table for fold in folds for table in fold.passed} - ends
        while idle := {table for table in passed & tables if not self._children(table) & tables}:
            tables -= idle
        return sorted(tables)

    def _as_link(self, table: str, tables: Sequence[str], folds: Sequence[Fold]) -> Fold | None:
        """A table that does nothing but join two rows is a relation, not a kind of entity."""
        described = self.db.schema.tables[table]
        ups = [step for step in self.graph.steps(table) if not step.down and step.parent in tables]
        if len(ups) != 2 or self._children(table) or self._categories(table) or described.static:
            return None
        if any(table in fold.reached for fold in folds):
            return None
        order = list(described.columns)
        head, tail = sorted(ups, key=lambda step: order.index(step.columns[0]))
        return Fold(table, table, (head,), (tail,))

    def _children(self, table: str) -> set[str]:
        return {step.child for step in self.graph.steps(table) if step.down}

    def _categories(self, table: str) -> list[str]:
        columns = self.db.schema.tables[table].columns
        return [name for name in self.graph.columns(table) if columns[name].type in _CATEGORICAL]

    def _check_size(self, tables: Sequence[str]) -> None:
        sizes = {table: self.db.store.row(f"SELECT count(*) FROM {self.db.store.table(table)}")[0] for table in tables}
        if sum(sizes.values()) > MOST_ROWS:
            largest = max(sizes, key=lambda table: sizes[table])
            raise SourceError(
                f"{sum(sizes.values()):,} rows would become entities, and the limit is {MOST_ROWS:,}. The largest "
                f"table is {largest}: fold it into a relation, or exclude it."
            )

    def _since(self, table: str) -> Times:
        times, expiries = self.db.times(table), self.db.expiries(table)
        return np.where((times <= self.cutoff) & (expiries is None or expiries > self._standing_at), times, NEVER)

    def end(self, table: str, end: End) -> _Cells:
        if isinstance(end, str):
            return self._column(table, end)
        rows = codes = np.arange(self.db.size(table))
        since = self._since(table)
        for step in end:  # position -1, a null or an orphan, finds the appended value
            link = self.graph.link(step)
            since = np.maximum(since, np.append(link.since, NEVER)[codes])
            codes = np.append(link.parents, -1)[codes]
            since = np.maximum(since, np.append(self._since(step.parent), NEVER)[codes])
        return _Cells(end[-1].parent if end else table, rows, codes, since)

    def _column(self, table: str, column: str) -> _Cells:
        is_list = self.db.schema.tables[table].columns[column].type is ColumnType.LIST
        values = self.db.select(table, f"t.{quote(column)}" if is_list else as_text(self.db, table, column))
        cells = values.column(0).combine_chunks()
        rows = np.asarray(pc.list_parent_indices(cells)) if is_list else np.arange(len(cells))
        cells = pc.utf8_trim_whitespace(cells.flatten() if is_list else cells)
        encoded = pc.fill_null(cells, "").dictionary_encode()
        self._values[kind := f"{table}.{column}"] = encoded.dictionary.to_pylist()
        since = self._since(table)
        if (revealed := self.db.reveals(table, column)) is not None:
            since = np.maximum(since, revealed)
        blank = np.asarray(pc.fill_null(pc.equal(cells, ""), True))
        return _Cells(kind, rows, np.array(encoded.indices, np.int64), np.where(blank, NEVER, since[rows]))


def _take(cells: _Cells, which: Rows) -> _Cells:
    return _Cells(cells.kind, cells.rows[which], cells.codes[which], cells.since[which])


def _numbered(found: dict[str, list[tuple[_Cells, _Cells, Times]]], reader: _Reader) -> Facts:
    ends = [end for parts in found.values() for part in parts for end in part[:2]]
    used = {
        kind: np.unique(np.concatenate([end.codes for end in ends if end.kind == kind]))
        for kind in sorted({end.kind for end in ends})
    }
    names = [name for kind, codes in used.items() for name in reader.names(kind, codes)]
    kinds = [kind for kind, codes in used.items() for _ in codes]
    order = sorted(range(len(names)), key=names.__getitem__)
    starts = np.cumsum([len(codes) for codes in used.values()])[:-1]
    places = dict(zip(used, np.split(np.argsort(order), starts), strict=True))

    def entities(end: _Cells) -> Ids:
        return places[end.kind][np.searchsorted(used[end.kind], end.codes)]

    relations = sorted(found)
    stated = pd.concat(
        pd.DataFrame({"head": entities(heads), "relation": number, "tail": entities(tails), "time": times})
        for number, relation in enumerate(relations)
        for heads, tails, times in found[relation]
    )
    first = stated.groupby(["head", "relation", "tail"], as_index=False)["time"].min().to_numpy(np.int64)
    return Facts([names[i] for i in order], [kinds[i] for i in order], relations, first[:, :3], first[:, 3])
