"""How much each input of a model moved some predictions, in the predictions' own units."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

import numpy as np
from scipy import sparse

from reldl.aggregates.kernels import Doubles
from reldl.aggregates.parts import Feature
from reldl.database.database import Rows
from reldl.explain.reach import Node
from reldl.tasks.task import Examples

Method = Literal["masks", "sample", "fast"]
"""With masks: Shapley values of trees, and GNNExplainer, for one entity. For a sample: Shapley values and gradients.
Fast: the trees' decision paths, and gradients."""


@dataclass(frozen=True)
class Effects:
    inputs: Sequence[Feature]
    """The aggregates, and then the columns of sampled rows."""
    effects: Doubles
    """[examples, inputs]"""
    values: np.ndarray
    """[examples, aggregates]. A sampled column has no one value."""
    predictions: Doubles
    rows: dict[Node, float] = field(default_factory=dict)
    """For one example: the network's weight on each sampled row, from 0 to 1."""

    def grouped(self, key: Callable[[Feature], Hashable]) -> tuple[list, Rows, Doubles]:
        """The different keys, each input's place among them, and their summed effects [examples, keys]."""
        places: dict[Hashable, int] = {}
        of_input = np.array([places.setdefault(key(found), len(places)) for found in self.inputs], dtype=np.int64)
        members = sparse.csr_array(
            (np.ones(len(of_input)), of_input, np.arange(len(of_input) + 1)), shape=(len(of_input), len(places))
        )
        return list(places), of_input, self.effects @ members

    def leading(self, of_input: Rows, group: int, examples: Rows, signs: Doubles) -> Rows:
        """For some examples, the input of a group that pushed hardest the group's way: an aggregate, if one did."""
        members = np.flatnonzero(of_input == group)
        pushes = self.effects[np.ix_(examples, members)] * signs[:, None]
        pushes[:, members >= self.values.shape[1]] *= 1e-9
        return members[pushes.argmax(axis=1)]


class Attribution(Protocol):
    def __call__(self, examples: Examples, classes: Rows) -> Effects:
        """`classes` says which class's probability to explain, in a multiclass task."""


def secant(link: Callable[[Doubles], Doubles], end: Doubles, moved: Doubles) -> Doubles:
    """The factor that turns effects on a score, which sum to `moved`, into effects on `link(score)` that add up too."""
    moved = np.where(np.abs(moved) < 1e-7, 1e-7, moved)
    return (link(end) - link(end - moved)) / moved
