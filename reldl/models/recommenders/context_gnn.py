"""ContextGNN: ID-GNN's scores inside the entity's neighbourhood, and those of two towers outside it."""

from torch import Tensor

from reldl.database.database import Rows
from reldl.inputs.columns import Floats
from reldl.models.recommenders.id_gnn import IdGNN
from reldl.models.recommenders.neural import Scene
from reldl.models.recommenders.two_tower import entity_tower, item_tower
from reldl.nn.ranking.identity import IdentityNetwork
from reldl.ranking.lists import Mask
from reldl.ranking.snapshot import Snapshot


class ContextGNN(IdGNN):
    """The item tower is shallow: an item's columns, its parents' and its keyed vector."""

    keyed = ("items",)
    steps_per_round = 40

    def _entities(
        self, network: IdentityNetwork, scene: Scene, snapshot: Snapshot, entities: Rows, as_new: Mask
    ) -> Tensor:
        return entity_tower(network, scene, snapshot, entities, as_new)

    def _items(self, network: IdentityNetwork, scene: Scene, snapshot: Snapshot, items: Rows) -> Tensor:
        return item_tower(network, scene, snapshot, items)

    def _outside(
        self, network: IdentityNetwork, entities: Tensor, items: Tensor, counts: Floats
    ) -> tuple[Tensor, Tensor]:
        return network.with_bias(entities, items, counts)
