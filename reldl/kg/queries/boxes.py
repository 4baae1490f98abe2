"""Query2Box (Ren, Hu and Leskovec, 2020): a query is a box, and its answers are the entities in or near it."""

import torch
from torch import Tensor, nn

from reldl.kg.scoring.base import Scorer
from reldl.kg.settings import Settings

INSIDE = 0.2
"""What a unit of distance inside a box costs, where one outside costs 1."""


class Query2Box(Scorer):
    """A box is one vector: its centre, then its half-widths. An entity is a box of no width."""

    defaults = Settings(
        dim=64,
        negatives=256,
        learning_rate=0.03,
        batch_size=256,
        tails_per_question=1,
        epochs=30,
        regularization=0,
        relation_prediction=0,
        dropout=0,
    )
    spread = 0.2
    tolerates_bfloat16 = False

    def __init__(self, entities: int, relations: int, dim: int) -> None:
        super().__init__(entities, relations, dim)
        self.widening = nn.Parameter(self.spread * torch.rand(relations, dim))
        self.attention = nn.Sequential(nn.Linear(dim, dim), nn.ReLU(), nn.Linear(dim, dim))
        self.summary = nn.Sequential(nn.Linear(dim, dim), nn.ReLU())
        self.shrinking = nn.Linear(dim, dim)

    def point(self, vectors: Tensor) -> Tensor:
        return torch.cat([vectors, torch.zeros_like(vectors)], dim=1)

    def project(self, boxes: Tensor, relations: Tensor) -> Tensor:
        """A relation moves a box, and widens it."""
        moves, widths = self.relation.index_select(0, relations), self.widening.index_select(0, relations)
        return boxes + torch.cat([moves, widths.abs()], dim=1)

    def intersect(self, boxes: Tensor) -> Tensor:
        """[parts, b, 2 dim] -> [b, 2 dim]: centred among the parts by attention, and narrower than the narrowest."""
        centres, widths = boxes.chunk(2, dim=2)
        centre = (self.attention(centres).softmax(0) * centres).sum(0)
        return torch.cat([centre, widths.amin(0) * self.shrinking(self.summary(widths).mean(0)).sigmoid()], dim=1)

    def query(self, heads: Tensor, relations: Tensor) -> Tensor:
        return self.project(self.point(heads), relations)

    def against(self, queries: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
        return -box_distances(queries, tails)

    def paired(self, queries: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
        centres, widths = queries.chunk(2, dim=1)
        gaps = (tails - centres).abs()
        return -(INSIDE * gaps + (1 - INSIDE) * (gaps - widths).relu()).sum(1)


def box_distances(boxes: Tensor, points: Tensor) -> Tensor:
    """[b, 2 dim], [n, dim] -> [b, n]: the L1 distance to the box, plus `INSIDE` times that from there to its centre.

    In one dimension, a point's distance to an interval is the mean of its distances to the two ends, less the
    half-width. So three plain L1 distances give the result, and no [b, n, dim] array is ever held.
    """
    centres, widths = boxes.chunk(2, dim=1)
    middle, low, high = torch.cdist(torch.cat([centres, centres - widths, centres + widths]), points, p=1).chunk(3)
    return INSIDE * middle + (1 - INSIDE) * ((low + high) / 2 - widths.sum(1, keepdim=True))
