"""LightGCN: vectors learned for entities and items, averaged over their neighbours in the graph at the cutoff."""

from collections.abc import Mapping

from torch import Tensor

from reldl.database.database import Rows
from reldl.inputs.batches import Layout
from reldl.models.recommenders.neural import NeuralEmbedding, Scene
from reldl.nn.config import NetworkConfig
from reldl.nn.ranking.propagation import LightGCNNetwork, Propagation
from reldl.nn.rows import tensor
from reldl.ranking.snapshot import Snapshot


class LightGCN(NeuralEmbedding[Propagation]):
    """An entity or item that training did not meet starts from a shared vector, and its edges do the rest."""

    keyed = ("entities", "items")
    batch_size, steps_per_round = 512, 30
    block_sizes = (2**20, 2**20)  # a few nodes cost as much as all of them

    @classmethod
    def _network(cls, layouts: Mapping[str, Layout], slots: Mapping[str, int], config: NetworkConfig) -> Propagation:
        return LightGCNNetwork(slots, config)

    def _vectors(
        self, network: Propagation, scene: Scene, snapshot: Snapshot, entities: Rows, items: Rows
    ) -> tuple[Tensor, Tensor]:
        nodes, adjacency, wanted = snapshot.adjacency(entities, items)
        x = network.inputs(scene.slots["entities"], scene.slots["items"], nodes)
        found = network(x, adjacency, tensor(wanted, x))
        return found[: len(entities)], found[len(entities) :]
