"""For each kind of target, the loss on the network's outputs and the prediction that they stand for."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor
from torch.nn import functional

from reldl.tasks.target import Target
from reldl.tasks.task import Kind


class Head(ABC):
    outputs = 1

    def __init__(self, target: Target) -> None:
        self.target = target

    @abstractmethod
    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """The mean loss of outputs [examples, outputs] for labels [examples] from `Target.encode`."""

    @abstractmethod
    def predict(self, outputs: Tensor) -> Tensor: ...


class BinaryHead(Head):
    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(outputs[:, 0], labels)

    def predict(self, outputs: Tensor) -> Tensor:
        return torch.sigmoid(outputs[:, 0])


class MulticlassHead(Head):
    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.outputs = len(target.classes)

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return functional.cross_entropy(outputs, labels.long(), ignore_index=-1, reduction="sum") / len(labels)

    def predict(self, outputs: Tensor) -> Tensor:
        return torch.softmax(outputs, dim=1)


class RegressionHead(Head):
    """Predicts the median or the mean. The output passes through sinh, so that a heavy tail is within its reach."""

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        error = functional.mse_loss if self.target.statistic == "mean" else functional.l1_loss
        return error(self._scaled(outputs), (labels - self.target.center) / self.target.spread)

    def predict(self, outputs: Tensor) -> Tensor:
        return self.target.center + self.target.spread * self._scaled(outputs)

    def _scaled(self, outputs: Tensor) -> Tensor:
        return torch.sinh(outputs[:, 0].clamp(-12, 12))


def make_head(target: Target) -> Head:
    heads: dict[Kind, type[Head]] = {
        Kind.BINARY: BinaryHead,
        Kind.MULTICLASS: MulticlassHead,
        Kind.REGRESSION: RegressionHead,
    }
    return heads[target.kind](target)
