"""Samples each seed's neighbourhood as PyG's loaders do: every relation, both ways, at every hop."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reldl.database.clock import NEVER, Times
from reldl.database.database import Rows
from reldl.errors import ModelError
from reldl.graph.graph import Step, TemporalGraph
from reldl.graph.sampler import Strategy
from reldl.graph.walk import OUT_OF_SLOTS, Flat, Scratch, walk_batch

MAX_EDGES = 2**26
"""The most edges in one batch."""
_ALL = 2**62


@dataclass(frozen=True)
class Subgraphs:
    """A batch of disjoint subgraphs. Nodes and edges are in order of hop, then seed, so the seeds come first."""

    rows: dict[str, Rows]
    owners: dict[str, Rows]
    """For each node, the position of its seed in the batch."""
    edges: dict[Step, tuple[Rows, Rows]]
    """Positions in `rows`: of the nodes that the step reached, and of those that it started from."""
    nodes_per_hop: dict[str, list[int]]
    edges_per_hop: dict[Step, list[int]]


class NeighborSampler:
    """Every node and edge that it adds to a seed was known and valid at the seed's cutoff. Threads may share it."""

    def __init__(
        self, graph: TemporalGraph, fanouts: Sequence[int], strategy: Strategy = "latest", lookback: int | None = None
    ) -> None:
        """`fanouts` has, for each hop, the most rows to take along each step from each node, or -1 for all."""
        self._sizes = {table: graph.db.size(table) for table in graph.tables}
        self._steps = [step.back for table in graph.tables for step in graph.steps(table)]  # by end table
        self._flat = _flatten(graph, self._steps, lookback)
        self._fanouts = np.array([_ALL if fanout < 0 else fanout for fanout in fanouts], dtype=np.int64)
        self._uniform = strategy == "uniform"
        self._idle: list[Scratch] = []

    def sample(self, table: str, rows: Rows, cutoffs: Times, seed: int = 0) -> Subgraphs:
        """A seed's subgraph depends on its row, its cutoff and `seed`, and not on the rest of the batch."""
        rows, cutoffs = np.array(rows, dtype=np.int64), np.array(cutoffs, dtype=np.int64)
        if rows.shape != cutoffs.shape or (len(rows) and not 0 <= rows.min() <= rows.max() < self._sizes[table]):
            raise ModelError(
                f"Each seed needs one time, and must be one of the {self._sizes[table]:,} rows of {table}."
            )
        start, draw = list(self._sizes).index(table), seed % 2**63 if self._uniform else -1
        try:
            scratch = self._idle.pop()
        except IndexError:
            scratch = Scratch.sized(2**16, 2**12)
        while True:
            status, nodes, node_counts, edges, edge_counts = walk_batch(
                self._flat, scratch, start, rows, cutoffs, self._fanouts, draw
            )
            if status >= 0:
                break
            scratch = _grown(scratch, status)
        self._idle.append(scratch)

        nodes_per_hop = dict(zip(self._sizes, node_counts.tolist(), strict=True))
        edges_per_hop = dict(zip(self._steps, edge_counts.tolist(), strict=True))
        found, owners, ends = {}, {}, {}
        low = 0
        for name, counts in nodes_per_hop.items():
            high = low + sum(counts)
            found[name], owners[name], low = nodes[0, low:high], nodes[1, low:high], high
        low = 0
        for step, counts in edges_per_hop.items():
            high = low + sum(counts)
            ends[step], low = (edges[0, low:high], edges[1, low:high]), high
        return Subgraphs(found, owners, ends, nodes_per_hop, edges_per_hop)


def _grown(scratch: Scratch, status: int) -> Scratch:
    room, slots = len(scratch.nodes), len(scratch.slots)
    if status == OUT_OF_SLOTS:
        return Scratch.sized(room, 4 * slots)
    if room >= MAX_EDGES:
        raise ModelError(f"A batch has over {MAX_EDGES:,} edges. Use smaller batches, fewer hops or fewer neighbours.")
    return Scratch.sized(4 * room, slots)


def _flatten(graph: TemporalGraph, steps: list[Step], lookback: int | None) -> Flat:
    db, tables = graph.db, graph.tables
    first_nodes = np.cumsum([0, *map(db.size, tables)])
    first = dict(zip(tables, first_nodes.tolist(), strict=False))
    starts, children, times = ([np.empty(0, np.int64)] for _ in range(3))
    parents, described = [np.empty((0, 2), np.int64)], []
    for step in steps:
        link = graph.link(step)
        shift = sum(map(len, starts if step.down else parents)) - first[step.start]
        reach = lookback if lookback is not None and db.schema.tables[step.end].dated else -1
        described.append((step.down, tables.index(step.start), reach, len(graph.expiries(step.end)) > 0, shift))
        if step.down:
            starts.append(link.starts + sum(map(len, children)))
            children.append(link.children + first[step.end])
            times.append(link.times)
        else:
            born = np.append(db.times(step.end), NEVER)[link.parents]  # an orphan's -1 finds NEVER
            parents.append(np.stack([link.parents + first[step.end], np.maximum(link.since, born)], axis=1))
    until = np.empty(0, np.int64)
    if any(len(graph.expiries(table)) for table in tables):
        until = np.concatenate(
            [graph.expiries(t) if len(graph.expiries(t)) else np.full(db.size(t), NEVER) for t in tables]
        )
    return Flat(
        first_nodes,
        np.cumsum([0, *(len(graph.steps(table)) for table in tables)]),
        np.array(described, dtype=np.int64).reshape(-1, 5),
        np.concatenate(starts),
        np.concatenate(children),
        np.concatenate(times),
        np.concatenate(parents),
        until,
    )
