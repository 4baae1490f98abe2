"""PinSAGE: items are embedded from the items that random walks reach, and an entity from its latest items."""

from collections.abc import Mapping

import numpy as np
from torch import Tensor

from reldl.database.database import Rows
from reldl.inputs.batches import Layout
from reldl.models.learner import Problem
from reldl.models.recommenders.base import interactions_of
from reldl.models.recommenders.lessons import Pairs
from reldl.models.recommenders.neural import NeuralEmbedding, Scene, fit_layout
from reldl.nn.config import NetworkConfig
from reldl.nn.ranking.parts import pooled
from reldl.nn.ranking.pinsage import Block, PinSAGENetwork
from reldl.nn.rows import tensor
from reldl.ranking import random_walks
from reldl.ranking.snapshot import Snapshot
from reldl.tasks.task import Examples

NEIGHBORS = 5
WALK_STEPS = 64
QUERY_EVENTS = 64
HARD_WALK_STEPS = 256
HARD_RANKS = 64
"""Hard negatives come from the lower half of so many most visited items: related, but not closely."""
MOST_HARD = 6


class PinSAGE(NeuralEmbedding[PinSAGENetwork]):
    batch_size, steps_per_round = 128, 20

    @classmethod
    def _layouts(cls, problem: Problem, train: Examples) -> dict[str, Layout]:
        return {"items": fit_layout(problem, interactions_of(problem).items, train.rows[:0], train, 0, 1)}

    @classmethod
    def _network(cls, layouts: Mapping[str, Layout], slots: Mapping[str, int], config: NetworkConfig) -> PinSAGENetwork:
        return PinSAGENetwork(layouts["items"], slots, config)

    def _vectors(
        self, network: PinSAGENetwork, scene: Scene, snapshot: Snapshot, entities: Rows, items: Rows
    ) -> tuple[Tensor, Tensor]:
        events, weights = snapshot.profiles(entities, QUERY_EVENTS)
        needed, places = np.unique(np.concatenate([items, events.rows]), return_inverse=True)
        needed, blocks = unfold(snapshot, needed, self.config.depth)
        x = network(scene.batch("items", needed, snapshot.cutoff), scene.slots["items"][needed], blocks)
        queries = network.query(pooled(x, places[len(items) :], weights, events.sources, len(entities)))
        return queries, x.index_select(0, tensor(places[: len(items)], x))

    def _scores(
        self, network: PinSAGENetwork, scene: Scene, snapshot: Snapshot, entities: Rows, items: Rows, round_: int
    ) -> tuple[Tensor, Pairs | None]:
        examples, hard = hard_negatives(snapshot, entities, round_)
        queries, keys = self._final(network, scene, snapshot, entities, np.concatenate([items, hard]))
        scores = (queries.index_select(0, tensor(examples, keys)) * keys[len(items) :]).sum(dim=1)
        return queries @ keys[: len(items)].T, Pairs(examples, hard, scores)


def unfold(snapshot: Snapshot, items: Rows, depth: int) -> tuple[Rows, list[Block]]:
    """The items whose inputs are needed to embed some distinct ones, and the layers that lead from those to these."""
    blocks: list[Block] = []
    for _ in range(depth):
        near, visits = random_walks.neighbors(snapshot, items, WALK_STEPS, NEIGHBORS)
        needed = np.zeros(len(snapshot.by_item.lows), dtype=bool)
        needed[items] = needed[near[visits > 0]] = True
        places = np.cumsum(needed) - 1
        blocks.insert(0, Block(places[items], places[near], visits))
        items = np.flatnonzero(needed)
    return items, blocks


def hard_negatives(snapshot: Snapshot, entities: Rows, round_: int) -> tuple[Rows, Rows]:
    """Positions among `entities`, and items. There are none in the first round, and one more each in each later one."""
    if not round_:
        return entities[:0], entities[:0]
    ranked, _ = random_walks.most_visited(snapshot, entities, HARD_WALK_STEPS, HARD_RANKS, from_entities=True)
    reached = (ranked >= 0).sum(axis=1, keepdims=True)
    band, turns = reached // 2, np.arange(min(round_, MOST_HARD))
    places = reached - 1 - (round_ * MOST_HARD + turns) % np.maximum(band, 1)
    examples, columns = np.nonzero(turns < band)
    return examples, ranked[examples, places[examples, columns]]
