"""Which rows moved a prediction. Contributions and masks draw up a shortlist, and scoring again measures it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from reldl.aggregates.kernels import Doubles
from reldl.explain.reach import Node, Reach
from reldl.explain.shown import Shown, Weights

Score = Callable[[Sequence[Collection[Node]]], Doubles]
"""The prediction without each of some sets of rows."""

SHORTLIST, ORDERS, DRAWS = 24, 4, 8
ROWS_COPIED = 120_000
"""A large neighbourhood gets a shorter list and fewer orders, to copy about this many rows."""


def shortlist(reach: Reach, shown: Shown, weights: Weights, masks: Mapping[Node, float], least: int) -> list[Node]:
    """Each column's weight goes to the rows that are recent and have an unusual value in it."""
    promise: dict[Node, float] = defaultdict(float)
    total = sum(weights.values()) or 1.0
    timing = {(path, None): total / 100 for path in reach.levels}
    for (path, column), weight in [*weights.items(), *timing.items()]:
        if not any(step.down for step in path) or path not in reach.levels or not len(reach.levels[path].rows):
            continue
        level, places = reach.levels[path], np.arange(len(reach.levels[path].rows))
        while not path[-1].down:  # a parent's values count for the row that points at it
            places, path = reach.levels[path].sources[places], path[:-1]
        rows = reach.levels[path].rows[places]
        shares = 1 / (2 + np.argsort(np.argsort(-rows)))
        if column in (values := shown.values(level.table)).column_names:
            shares = np.sqrt(shares) * _unusual(
                values[column].take(np.searchsorted(shown.rows(level.table), level.rows))
            )
        for at in np.argsort(-shares)[: 4 * max(SHORTLIST, least)]:
            promise[path[-1].end, int(rows[at])] += weight / total * shares[at] / shares.sum()
    whole = sum(masks.values()) or 1.0
    for node, mask in masks.items():
        promise[node] += mask / whole
    count = max(min(SHORTLIST, _affordable(reach) // 2), least, 8)
    return sorted(promise.keys() & reach.removable.keys(), key=lambda node: (-promise[node], node))[:count]


def shapley_values(reach: Reach, nodes: list[Node], score: Score, prediction: float, fast: bool) -> Doubles:
    """Each row's mean effect as the rows are removed in random orders, and in those orders reversed.

    Unlike removing one row at a time, this credits rows that stand in for each other. Details go before the row they
    belong to, which so gets no credit for them.
    """
    rng, orders = np.random.default_rng(0), []
    lineage = [reach.ancestors(node) for node in nodes]
    owns = np.array([[node in above for above in lineage] for node in nodes])
    for _ in range(1 if fast else int(np.clip(_affordable(reach) // len(nodes), 2, ORDERS)) // 2):
        draw = rng.random(len(nodes))
        for turns in (draw, 1 - draw):
            orders.append(np.lexsort((owns.sum(axis=1), np.minimum(turns, np.where(owns.T, turns, 1).min(axis=1)))))
    found = score([[nodes[i] for i in order[: n + 1]] for order in orders for n in range(len(nodes))])
    effects = np.zeros(len(nodes))
    for order, scores in zip(orders, found.reshape(len(orders), -1), strict=True):
        effects[order] -= np.diff(scores, prepend=prediction) / len(orders)
    return effects


def trials(reach: Reach, chosen: list[Node], among: Sequence[Node], draws: int = DRAWS) -> list[Collection[Node]]:
    """What to remove to leave only the chosen rows, with what they hang from and their details; they; random ones."""
    rng, needed = np.random.default_rng(0), reach.descendants(chosen).union(*map(reach.ancestors, chosen))
    drawn = [[among[i] for i in rng.choice(len(among), len(chosen), replace=False)] for _ in range(draws)]
    return [reach.removable.keys() - needed, chosen, *drawn]


def _affordable(reach: Reach) -> int:
    return ROWS_COPIED // sum(len(level.rows) for level in reach.levels.values())


def _unusual(values: pa.ChunkedArray) -> Doubles:
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type) or pa.types.is_decimal(values.type):
        numbers = values.cast(pa.float64(), safe=False).to_pandas()
        distances = (numbers - numbers.median()).abs().fillna(0).to_numpy()
        return distances / (distances.mean() or 1) + 0.1
    codes = pd.factorize(pd.Series(map(str, values.to_pylist())))[0]
    return 1 / np.bincount(codes)[codes]
