"""A GNN over the relational graph for entities, and another for items. New ones get scores from their columns."""

from collections.abc import Mapping

import numpy as np
from torch import Tensor

from reldl.database.database import Rows
from reldl.inputs.batches import Layout
from reldl.models.learner import Problem
from reldl.models.recommenders.base import interactions_of
from reldl.models.recommenders.neural import NeuralEmbedding, Scene, fit_layout
from reldl.nn.config import NetworkConfig
from reldl.nn.ranking.towers import Towers
from reldl.nn.rows import tensor
from reldl.ranking.lists import Mask
from reldl.ranking.snapshot import Snapshot
from reldl.tasks.task import Examples

ITEM_FANOUT = 4
"""A step embeds far more items than entities, so each reads few rows, one step down."""


class TwoTower(NeuralEmbedding[Towers]):
    batch_size, steps_per_round = 128, 50

    @classmethod
    def _layouts(cls, problem: Problem, train: Examples) -> dict[str, Layout]:
        return tower_layouts(problem, train, min(problem.config.depth, 1))

    @classmethod
    def _network(cls, layouts: Mapping[str, Layout], slots: Mapping[str, int], config: NetworkConfig) -> Towers:
        return Towers(layouts, slots, config)

    def _vectors(
        self, network: Towers, scene: Scene, snapshot: Snapshot, entities: Rows, items: Rows
    ) -> tuple[Tensor, Tensor]:
        queries = entity_tower(network, scene, snapshot, entities, network.as_new(len(entities)))
        return queries, item_tower(network, scene, snapshot, items)


def tower_layouts(problem: Problem, train: Examples, item_depth: int) -> dict[str, Layout]:
    config, interactions = problem.config, interactions_of(problem)
    _, items, times = interactions.events
    items = items[: np.searchsorted(times, train.cutoffs.max(), side="right")]
    return {
        "entities": fit_layout(problem, problem.task.entity, train.rows, train, config.depth, config.fanout),
        "items": fit_layout(problem, interactions.items, items, train, item_depth, min(config.fanout, ITEM_FANOUT)),
    }


def entity_tower(network: Towers, scene: Scene, snapshot: Snapshot, entities: Rows, as_new: Mask) -> Tensor:
    events, weights = snapshot.profiles(entities)
    tastes = network.tastes(scene.slots["items"][events.rows], weights, events.sources, len(entities))
    return network.entity(scene.batch("entities", entities, snapshot.cutoff), tastes, as_new)


def item_tower(network: Towers, scene: Scene, snapshot: Snapshot, items: Rows) -> Tensor:
    slots = scene.slots["items"][items]
    learned = network.vectors("items")(slots) * tensor(slots > 0, network.taste)[:, None]
    return network.item(scene.batch("items", items, snapshot.cutoff), learned, network.as_new(len(items)))
