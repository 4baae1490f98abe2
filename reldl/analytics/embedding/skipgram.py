"""Skip-gram with negative sampling (Mikolov et al., 2013) over walks, on one thread so that a seed fixes the result."""

from collections.abc import Iterable

import numba
import numpy as np
from numpy.typing import NDArray

from reldl.analytics.arrays import Index, uniform
from reldl.analytics.views.view import Floats
from reldl.graph.kernels import mix
from reldl.notes import progress

Vectors = NDArray[np.float32]

NEGATIVES = 5
RATE = 0.025


def skipgram(batches: Iterable[Index], walks: int, frequency: Floats, dim: int, window: int, seed: int) -> Vectors:
    """A vector for each node. `walks` is how many the batches hold, and `frequency` how often a node is visited."""
    rng, size = np.random.default_rng([seed, 1]), len(frequency)
    vectors = rng.random((size, dim), dtype=np.float32)
    vectors -= 0.5
    vectors /= dim
    contexts = np.zeros_like(vectors)
    running = np.cumsum(frequency**0.75)
    slots = max(8 * size, 2**14)
    noise = np.searchsorted(running, (np.arange(slots) + 0.5) * running[-1] / slots).astype(np.int32)
    done = 0
    with progress("Learning from walks", walks) as update:
        for batch in batches:
            rates = (RATE * np.maximum(1 - (done + np.arange(len(batch))) / walks, 1e-4)).astype(np.float32)
            _learn(batch, rates, window, noise, int(rng.integers(2**62)), vectors, contexts)
            done += len(batch)
            update(done, "")
    return vectors


@numba.njit(nogil=True, cache=True, fastmath=True, error_model="numpy")  # fastmath lets sums use vector instructions
def _learn(
    walks: Index, rates: Vectors, window: int, noise: Index, state: int, vectors: Vectors, contexts: Vectors
) -> None:
    dim = vectors.shape[1]
    change, one = np.empty(dim, np.float32), np.float32(1)
    for w in range(len(walks)):
        length = (walks[w] >= 0).sum()
        for center in range(length):
            state = mix(state, 0)
            reach = 1 + int(uniform(state, 1) * window)  # nearer nodes are in the window more often
            for place in range(max(center - reach, 0), min(center + reach + 1, length)):
                if place == center:
                    continue
                node, state = walks[w, place], mix(state, 0)
                change[:] = 0
                for draw in range(NEGATIVES + 1):
                    other = noise[int(uniform(state, 1 + draw) * len(noise))] if draw else walks[w, center]
                    if draw and other == walks[w, center]:
                        continue
                    score = np.float32(0)
                    for k in range(dim):
                        score += vectors[node, k] * contexts[other, k]
                    chance = one / (one + np.exp(-min(max(score, np.float32(-15)), np.float32(15))))
                    step = rates[w] * (-chance if draw else one - chance)
                    for k in range(dim):
                        change[k] += step * contexts[other, k]
                    for k in range(dim):
                        contexts[other, k] += step * vectors[node, k]
                for k in range(dim):
                    vectors[node, k] += change[k]
