"""TransE (Bordes et al., 2013): -|h + r - t|.

Expresses antisymmetry, inverses and composition. Symmetry and one-to-many relations make distinct entities coincide.
"""

from torch import Tensor

from reldl.kg.scoring.base import DistanceScorer
from reldl.kg.settings import Settings


class TransE(DistanceScorer):
    defaults = Settings(dim=128, learning_rate=0.2, regularization=0)

    def query(self, heads: Tensor, relations: Tensor) -> Tensor:
        return heads + self.relation.index_select(0, relations)
