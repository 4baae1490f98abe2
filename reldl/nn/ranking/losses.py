"""Losses that set the items an example went on to have against items that it did not."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True)
class Contrast:
    positives: Tensor
    """[examples, P], scores."""
    present: Tensor
    """[examples, P], false for padding. Each example has at least one."""
    negatives: Tensor
    """[examples, N], scores."""
    weights: Tensor
    """[examples, N]. For a drawn item, how often it was drawn over how often that was expected. For an item that
    was included for certain, 1. For padding and for the example's own labels, 0."""

    def mean(self, losses: Tensor) -> Tensor:
        """Of losses [examples, P], so that every example counts the same."""
        return ((losses * self.present).sum(dim=1) / self.present.sum(dim=1)).mean()


def sampled_softmax(contrast: Contrast) -> Tensor:
    """-log(e^s_i / (e^s_i + sum_j w_j e^s_j)), for a positive i and negatives j (Bengio and Senécal, 2008).

    With w_j = 1 / (N Q_j) for each of N draws, which is the log-Q correction, the sum is an unbiased estimate of
    that over the whole catalogue. Without it, popular items would be pushed down for being drawn more often.
    """
    corrected = contrast.negatives + torch.log(contrast.weights).clamp_min(-1e4)
    return contrast.mean(functional.softplus(torch.logsumexp(corrected, dim=1, keepdim=True) - contrast.positives))


def bpr(contrast: Contrast) -> Tensor:
    """The mean over negatives j of -log sigmoid(s_i - s_j), for a positive i (Rendle et al., 2009)."""
    counted = (contrast.weights > 0).to(contrast.negatives.dtype)
    shares = counted / counted.sum(dim=1, keepdim=True).clamp_min(1)
    pairs = functional.softplus(contrast.negatives[:, None, :] - contrast.positives[:, :, None])
    return contrast.mean((pairs @ shares[:, :, None])[:, :, 0])


def rank_loss(contrast: Contrast) -> Tensor:
    """The mean of r / (r + 10), where r estimates how many wrong items outscore a positive. It has no gradient.

    Early stopping uses it, because a network can grow overconfident, which the losses punish, and still rank better.
    """
    scores, order = contrast.negatives.sort(dim=1)
    below = functional.pad(contrast.weights.gather(1, order).cumsum(dim=1), (1, 0))
    ranks = below[:, -1:] - below.gather(1, torch.searchsorted(scores, contrast.positives.contiguous()))
    return contrast.mean(ranks / (ranks + 10))


LOSSES: dict[str, Callable[[Contrast], Tensor]] = {"softmax": sampled_softmax, "bpr": bpr}
