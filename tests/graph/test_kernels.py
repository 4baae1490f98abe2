from collections import Counter
from math import comb

import numpy as np
import pytest
from scipy.stats import chisquare

from reldl.graph.kernels import choose, pick_children


@pytest.mark.parametrize(("count", "k"), [(2, 1), (7, 3), (32, 2), (17, 1), (33, 2), (49, 3)])
def test_every_set_is_as_likely(count, k):
    """The first three cases scan the candidates, and the others use Floyd's method."""
    out, seen = np.empty(k, np.int64), Counter()
    for state in range(max(5000, 6 * comb(count, k))):
        choose(count, k, state, out)
        seen[tuple(out.tolist())] += 1
    assert all(list(drawn) == sorted(set(drawn) & set(range(count))) for drawn in seen)
    assert chisquare([*seen.values()] + [0] * (comb(count, k) - len(seen))).pvalue > 0.001


@pytest.mark.parametrize("vary", ["seed", "cutoff"])
@pytest.mark.parametrize("size", [20, 300])
def test_valid_children_are_drawn_evenly(size, vary):
    children, out, seen = np.arange(size), np.empty(3, np.int64), np.zeros(size)
    until = np.where(children % 3 == 0, 0, 2**62)
    for i in range(4000):
        seed, cutoff = (i, 1000) if vary == "seed" else (0, 1000 + i * 86_400_000_000)
        assert pick_children(children, children, until, 0, size, cutoff, 3, seed, out) == (3, (until > 0).sum())
        seen[out] += 1
    assert not seen[until == 0].any()
    assert chisquare(seen[until > 0]).pvalue > 0.001
