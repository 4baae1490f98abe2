"""Candidates with their features and labels, as the second stage takes them."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from reldl.aggregates.features import FeatureSet
from reldl.aggregates.parts import Index
from reldl.database.clock import Times
from reldl.database.database import Rows
from reldl.inputs.columns import Floats
from reldl.models.aggregated import index_of
from reldl.models.learner import Problem, Resources
from reldl.models.recommenders.base import interactions_of, list_length
from reldl.notes import note, progress
from reldl.ranking.candidates import Candidates, Proposer
from reldl.ranking.columns import Traits, item_index
from reldl.ranking.lists import Mask, Wanted, blocks, by_cutoff
from reldl.ranking.signals import Signals
from reldl.tasks.task import Examples

MAX_PAIRS = 1_000_000
MAX_CUTOFFS = 24
"""Training takes the latest cutoffs, until it reaches either limit."""
EXAMPLES_A_CUTOFF = 5000
PAIRS_AT_ONCE = 200_000
CONTENDERS = 24
"""An entity's first candidates are its likeliest repeats. They compete for the top, so training keeps them all."""


@dataclass(frozen=True)
class Pairs:
    entities: Rows
    items: Rows
    cutoffs: Times
    labels: Mask
    shares: Floats
    """The chance that each pair had of being kept, had it been false."""
    features: Floats

    @classmethod
    def join(cls, parts: list["Pairs"]) -> "Pairs":
        return cls(*(np.concatenate(arrays) for arrays in zip(*(vars(part).values() for part in parts), strict=True)))

    def sample(self, share: float) -> "Pairs":
        kept = np.random.default_rng(0).random(len(self.items)) < share
        return Pairs(*(array[kept] for array in vars(self).values()))


class Aggregates(BaseModel):
    of_entities: FeatureSet
    of_items: FeatureSet

    @property
    def categorical(self) -> list[int]:
        return [*self.of_entities.categorical, *(len(self.of_entities.names) + i for i in self.of_items.categorical)]

    def compute(self, problem: Problem, pairs: Pairs) -> Floats:
        """[pairs, the entity's aggregates and then the item's]"""
        entities, items = indexes(problem)
        sides = ((self.of_entities, entities, pairs.entities), (self.of_items, items, pairs.items))
        found, (cutoffs, times) = [], np.unique(pairs.cutoffs, return_inverse=True)
        for features, index, rows in sides:
            distinct, places = np.unique(rows * len(cutoffs) + times, return_inverse=True)
            found.append(features.compute(index, distinct // len(cutoffs), cutoffs[distinct % len(cutoffs)])[places])
        return np.hstack(found)


def indexes(problem: Problem) -> tuple[Index, Index]:
    return index_of(problem), item_index(index_of(problem), interactions_of(problem).items)


def signals_at(problem: Problem, traits: Traits, cutoff: int) -> tuple[Signals, Floats]:
    """With the events' numbers. Those of the last cutoff are kept."""
    interactions = interactions_of(problem)
    groups, numbers = index_of(problem).keep(traits.model_dump_json(), lambda: traits.read(interactions))
    last = problem.cache.get("signals")
    if last is None or last.cutoff != cutoff or last.groups is not groups:
        problem.cache["signals"] = Signals(interactions, cutoff, groups)
    return problem.cache["signals"], numbers


def propose(
    problem: Problem, traits: Traits, rows: Rows, cutoff: int, wanted: Wanted
) -> Iterator[tuple[Rows, Candidates]]:
    """Positions in `rows`, a block at a time, and their candidates."""
    signals, numbers = signals_at(problem, traits, cutoff)
    proposer = Proposer(signals, wanted, numbers)
    for some in blocks(np.arange(len(rows)), max(PAIRS_AT_ONCE // (180 + 2 * wanted.k), 1)):
        yield some, proposer.propose(rows[some])


def labelled_pairs(
    problem: Problem, traits: Traits, examples: Examples, miss_share: float, resources: Resources
) -> list[Pairs]:
    """For each cutoff, the latest first: every true candidate, and a share of the others."""
    parts: list[Pairs] = []
    latest = list(by_cutoff(examples.cutoffs))[::-1][:MAX_CUTOFFS]
    with progress("Gathering candidates", len(latest)) as update:
        for cutoff, places in latest:
            some = examples[places].sample(EXAMPLES_A_CUTOFF)
            key = ("pairs", cutoff, some.rows.tobytes(), miss_share, resources.seed, traits.model_dump_json())
            if key not in problem.cache:
                if parts and time.monotonic() > resources.deadline:
                    note("To keep within the budget, the ranker learns from the latest cutoffs only.")
                    break
                problem.cache[key] = _at_cutoff(problem, traits, some, cutoff, miss_share, resources.seed)
            parts.append(problem.cache[key])
            update(len(parts), "")
            if sum(len(part.items) for part in parts) >= MAX_PAIRS:
                break
    return parts


def candidate_recall(problem: Problem, traits: Traits, examples: Examples) -> dict[str, object]:
    """How many of the true items reach the second stage, in all and from each source, as a mean over examples."""
    examples, k = examples.sample(EXAMPLES_A_CUTOFF), list_length(problem)
    found: dict[str, np.ndarray] = {}
    sizes, proposed = np.zeros(len(examples)), 0
    for cutoff, places in by_cutoff(examples.cutoffs):
        for some, candidates in propose(problem, traits, examples.rows[places], cutoff, Wanted(k)):
            true = interactions_of(problem).labels(examples[places[some]])
            sizes[places[some]], proposed = true.sizes, proposed + len(candidates.items.items)
            for name, items in {"": candidates.items, **candidates.sources}.items():
                hits = items.where(true.hold(items.owners, items.items)).sizes
                found.setdefault(name, np.zeros(len(examples)))[places[some]] = hits

    def mean(above: np.ndarray, below: np.ndarray) -> float:
        return float((above / below.clip(1)).sum() / max((below > 0).sum(), 1))

    every = found.pop("")
    return {
        "per_entity": proposed / len(examples),
        "recall": mean(every, sizes),
        "best_map": mean(every.clip(max=k), sizes.clip(max=k)),
        "recall_by_source": {name: mean(hits, sizes) for name, hits in found.items()},
    }


def _at_cutoff(
    problem: Problem, traits: Traits, examples: Examples, cutoff: int, miss_share: float, seed: int
) -> Pairs:
    true, parts = interactions_of(problem).labels(examples), []
    rng = np.random.default_rng([seed, cutoff % 2**63])
    for some, candidates in propose(problem, traits, examples.rows, cutoff, Wanted(min(list_length(problem), 100))):
        owners, items = some[candidates.items.owners], candidates.items.items
        labels = true.hold(owners, items)
        ranks = np.arange(len(items)) - candidates.items.starts[candidates.items.owners]
        shares = np.where(ranks < CONTENDERS, 1, miss_share).astype(np.float32)
        kept = labels | (rng.random(len(labels)) < shares)
        cutoffs = np.full(kept.sum(), cutoff)
        rest = (labels[kept], shares[kept], candidates.features[kept])
        parts.append(Pairs(examples.rows[owners[kept]], items[kept], cutoffs, *rest))
    return Pairs.join(parts)
