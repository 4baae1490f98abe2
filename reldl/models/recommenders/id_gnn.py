"""ID-GNN: scores the items in an entity's sampled neighbourhood by the paths that lead to them."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from reldl.database.clock import ALWAYS
from reldl.database.database import Rows
from reldl.inputs.batches import Layout
from reldl.inputs.columns import Floats
from reldl.models.learner import Problem, Resources
from reldl.models.recommenders.base import interactions_of
from reldl.models.recommenders.lessons import Pairs
from reldl.models.recommenders.neural import ITEM_BLOCK, NeuralRecommender, Scene, fit_layout, in_blocks, rounded
from reldl.models.recommenders.two_tower import tower_layouts
from reldl.nn.config import NetworkConfig
from reldl.nn.ranking.identity import IdentityNetwork
from reldl.nn.rows import tensor
from reldl.ranking.lists import ItemSets, Mask, Ranked, Wanted, blocks, by_cutoff
from reldl.ranking.neighborhood import Neighborhood, neighborhood
from reldl.ranking.snapshot import Snapshot
from reldl.ranking.top import top_k
from reldl.tasks.task import Examples

ENTITY_BLOCK = 128


class IdGNN(NeuralRecommender[IdentityNetwork]):
    """An item outside the neighbourhood is scored by its popularity alone. Nothing is learned of any one key."""

    keyed: ClassVar[tuple[str, ...]] = ()
    batch_size, steps_per_round = 32, 50

    @classmethod
    def _layouts(cls, problem: Problem, train: Examples) -> dict[str, Layout]:
        events = fit_layout(problem, interactions_of(problem).event_table, train.rows[:0], train, 0, 1)
        return {**tower_layouts(problem, train, 0), "events": events}

    @classmethod
    def _network(
        cls, layouts: Mapping[str, Layout], slots: Mapping[str, int], config: NetworkConfig
    ) -> IdentityNetwork:
        return IdentityNetwork(layouts, slots, config)

    def _entities(
        self, network: IdentityNetwork, scene: Scene, snapshot: Snapshot, entities: Rows, as_new: Mask
    ) -> Tensor:
        return network.entity(scene.batch("entities", entities, snapshot.cutoff), None, as_new)

    def _items(self, network: IdentityNetwork, scene: Scene, snapshot: Snapshot, items: Rows) -> Tensor:
        return network.item(scene.batch("items", items, snapshot.cutoff))

    def _outside(
        self, network: IdentityNetwork, entities: Tensor, items: Tensor, counts: Floats
    ) -> tuple[Tensor, Tensor]:
        """The vectors whose dot product scores an item that is not in the neighbourhood."""
        return network.with_bias(entities[:, :0], items[:, :0], counts)

    def _scores(
        self, network: IdentityNetwork, scene: Scene, snapshot: Snapshot, entities: Rows, items: Rows, round_: int
    ) -> tuple[Tensor, Pairs]:
        around, roots = self._around(network, scene, snapshot, entities)
        distinct, places = np.unique(np.concatenate([items, around.items]), return_inverse=True)
        x = self._items(network, scene, snapshot, distinct)
        drawn, near = tensor(places, x).split([len(items), len(around.items)])
        queries, keys = self._outside(network, roots, x.index_select(0, drawn), snapshot.popularity[items])
        return queries @ keys.T, self._inside(network, scene, snapshot, around, roots, x, distinct, near)

    def _around(
        self, network: IdentityNetwork, scene: Scene, snapshot: Snapshot, entities: Rows
    ) -> tuple[Neighborhood, Tensor]:
        """An entity that is treated as new has no neighbourhood, so all its labels teach the scores outside one."""
        as_new = network.as_new(len(entities))
        return neighborhood(snapshot, entities, as_new), self._entities(network, scene, snapshot, entities, as_new)

    def _inside(
        self,
        network: IdentityNetwork,
        scene: Scene,
        snapshot: Snapshot,
        around: Neighborhood,
        roots: Tensor,
        x: Tensor,
        distinct: Rows,
        near: Tensor,
    ) -> Pairs:
        """`x` has the vectors of some `distinct` items, and pair p's item is at `near[p]`."""
        counts, events = snapshot.popularity[distinct], scene.batch("events", around.events, snapshot.cutoff)
        scores = network.local(around, events, roots, torch.cat([x, network.log_counts(counts) / 2], dim=1), near)
        return Pairs(around.examples, around.items, scores + network.bias(counts).index_select(0, near))

    def recommend(self, problem: Problem, examples: Examples, wanted: Wanted, resources: Resources) -> Ranked:
        ranked = Ranked.empty(len(examples), wanted.k)
        with self._predicting(problem, resources) as (network, scene):
            for cutoff, places in by_cutoff(examples.cutoffs):
                snapshot, available = scene.at(cutoff), scene.interactions.available(cutoff, wanted)
                everything, offered = np.arange(len(available)), np.flatnonzero(available)
                x = torch.cat(
                    [self._items(network, scene, snapshot, part) for part in in_blocks(everything, ITEM_BLOCK)]
                )
                keys = rounded(self._outside(network, x[:0], x, snapshot.popularity)[1])[offered]
                for block in blocks(places, ENTITY_BLOCK):
                    entities = examples.rows[block]
                    around, roots = self._around(network, scene, snapshot, entities)
                    distinct, near = np.unique(around.items, return_inverse=True)
                    near_x = x[tensor(distinct, x)]
                    inside = self._inside(network, scene, snapshot, around, roots, near_x, distinct, tensor(near, x))
                    queries = rounded(self._outside(network, roots, x[:0], snapshot.popularity[:0])[0])
                    seen = scene.interactions.had(entities, cutoff if wanted.exclude_seen else ALWAYS)
                    barred = _sets(len(block), (inside.examples, inside.items), (seen.owners, seen.items))[0]
                    kept = available[inside.items] & ~seen.hold(inside.examples, inside.items)
                    ranked.put(block, _merged(inside, kept, top_k(queries, keys, offered, wanted.k, barred)))
        return ranked


def _merged(inside: Pairs, kept: Mask, outside: Ranked) -> Ranked:
    (count, k), there = outside.items.shape, outside.items >= 0
    both, order = _sets(
        count, (inside.examples[kept], inside.items[kept]), (np.nonzero(there)[0], outside.items[there])
    )
    return both.best(np.concatenate([rounded(inside.scores)[kept], outside.scores[there]])[order], k)


def _sets(count: int, *parts: tuple[Rows, Rows]) -> tuple[ItemSets, Rows]:
    """Pairs of examples and items as one set for each example, and where each pair stood."""
    examples, items = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(examples, kind="stable")
    return ItemSets.of_sizes(np.bincount(examples, minlength=count), items[order]), order
