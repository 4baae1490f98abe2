"""Neural graph collaborative filtering: LightGCN's graph, with weights and a nonlinearity in each layer."""

from collections.abc import Mapping

from reldl.inputs.batches import Layout
from reldl.models.recommenders.lightgcn import LightGCN
from reldl.nn.config import NetworkConfig
from reldl.nn.ranking.propagation import NGCFNetwork, Propagation


class NGCF(LightGCN):
    steps_per_round = 20

    @classmethod
    def _network(cls, layouts: Mapping[str, Layout], slots: Mapping[str, int], config: NetworkConfig) -> Propagation:
        return NGCFNetwork(slots, config)
