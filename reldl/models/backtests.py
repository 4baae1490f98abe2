"""More held-out periods, for when the validation split is too small to choose on."""

import numpy as np

from reldl.tasks.cutoffs import window_ends
from reldl.tasks.splits import is_random
from reldl.tasks.task import Examples, Task

ENOUGH_HELD_OUT = 1500
MAX_FOLDS = 3


def backtests(task: Task, train: Examples, val: Examples) -> list[tuple[Examples, Examples]]:
    """Pairs of examples to learn from and to score: the given one, then earlier ones taken from the end of `train`.

    In each, every label that is learned from was known by the first cutoff that is scored.
    """
    folds, size = [(train, val)], max(len(val), min(len(train) // 6, ENOUGH_HELD_OUT // MAX_FOLDS))
    if is_random(task):
        parts = np.random.default_rng(0).permutation(len(train)) // size
        candidates = [(train[parts != k], train[parts == k]) for k in range(MAX_FOLDS - 1)]
    else:
        known, candidates, stop = (
            window_ends(task, train.cutoffs) if task.horizon else task.known_at(train),
            [],
            len(train),
        )
        for _ in range(MAX_FOLDS - 1):
            first = train.cutoffs[max(stop - size, 0)]
            start = int(np.searchsorted(train.cutoffs, first))
            candidates.append((train[(known <= first) & (train.cutoffs < first)], train[start:stop]))
            stop = start
    for learned, held in candidates:
        if sum(len(scored) for _, scored in folds) < ENOUGH_HELD_OUT and len(held) and 2 * len(learned) >= len(train):
            folds.append((learned, held))
    return folds
