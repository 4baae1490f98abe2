"""DistMult (Yang et al., 2015): sum(h * r * t).

Every relation is symmetric, so it expresses neither antisymmetry nor inverses. One-to-many relations are no trouble.
"""

from torch import Tensor

from reldl.kg.scoring.base import Scorer
from reldl.kg.settings import Settings


class DistMult(Scorer):
    defaults = Settings(dim=256, learning_rate=0.4, regularization=0.01, relation_prediction=0.25)

    def query(self, heads: Tensor, relations: Tensor) -> Tensor:
        return heads * self.relation.index_select(0, relations)

    def relation_scores(self, heads: Tensor, tails: Tensor) -> Tensor:
        return (heads * tails) @ self.relation.T
