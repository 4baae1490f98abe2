"""ComplEx (Trouillon et al., 2016): Re(sum(h * r * conj(t))) over complex vectors.

Expresses symmetry, antisymmetry, inverses and one-to-many relations, but not composition in general.
"""

import torch
from torch import Tensor

from reldl.kg.scoring.base import Cubes, Scorer, as_complex, multiply
from reldl.kg.settings import Settings


class ComplEx(Scorer):
    defaults = Settings(learning_rate=0.15, regularization=0.01, relation_prediction=0.25, dropout=0.1)
    spread = 0.1

    def query(self, heads: Tensor, relations: Tensor) -> Tensor:
        return multiply(heads, self.relation.index_select(0, relations))

    def relation_scores(self, heads: Tensor, tails: Tensor) -> Tensor:
        return torch.view_as_real(as_complex(heads).conj() * as_complex(tails)).flatten(1) @ self.relation.T

    def penalty(self, vectors: Tensor) -> Tensor:
        return Cubes.apply(vectors, True)
