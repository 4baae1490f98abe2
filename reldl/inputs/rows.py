"""A table's columns, encoded once, and read for any rows as they were at any cutoffs."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from scipy import sparse

from reldl.database import rules
from reldl.database.clock import ALWAYS, Times
from reldl.database.database import Database, Rows
from reldl.graph.graph import TemporalGraph
from reldl.inputs.columns import BagEncoder, DateEncoder, DenseEncoder, Encoder, Floats, as_floats, fit_encoder
from reldl.inputs.values import column_values

FIT_ROWS = 200_000
"""Encoders are fitted on at most this many rows, evenly spread."""


class TableEncoder(BaseModel):
    columns: dict[str, Encoder]

    @classmethod
    def fit(cls, graph: TemporalGraph, table: str, until: int, text_model: str | None = None) -> "TableEncoder":
        """Statistics and vocabularies from what was known by `until`."""
        db = graph.db
        known = int(np.searchsorted(db.times(table), until, side="right"))
        rows = np.linspace(0, known - 1, min(known, FIT_ROWS)).astype(np.int64)
        columns = {}
        for name in graph.columns(table):
            revealed = db.reveals(table, name)
            seen = np.ma.array(rows, mask=False if revealed is None else revealed[rows] > until)
            values = column_values(db, table, name, seen)
            if encoder := fit_encoder(db.schema.tables[table].columns[name].type, values, until, text_model):
                columns[name] = encoder
        return cls(columns=columns)

    @property
    def width(self) -> int:
        """How many dense numbers a row has."""
        dense = [encoder for encoder in self.columns.values() if isinstance(encoder, DenseEncoder)]
        return sum(encoder.width + 3 * isinstance(encoder, DateEncoder) for encoder in dense)

    @property
    def tokens(self) -> int:
        return sum(encoder.width for encoder in self.columns.values() if isinstance(encoder, BagEncoder))


@dataclass(frozen=True)
class RowInputs:
    dense: Floats
    """[rows, width]"""
    bags: sparse.csr_array | None
    """[distinct, tokens]. Rows repeat within a batch, and each bag is embedded once."""
    bag_of_row: Rows | None


class EncodedTable:
    def __init__(self, db: Database, table: str, encoder: TableEncoder, only: Rows | None = None) -> None:
        """With `only`, it holds just those rows, numbered from 0."""
        some = slice(None) if only is None else only
        self._times = db.times(table)[some]
        self._dates: list[tuple[DateEncoder, NDArray[np.float64], Times | None]] = []
        dense: dict[str | None, list[Floats]] = defaultdict(list)
        bags: dict[str | None, list[sparse.csr_array]] = defaultdict(list)
        reveals: dict[str | None, Times | None] = {}
        for name, column in encoder.columns.items():
            gate, values = rules.gate(db.schema, table, name), column_values(db, table, name, only)
            reveals[gate] = None if (revealed := db.reveals(table, name)) is None else revealed[some]
            if isinstance(column, BagEncoder):
                bags[gate].append(column.bag(values))
            else:
                dense[gate].append(column.dense(values))
            if isinstance(column, DateEncoder):
                self._dates.append((column, as_floats(values), reveals[gate]))
        # Columns that become known together are stored, and masked, together.
        self._dense = [(np.hstack(parts), reveals[gate]) for gate, parts in dense.items()]
        self._bags = [(sparse.hstack(parts, format="csr"), reveals[gate]) for gate, parts in bags.items()]

    def at(self, rows: Rows, cutoffs: Times) -> RowInputs:
        parts = [np.empty((len(rows), 0), dtype=np.float32)]
        for matrix, revealed in self._dense:
            parts.append(matrix.take(rows, axis=0))
            if revealed is not None:
                parts[-1][revealed[rows] > cutoffs] = 0
        for encoder, dates, revealed in self._dates:
            seen = dates[rows] if revealed is None else np.where(revealed[rows] <= cutoffs, dates[rows], np.nan)
            own = self._times[rows]
            parts.append(encoder.distances(seen, cutoffs, np.where(own == ALWAYS, np.nan, own)))
        return RowInputs(np.concatenate(parts, axis=1), *self._bags_at(rows, cutoffs))

    def _bags_at(self, rows: Rows, cutoffs: Times) -> tuple[sparse.csr_array | None, Rows | None]:
        if not self._bags:
            return None, None
        if all(revealed is None for _, revealed in self._bags):
            distinct, bag_of_row = np.unique(rows, return_inverse=True)
            return self._bags[0][0][distinct], bag_of_row
        parts = [
            bag[rows] if revealed is None else bag[rows].multiply((revealed[rows] <= cutoffs)[:, None])
            for bag, revealed in self._bags
        ]
        return sparse.hstack(parts, format="csr"), np.arange(len(rows))


class LargeTable:
    """Encodes the rows that are asked for, from the mapped columns, so that the cost follows the examples."""

    def __init__(self, db: Database, table: str, encoder: TableEncoder) -> None:
        self._encode = partial(EncodedTable, db, table, encoder)
        self._encode(np.empty(0, dtype=np.int64))  # maps the columns now, so that threads need no query later

    def at(self, rows: Rows, cutoffs: Times) -> RowInputs:
        distinct, places = np.unique(rows, return_inverse=True)
        return self._encode(distinct).at(places, cutoffs)


def encoded_table(db: Database, table: str, encoder: TableEncoder) -> EncodedTable | LargeTable:
    return (LargeTable if db.is_large(table) else EncodedTable)(db, table, encoder)
