"""reldl's neighbour sampler behind PyG's sampler interface."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, get_args

import torch
from torch_geometric.data import HeteroData
from torch_geometric.sampler import BaseSampler, HeteroSamplerOutput, NodeSamplerInput

from reldl.database.clock import Duration
from reldl.errors import ModelError, suggest
from reldl.graph.neighbors import NeighborSampler
from reldl.graph.sampler import Strategy
from reldl.pyg.data import Origin, table_of
from reldl.pyg.names import edge_types, node_types


class TemporalSampler(BaseSampler):
    """For PyG's `NodeLoader`: a separate subgraph for each seed, of what was known at its `input_time`.

    Args:
        data: From `to_hetero_data`, without `at`.
        num_neighbors: For each hop, the most neighbours of a node along each edge type, or -1 for all.
        strategy: "latest" or "uniform".
        lookback: Such as "90 days". Older rows of a history are passed over.
        seed: Fixes uniform draws. Set the attribute to another number to draw afresh.
    """

    def __init__(
        self,
        data: HeteroData,
        num_neighbors: Sequence[int],
        *,
        strategy: Strategy = "latest",
        lookback: str | None = None,
        seed: int = 0,
    ) -> None:
        origin = Origin.of(data)
        if origin.at is not None:
            raise ModelError(
                "A snapshot shows values that earlier seeds must not see. Call to_hetero_data without `at`."
            )
        if strategy not in get_args(Strategy):
            raise ModelError(f"There is no strategy {strategy!r}. {suggest(str(strategy), get_args(Strategy))}")
        if not isinstance(num_neighbors, Sequence) or not all(
            isinstance(k, Integral) and k >= -1 for k in num_neighbors
        ):
            raise ModelError(f"num_neighbors needs a count or -1 for each hop, such as [32, 8], not {num_neighbors!r}.")
        reach = None if lookback is None else Duration.parse(lookback).micros
        self.seed = seed
        self._neighbors = NeighborSampler(origin.graph, num_neighbors, strategy, reach)
        self._features = origin.features
        self._node_types, self._edge_types = node_types(origin.graph), edge_types(origin.graph)

    def sample_from_nodes(self, index: NodeSamplerInput, **kwargs: Any) -> HeteroSamplerOutput:
        if index.time is None or index.time.dtype != torch.int64:
            raise ModelError("Give NodeLoader an input_time: an int64 tensor of UTC microseconds, one for each seed.")
        table = table_of(self._node_types, index.input_type)
        found = self._neighbors.sample(table, index.node.numpy(), index.time.numpy(), self.seed)
        nodes, edges = self._node_types, self._edge_types
        return HeteroSamplerOutput(
            node={nodes[name]: torch.from_numpy(rows) for name, rows in found.rows.items()},
            row={edges[step]: torch.from_numpy(ends[0]) for step, ends in found.edges.items()},
            col={edges[step]: torch.from_numpy(ends[1]) for step, ends in found.edges.items()},
            edge=dict.fromkeys(edges.values()),
            batch={nodes[name]: torch.from_numpy(owners) for name, owners in found.owners.items()},
            num_sampled_nodes={nodes[name]: counts for name, counts in found.nodes_per_hop.items()},
            num_sampled_edges={edges[step]: counts for step, counts in found.edges_per_hop.items()},
            metadata=(index.input_id, index.time),
        )

    def sample_from_edges(self, index: Any, neg_sampling: Any = None) -> HeteroSamplerOutput:
        raise ModelError("TemporalSampler starts from nodes only. Use it with NodeLoader, not LinkLoader.")

    def transform(self, batch: HeteroData) -> HeteroData:
        """NodeLoader's `transform`: brings `x` to each seed's own time.

        It fills in the late values that were known by then, and measures dates from then.
        """
        cutoffs = next(store.seed_time for store in batch.node_stores if "seed_time" in store).cpu().numpy()
        for table, node_type in self._node_types.items():
            store = batch[node_type]
            rows, owners = store.n_id.cpu().numpy(), store.batch.cpu().numpy()
            for place, values in self._features[table].changes(rows, cutoffs[owners]):
                store.x[:, place] = torch.from_numpy(values).to(store.x)
        return batch
