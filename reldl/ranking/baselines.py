"""What a recommender has to beat: recent popularity, and the entity's own recent items."""

import numpy as np

from reldl.aggregates.kernels import Doubles
from reldl.database.database import Rows
from reldl.graph.kernels import Ints, first_after, kernel
from reldl.ranking.interactions import Interactions
from reldl.ranking.lists import Ranked, Wanted, by_cutoff
from reldl.ranking.top import offer
from reldl.tasks.task import Examples

HALF_LIFE = 4
"""In horizons."""


def popularity(interactions: Interactions, cutoff: int) -> Doubles:
    """For each item, how many entities had it in the last horizon. Earlier events add less than 1, to break ties."""
    size, horizon = interactions.item_count, interactions.horizon
    entities, items, _ = interactions.between(cutoff - horizon, cutoff)
    recent = np.bincount(np.unique(entities * size + items) % max(size, 1), minlength=size)
    _, items, times = interactions.until(cutoff)
    earlier = np.bincount(items, np.exp2((times - cutoff) / (HALF_LIFE * horizon)), minlength=size)
    return recent + earlier / (1 + earlier)


def most_popular(scores: Doubles, available: np.ndarray) -> Rows:
    items = np.flatnonzero(available)
    return items[np.argsort(-scores[items], kind="stable")]


def popular(interactions: Interactions, examples: Examples, wanted: Wanted) -> Ranked:
    return _lists(interactions, examples, wanted, own=False)


def history(interactions: Interactions, examples: Examples, wanted: Wanted) -> Ranked:
    """The entity's own items, by how often and how lately it had them. Popular ones fill up the list, scored 0."""
    return _lists(interactions, examples, wanted, own=True)


BASELINES = {"popular": popular, "history": history}


def _lists(interactions: Interactions, examples: Examples, wanted: Wanted, own: bool) -> Ranked:
    ranked, stream = Ranked.empty(len(examples), wanted.k), interactions.by_entity
    for cutoff, places in by_cutoff(examples.cutoffs):
        scores, available = popularity(interactions, cutoff), interactions.available(cutoff, wanted)
        lists = Ranked.empty(len(places), wanted.k)
        _fill(
            (stream.starts, stream.rows, stream.times),
            examples.rows[places],
            (cutoff, HALF_LIFE * interactions.horizon),
            (own and not wanted.exclude_seen, own or wanted.exclude_seen),
            (available, most_popular(scores, available), scores * (not own)),
            (lists.items, lists.scores),
        )
        ranked.put(places, lists)
    return ranked


@kernel
def _fill(
    stream: tuple[Ints, Ints, Ints],
    rows: Ints,
    clock: tuple[int, int],
    rules: tuple[bool, bool],
    catalogue: tuple[np.ndarray, Ints, Doubles],
    out: tuple[Ints, Doubles],
) -> None:
    (starts, items, times), (cutoff, half_life), (own_first, skip_own) = stream, clock, rules
    (available, popular, popular_scores), (found, scores) = catalogue, out
    owner, latest, weights = np.full(len(available), -1), np.zeros(len(available), np.int64), np.zeros(len(available))
    for i, row in enumerate(rows):
        end = first_after(times, starts[row], starts[row + 1], cutoff) if skip_own else starts[row]
        had = []
        for p in range(end - 1, starts[row] - 1, -1):
            item = items[p]
            if owner[item] != i:
                owner[item], weights[item] = i, 0.0
                had.append(item)
            elif latest[item] == times[p]:
                continue
            latest[item] = times[p]
            weights[item] += 2.0 ** ((times[p] - cutoff) / half_life)
        scores[i] = -np.inf
        for item in had:
            if own_first and available[item] and weights[item] > scores[i, -1]:
                offer(item, weights[item], found[i], scores[i])
        filled = (found[i] >= 0).sum()
        for item in popular:
            if filled == found.shape[1]:
                break
            if owner[item] != i:
                found[i, filled], scores[i, filled] = item, popular_scores[item]
                filled += 1
        scores[i, filled:] = np.nan
