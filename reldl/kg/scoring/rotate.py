"""RotatE (Sun et al., 2019): -|h * r - t| over complex vectors, where each element of r has modulus 1.

Expresses symmetry, antisymmetry, inverses and composition. One-to-many relations make distinct tails coincide. The
norm is Euclidean, where the paper adds up moduli, so that one matrix product scores every tail.
"""

import math

import torch
from torch import Tensor, nn

from reldl.kg.scoring.base import DistanceScorer, multiply
from reldl.kg.settings import Settings


class RotatE(DistanceScorer):
    defaults = Settings(dim=256, learning_rate=0.2, regularization=0)

    def __init__(self, entities: int, relations: int, dim: int) -> None:
        super().__init__(entities, relations, dim)
        self.relation = nn.Parameter(math.pi * (2 * torch.rand(relations, dim // 2) - 1))  # angles

    def query(self, heads: Tensor, relations: Tensor) -> Tensor:
        turns = torch.stack([self.relation.cos(), self.relation.sin()], dim=2).flatten(1)
        return multiply(heads, turns.index_select(0, relations))

    def relation_penalty(self) -> Tensor:
        return self.relation.new_zeros(len(self.relation))
