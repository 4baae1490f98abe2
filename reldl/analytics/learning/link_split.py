"""Which edges carry messages, and which are to be predicted. A pair is never both, in either direction."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from reldl.analytics.learning.structure import Structure
from reldl.database.database import Rows
from reldl.errors import TaskError

MIN_PAIRS = 20


@dataclass(frozen=True)
class Links:
    """Some edges among `size` nodes. An undirected one is here once."""

    size: int
    first: Rows
    second: Rows
    weight: NDArray[np.float32]
    directed: bool = False
    border: int = 0
    """In a bipartite graph, the first node of the second kind."""

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, kept: NDArray[np.bool_]) -> "Links":
        return Links(self.size, self.first[kept], self.second[kept], self.weight[kept], self.directed, self.border)

    def pairs(self, first: Rows | None = None, second: Rows | None = None) -> Rows:
        """A number for each pair, the same in both directions. By default, of these edges."""
        first, second = (self.first, self.second) if first is None or second is None else (first, second)
        return np.minimum(first, second) * self.size + np.maximum(first, second)

    def draws(self, rng: np.random.Generator) -> NDArray[np.float64]:
        """A number from 0 to 1 for each edge, evenly spread. Opposite edges share theirs."""
        distinct, pair = np.unique(self.pairs(), return_inverse=True)
        return (rng.permutation(len(distinct)) / len(distinct))[pair]

    def among(self, nodes: Rows) -> "Links":
        """These edges, which must lie among the ascending `nodes`, with the nodes numbered again."""
        first, second, border = (np.searchsorted(nodes, part) for part in (self.first, self.second, self.border))
        return Links(len(nodes), first, second, self.weight, self.directed, int(border))

    def structure(self) -> Structure:
        if self.directed:
            return Structure(self.size, self.first, self.second, self.weight)
        ends = np.append(self.first, self.second), np.append(self.second, self.first)
        return Structure(self.size, *ends, np.tile(self.weight, 2))

    def absent(self, count: int, rng: np.random.Generator, new: NDArray[np.bool_] | None = None) -> tuple[Rows, Rows]:
        """Up to `count` random pairs that have none of these edges. With `new`, each holds a new node."""
        tries = 2 * count * (1 if new is None else self.size // max(new.sum(), 1)) + 1000
        first, second = rng.integers(0, self.border or self.size, tries), rng.integers(self.border, self.size, tries)
        kept = (first != second) & ~np.isin(self.pairs(first, second), self.pairs())
        if new is not None:
            kept &= new[first] | new[second]
        if not kept.any():
            raise TaskError("Nearly every pair of nodes is linked, so there are no missing links to find.")
        return first[kept][:count], second[kept][:count]


@dataclass(frozen=True)
class Exam:
    """Pairs to score, and all that may be seen meanwhile. Nodes are numbered by their place in `nodes`."""

    nodes: Rows
    messages: Links
    first: Rows
    second: Rows
    labels: NDArray[np.float64]


@dataclass(frozen=True)
class LinkSplit:
    nodes: Rows
    """Those that training may see."""
    train: Links
    val: Exam
    test: Exam


def split_links(links: Links, inductive: bool, seed: int) -> LinkSplit:
    """Validation sees the training edges, and test sees validation's too. Each scores as many absent pairs as edges.

    Transductive: 5% of the pairs validate and 10% test. Inductive: a tenth of the nodes first appear at validation,
    and a tenth at test; half of their edges then carry messages, and the others are predicted.
    """
    if len(links) < MIN_PAIRS:
        raise TaskError(f"The graph has {len(links)} edge(s), and learning links needs {MIN_PAIRS}. Check --edges.")
    rng = np.random.default_rng(seed)
    draws, arrival = links.draws(rng), np.zeros(links.size, np.int64)
    if inductive:
        arrival = np.digitize(rng.permutation(links.size) / links.size, [0.8, 0.9])
        stage, asked = np.maximum(arrival[links.first], arrival[links.second]), draws < 0.5
    else:
        stage, asked = np.array([2, 1, 0])[np.digitize(draws, [0.1, 0.15])], np.ones(len(links), bool)
    if (stage == 0).sum() < 4 or not all((asked & (stage == turn)).any() for turn in (1, 2)):
        raise TaskError("The graph has too few edges to hold some out for validation and test. Check --edges.")

    def exam(turn: int) -> Exam:
        nodes = np.flatnonzero(arrival <= turn)
        known, hidden = links[stage <= turn].among(nodes), (asked & (stage == turn))[stage <= turn]
        new = arrival[nodes] == turn if inductive else None
        first, second = known.absent(hidden.sum(), np.random.default_rng([seed, turn]), new)
        labels = np.repeat([1.0, 0.0], [hidden.sum(), len(first)])
        first, second = np.append(known.first[hidden], first), np.append(known.second[hidden], second)
        return Exam(nodes, known[~hidden], first, second, labels)

    nodes = np.flatnonzero(arrival == 0)
    return LinkSplit(nodes, links[stage == 0].among(nodes), exam(1), exam(2))
