"""From a view's tables to what networks read, through the column encoders."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel
from scipy import sparse

from reldl.analytics.learning.features import Features
from reldl.analytics.learning.structure import Structure
from reldl.analytics.views.view import View
from reldl.database.database import Rows
from reldl.errors import ModelError
from reldl.graph.graph import TemporalGraph
from reldl.inputs.columns import BagEncoder, DateEncoder, Encoder, VectorEncoder, as_floats, fit_encoder
from reldl.inputs.rows import FIT_ROWS
from reldl.inputs.values import column_values
from reldl.schemas.schema import ColumnType

Hidden = Collection[tuple[str, str]]
"""Tables and columns that are no input."""


class Reading(BaseModel):
    type: ColumnType | None
    encoder: Encoder
    length: float | None = None
    """Of a typical row, for a vector that is kept sparse."""


Fitted = dict[str, dict[str, Reading]]
"""By table and column."""


class Columns:
    """The input columns of some rows, as they were at the view's cutoff."""

    def __init__(self, view: View, table: str | None, rows: Rows | None, size: int, hidden: Hidden) -> None:
        self.size, self._table, self._cutoff = size, table or "", view.moment.cutoff
        self._values: dict[str, tuple[ColumnType | None, pa.Array]] = {}
        if table is None or rows is None:
            return
        for name in TemporalGraph(view.db, hidden, undated=True).columns(table):
            unseen = ~view.moment.known(table, [name])[rows]
            values = column_values(view.db, table, name).take(np.ma.array(rows, mask=unseen))
            self._values[name] = (view.db.schema.tables[table].columns[name].type, values)

    def encoded(self, fitted: Fitted, training: Rows | None = None) -> Features:
        """Unless `fitted` has this table, it gains it, from the `training` positions or by default from all."""
        if self._table not in fitted:
            rows = np.arange(self.size) if training is None else training
            rows = rows[:: len(rows) // FIT_ROWS + 1]
            found = {name: self._fit(kind, values.take(rows)) for name, (kind, values) in self._values.items()}
            fitted[self._table] = {name: reading for name, reading in found.items() if reading}
        out = Features.of(np.empty((self.size, 0)))
        for name, reading in fitted[self._table].items():
            kind, values = self._values.get(name, (None, None))
            if kind is not reading.type:
                raise ModelError(
                    f"The model reads {self._table}.{name} as a {reading.type}, and the source has no such input. "
                    "Add it, set its type in a schema file, or train again."
                )
            out = out.beside(self._read(reading, values))
        return out

    def _fit(self, kind: ColumnType | None, seen: pa.Array) -> Reading | None:
        if not len(seen) or (encoder := fit_encoder(kind, seen, self._cutoff)) is None:
            return None
        if isinstance(encoder, VectorEncoder):
            numbers = np.nan_to_num(as_floats(seen.flatten()), posinf=0, neginf=0)
            if 0 < np.count_nonzero(numbers) < len(numbers) / 4:
                return Reading(type=kind, encoder=encoder, length=float(np.linalg.norm(numbers)) / len(seen) ** 0.5)
        return Reading(type=kind, encoder=encoder)

    def _read(self, reading: Reading, values: pa.Array) -> Features:
        encoder = reading.encoder
        if reading.length:
            return _bag(values, encoder.width, reading.length)
        if isinstance(encoder, BagEncoder):
            return Features.of(encoder.bag(values))
        if isinstance(encoder, DateEncoder):
            cutoffs, undated = np.full(self.size, self._cutoff), np.full(self.size, np.nan)
            ages = encoder.distances(as_floats(values), cutoffs, undated)
            return Features.of(np.hstack([encoder.dense(values), ages]))
        return Features.of(encoder.dense(values))


def _bag(values: pa.Array, width: int, scale: float) -> Features:
    """A vector that is mostly zeros. Centring it, as its encoder would, makes it dense."""
    numbers, rows = np.nan_to_num(as_floats(values.flatten()), posinf=0, neginf=0), pc.list_parent_indices(values)
    filled, rows = np.flatnonzero(numbers), np.asarray(rows)
    places = filled - np.searchsorted(rows, rows[filled])
    filled, places = filled[places < width], places[places < width]
    return Features.of(sparse.csr_array((numbers[filled] / scale, (rows[filled], places)), shape=(len(values), width)))


def node_inputs(view: View, hidden: Hidden, fitted: Fitted, training: Rows | None = None) -> Features:
    """Each kind of node has its own columns, which are 0 for the other kind."""
    out, start = Features.of(np.empty((view.size, 0))), 0
    for side in view.sides:
        own = None if training is None else training[(start <= training) & (training < start + len(side))] - start
        features = Columns(view, side.table, side.rows, len(side), hidden).encoded(fitted, own)
        out = out.beside(features.mixed(sparse.eye_array(view.size, len(side), k=-start)))
        start += len(side)
    return out


def or_identities(features: Features, *, learned: bool = True) -> Features:
    """Nodes with no columns get a constant and, if `learned`, a vector each."""
    if features.width:
        return features
    ones = Features.of(np.ones((len(features), 1)))
    return ones.beside(Features.of(sparse.eye_array(len(features)))) if learned else ones


def edge_columns(view: View, hidden: Hidden) -> Columns:
    return Columns(view, view.edges.table, view.edges.rows, len(view.edges.sources), hidden)


def structure_of(view: View, of_rows: Features | None = None) -> Structure:
    """Weights are scaled to a mean of 1. An edge's features are the mean of those of its rows."""
    pairs = view.adjacency.tocoo()
    source, target = pairs.row.astype(np.int64), pairs.col.astype(np.int64)
    weight = (pairs.data / (pairs.data.mean() if pairs.nnz else 1)).astype(np.float32)
    if of_rows is None or not of_rows.width or not pairs.nnz:
        return Structure(view.size, source, target, weight)
    first, second, rows = view.edges.sources, view.edges.targets, np.arange(len(of_rows))
    if not view.directed:
        first, second, rows = np.append(first, second), np.append(second, first), np.tile(rows, 2)
    codes, wanted = source * view.size + target, first.astype(np.int64) * view.size + second
    edge = np.searchsorted(codes, wanted).clip(max=len(codes) - 1)
    found = codes[edge] == wanted
    edge, rows = edge[found], rows[found]
    mean = sparse.csr_array((1 / np.bincount(edge)[edge], (edge, rows)), shape=(len(codes), len(of_rows)))
    return Structure(view.size, source, target, weight, of_rows.mixed(mean))
