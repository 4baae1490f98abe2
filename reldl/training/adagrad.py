"""Adagrad for embedding tables."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adagrad import adagrad


class Adagrad(torch.optim.Optimizer):
    """A sparse gradient reads and writes only its own rows. torch's fused Adagrad takes no sparse gradients."""

    def __init__(self, weights: Iterable[Tensor]) -> None:
        super().__init__(weights, {"lr": 0.0})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for weight in group["params"]:
            if (gradient := weight.grad) is None:
                continue
            if not self.state[weight]:
                self.state[weight]["squares"] = torch.zeros_like(weight)
            squares = self.state[weight]["squares"]
            if not gradient.is_sparse:
                _update(weight, gradient, squares, group["lr"])
                continue
            rows, values = _rows(gradient)
            some_weights, some_squares = weight.index_select(0, rows), squares.index_select(0, rows)
            _update(some_weights, values, some_squares, group["lr"])
            weight.index_copy_(0, rows, some_weights)
            squares.index_copy_(0, rows, some_squares)


def _update(weight: Tensor, gradient: Tensor, squares: Tensor, rate: float) -> None:
    options: dict[str, Any] = {"lr": rate, "weight_decay": 0.0, "lr_decay": 0.0, "eps": 1e-10, "maximize": False}
    adagrad([weight], [gradient.contiguous()], [squares], [torch.zeros(())], fused=weight.is_cpu, **options)


def _rows(gradient: Tensor) -> tuple[Tensor, Tensor]:
    """Coalescing copies every value, so it is skipped when no row repeats."""
    if len(gradient._indices()[0].unique()) < len(gradient._values()):
        gradient = gradient.coalesce()
    return gradient._indices()[0], gradient._values()
