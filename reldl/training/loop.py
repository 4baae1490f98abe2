"""The training loop: AdamW, a moving average of the weights, and early stopping."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from reldl.errors import ModelError
from reldl.notes import progress

WARM_UP_STEPS = 20


@dataclass(frozen=True)
class Schedule:
    """Training goes in rounds of steps, with a validation after each."""

    steps_per_round: int
    rounds: int
    patience: int = 4
    """Stop after this many rounds with no better validation loss."""
    learning_rate: float = 5e-3
    weight_decay: float = 0.05
    deadline: float = math.inf
    """On the clock of `time.monotonic`."""


def train(
    network: nn.Module, losses: Iterator[Tensor], schedule: Schedule, validate: Callable[[], float] | None, title: str
) -> int:
    """Train in place, and return the number of steps behind the weights that are kept.

    `losses` gives one batch's loss at a time. What is validated and kept is a moving average of the weights
    over about a round. It is smooth at a constant learning rate, so training can stop, or go on, at any step.
    """
    weights: list[Tensor] = list(network.parameters())
    optimizer = torch.optim.AdamW(weights, schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True)
    average = [weight.detach().clone() for weight in weights]
    best, best_loss, best_step, step = average, math.inf, 0, 0
    with progress(title, schedule.rounds * schedule.steps_per_round) as update:
        for _ in range(schedule.rounds):
            network.train()
            for _ in range(schedule.steps_per_round):
                step += 1
                _step(optimizer, next(losses), weights, schedule.learning_rate * min(1, step / WARM_UP_STEPS))
                with torch.no_grad():
                    torch._foreach_lerp_(average, weights, max(1 / schedule.steps_per_round, 3 / (step + 2)))
                update(step, f"best validation loss {best_loss:.4f}" if best_loss < math.inf else "")
                if time.monotonic() > schedule.deadline:
                    break
            if validate is None:
                best_step = step
            elif (loss := _validate_with(network, average, validate)) < best_loss:
                best, best_loss, best_step = [weight.clone() for weight in average], loss, step
            if step - best_step >= schedule.patience * schedule.steps_per_round or time.monotonic() > schedule.deadline:
                break
    _assign(network, best)
    network.eval()
    return best_step


def _step(optimizer: torch.optim.Optimizer, loss: Tensor, weights: list[Tensor], learning_rate: float) -> None:
    if not torch.isfinite(loss):
        raise ModelError("Training diverged: the loss is not a number. Look for extreme values in the labels.")
    optimizer.param_groups[0]["lr"] = learning_rate
    optimizer.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(weights, 1.0, foreach=True)
    optimizer.step()


def _validate_with(network: nn.Module, weights: list[Tensor], validate: Callable[[], float]) -> float:
    current = [weight.detach().clone() for weight in network.parameters()]
    _assign(network, weights)
    network.eval()
    with torch.no_grad():
        loss = validate()
    _assign(network, current)
    return loss


def _assign(network: nn.Module, weights: list[Tensor]) -> None:
    with torch.no_grad():
        for weight, value in zip(network.parameters(), weights, strict=True):
            weight.copy_(value)
