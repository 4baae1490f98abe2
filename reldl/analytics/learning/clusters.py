from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from reldl.analytics.learning.structure import Structure
from reldl.analytics.structure.communities import communities
from reldl.database.database import Rows

BATCH_NODES, CLUSTERS_A_BATCH = 8192, 8


def cluster_batches(
    graph: Structure, is_training: NDArray[np.bool_], rng: np.random.Generator
) -> tuple[int, Iterator[Rows]]:
    """Chiang et al. 2019, Cluster-GCN: how many batches an epoch has, and the nodes of each, without end.

    Nodes are ordered by community and cut into equal clusters. A batch joins some at random, with the edges between
    them, so a step's cost does not grow with the graph. Clusters without a training label are never drawn.
    """
    order = np.argsort(communities(graph.linked.astype(np.float64), 0), kind="stable")
    parts = np.array_split(order, CLUSTERS_A_BATCH * max(2, graph.size // BATCH_NODES))
    useful = [part for part in parts if is_training[part].any()]

    def batches() -> Iterator[Rows]:
        while True:
            turns = rng.permutation(len(useful))
            for start in range(0, len(turns), CLUSTERS_A_BATCH):
                yield np.concatenate([useful[i] for i in turns[start : start + CLUSTERS_A_BATCH]])

    return -(-len(useful) // CLUSTERS_A_BATCH), batches()
