"""A table's encoded columns as the one dense matrix that PyG's layers take."""

from dataclasses import dataclass

import numpy as np

from reldl.database import rules
from reldl.database.clock import Times
from reldl.database.database import Rows
from reldl.graph.graph import TemporalGraph
from reldl.inputs.columns import DateEncoder, Floats
from reldl.inputs.rows import EncodedTable, TableEncoder

BAG_WIDTH = 32
"""A category or text with more tokens than this is projected at random onto this many numbers."""


@dataclass(frozen=True)
class _Column:
    encoded: EncodedTable
    projection: Floats
    """[tokens, at most BAG_WIDTH]"""
    place: slice
    late: bool
    """Whether its values are known later than their rows."""
    is_date: bool

    def at(self, rows: Rows, cutoffs: Times) -> Floats:
        inputs = self.encoded.at(rows, cutoffs)
        return inputs.dense if inputs.bags is None else (inputs.bags @ self.projection)[inputs.bag_of_row]


class Features:
    """Column 0 is all ones, so that a table with no inputs has a width and a sum counts rows."""

    def __init__(self, graph: TemporalGraph, table: str, fit_until: int) -> None:
        self._width, self._columns = 1, []
        for name, encoder in TableEncoder.fit(graph, table, fit_until).columns.items():
            alone = TableEncoder(columns={name: encoder})
            place = slice(self._width, self._width + alone.width + min(alone.tokens, BAG_WIDTH))
            late = rules.gate(graph.db.schema, table, name) is not None
            encoded = EncodedTable(graph.db, table, alone)
            self._columns.append(
                _Column(encoded, _projection(alone.tokens), place, late, isinstance(encoder, DateEncoder))
            )
            self._width = place.stop

    def matrix(self, rows: Rows, seen_at: Times, dates_from: int) -> Floats:
        """Late values as they were at `seen_at`, and other dates by their distance from `dates_from`."""
        x = np.ones((len(rows), self._width), dtype=np.float32)
        for column in self._columns:
            x[:, column.place] = column.at(rows, seen_at if column.late else np.full(len(rows), dates_from))
        return x

    def changes(self, rows: Rows, cutoffs: Times) -> list[tuple[slice, Floats]]:
        """The parts of the matrix that depend on the cutoff."""
        return [(c.place, c.at(rows, cutoffs)) for c in self._columns if c.late or c.is_date]


def _projection(tokens: int) -> Floats:
    if tokens <= BAG_WIDTH:
        return np.eye(tokens, dtype=np.float32)
    return (np.random.default_rng(0).standard_normal((tokens, BAG_WIDTH)) / BAG_WIDTH**0.5).astype(np.float32)
