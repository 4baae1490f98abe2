"""From a view's tables to what networks read, through the column encoders."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from reldl.analytics.learning.features import Features
from reldl.analytics.learning.structure import Structure
from reldl.analytics.views.view import View
from reldl.database.database import Rows
from reldl.graph.graph import TemporalGraph
from reldl.inputs.columns import BagEncoder, DateEncoder, VectorEncoder, as_floats, fit_encoder
from reldl.inputs.rows import FIT_ROWS
from reldl.inputs.values import column_values
from reldl.schemas.schema import ColumnType

Hidden = Collection[tuple[str, str]]
"""Tables and columns that are no input."""


class Columns:
    """The input columns of some rows, as they were at the view's cutoff."""

    def __init__(self, view: View, table: str | None, rows: Rows | None, size: int, hidden: Hidden) -> None:
        self.size, self._cutoff = size, view.moment.cutoff
        self._values: list[tuple[ColumnType | None, pa.Array]] = []
        if table is None or rows is None:
            return
        for name in TemporalGraph(view.db, hidden, undated=True).columns(table):
            unseen = ~view.moment.known(table, [name])[rows]
            values = column_values(view.db, table, name).take(np.ma.array(rows, mask=unseen))
            kind = view.db.schema.tables[table].columns[name].type
            counts = _counts(values) if kind is ColumnType.LIST else None
            self._values.append((kind, values) if counts is None else (ColumnType.VECTOR, counts))

    def encoded(self, training: Rows | None = None) -> Features:
        """Statistics and vocabularies come from the `training` positions, by default all."""
        training = np.arange(self.size) if training is None else training
        out = Features.of(np.empty((self.size, 0)))
        for kind, values in self._values:
            seen = values.take(training[:: len(training) // FIT_ROWS + 1])
            encoder = fit_encoder(kind, seen, self._cutoff) if len(seen) else None
            if isinstance(encoder, VectorEncoder) and (numbers := np.nan_to_num(as_floats(seen.flatten()))).any():
                if np.count_nonzero(numbers) < len(numbers) / 4:
                    out = out.beside(_bag(values, encoder.width, np.linalg.norm(numbers) / len(seen) ** 0.5))
                else:
                    out = out.beside(Features.of(encoder.dense(values)))
            elif isinstance(encoder, BagEncoder):
                out = out.beside(Features.of(encoder.bag(values)))
            elif encoder is not None:
                out = out.beside(Features.of(encoder.dense(values)))
            if isinstance(encoder, DateEncoder):
                cutoffs, undated = np.full(self.size, self._cutoff), np.full(self.size, np.nan)
                out = out.beside(Features.of(encoder.distances(as_floats(values), cutoffs, undated)))
        return out


def _counts(values: pa.Array) -> pa.Array | None:
    """Lists of numbers that have one length and few different values, as vectors: they are counts, not ids."""
    lengths, items = pc.unique(pc.list_value_length(values.drop_null())), pc.unique(values.flatten())
    if len(lengths) != 1 or 2 * len(items) > lengths[0].as_py():
        return None
    try:
        return values.cast(pa.large_list(pa.float32()))
    except pa.ArrowInvalid:
        return None


def _bag(values: pa.Array, width: int, scale: float) -> Features:
    """A vector that is mostly zeros. Centring it, as its encoder would, makes it dense."""
    numbers, rows = np.nan_to_num(as_floats(values.flatten()), posinf=0, neginf=0), pc.list_parent_indices(values)
    filled, rows = np.flatnonzero(numbers), np.asarray(rows)
    places = filled - np.searchsorted(rows, rows[filled])
    filled, places = filled[places < width], places[places < width]
    return Features.of(sparse.csr_array((numbers[filled] / scale, (rows[filled], places)), shape=(len(values), width)))


def node_inputs(view: View, hidden: Hidden, training: Rows | None = None) -> Features:
    """Each kind of node has its own columns, which are 0 for the other kind."""
    out, start = Features.of(np.empty((view.size, 0))), 0
    for side in view.sides:
        own = None if training is None else training[(start <= training) & (training < start + len(side))] - start
        features = Columns(view, side.table, side.rows, len(side), hidden).encoded(own)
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
