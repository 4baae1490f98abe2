"""What makes a graph's scores look better, or worse, than the model deserves."""

import numpy as np
import pandas as pd

from reldl.errors import listed
from reldl.kg.graph import Graph, Ids
from reldl.notes import note

MIRRORED = 0.5
"""The share of a relation's test facts that one relation of training must reverse for it to count as an inverse."""
WORTH_SAYING = 0.01
"""The share of all test facts."""


def warn_about(graph: Graph) -> None:
    train, trained = _frame(graph.train), np.unique(graph.train[:, [0, 2]])
    for split, facts in (("validation", graph.valid), ("test", graph.test)):
        if repeated := len(_frame(facts).merge(train)):
            note(
                f"{repeated:,} of {len(facts):,} {split} facts are training facts too, so they flatter the scores. "
                "Remove them from one of the splits."
            )
        unseen = ~np.isin(facts[:, [0, 2]], trained).all(axis=1) | ~np.isin(facts[:, 1], graph.train[:, 1])
        if unseen.any():
            note(
                f"{unseen.sum():,} of {len(facts):,} {split} facts name an entity or relation that no training fact "
                "does. They are scored like the rest."
            )
    if found := inverses(graph):
        pairs = (f"{ours} is symmetric" if ours == theirs else f"{ours} reverses {theirs}" for ours, theirs, _ in found)
        note(
            f"{sum(count for *_, count in found):,} of {len(graph.test):,} test facts are inverses of training facts "
            f"({listed(pairs, most=3)}). Swapping head and tail answers them, so read the scores by relation."
        )


def inverses(graph: Graph) -> list[tuple[str, str, int]]:
    """Test relations that mirror a training relation: both names, and how many test facts that gives away."""
    test = _frame(graph.test[graph.test[:, 0] != graph.test[:, 2]])
    mirrored = test.merge(_frame(graph.train[:, ::-1]), on=["head", "tail"], suffixes=("", "_reversed"))
    counts = mirrored.value_counts(["relation", "relation_reversed"]).reset_index().drop_duplicates("relation")
    totals = np.bincount(graph.test[:, 1])
    found = [
        (graph.relations[ours], graph.relations[theirs], int(count))
        for ours, theirs, count in counts.to_numpy()
        if count >= MIRRORED * totals[ours]
    ]
    return found if sum(count for *_, count in found) >= WORTH_SAYING * len(graph.test) else []


def _frame(facts: Ids) -> pd.DataFrame:
    return pd.DataFrame(facts, columns=["head", "relation", "tail"])
