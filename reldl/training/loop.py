"""The training loop: a moving average of the weights, early stopping, a deadline and checkpoints."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from reldl.errors import ModelError
from reldl.notes import progress
from reldl.training import ranks
from reldl.training.checkpoint import Checkpoint, Run, StageCheckpoint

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
    tolerance: float = 0.0
    """A validation loss is better only if it is lower by more than this."""
    clip: float | None = 1.0
    """The largest norm of a step's gradient. Sparse gradients need None."""
    average_every: int = 1
    """Steps between updates of the moving average, each of which touches every weight."""
    status: Callable[[float], str] = "best validation loss {:.4f}".format


def train(
    network: nn.Module,
    losses: Iterator[Tensor],
    schedule: Schedule,
    validate: Callable[[], float] | None,
    title: str,
    *,
    optimizer: torch.optim.Optimizer | None = None,
    checkpoint: Checkpoint | StageCheckpoint | None = None,
) -> int:
    """Train in place, and return the number of steps behind the weights that are kept.

    `losses` gives one batch's loss at a time. What is validated and kept is a moving average of the weights
    over about a round. It is smooth at a constant learning rate, so training can stop, or go on, at any step.
    The optimizer is AdamW unless one is given. A checkpoint is resumed from, and given each round's end.

    With several ranks, each gives its part of the batch's loss, and all follow the first one's clock and validation.
    """
    weights: list[Tensor] = list(network.parameters())
    if optimizer is None:
        optimizer = torch.optim.AdamW(weights, schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True)
    average = [weight.detach().clone() for weight in weights]
    run, group, seed = Run(weights, average, average, optimizer), ranks.current(), torch.initial_seed()
    if checkpoint:
        checkpoint.restore(run)
    total, patience = (rounds * schedule.steps_per_round for rounds in (schedule.rounds, schedule.patience))
    with progress(title, total) as update:
        while run.step < total and (not run.step or run.step - run.best_step < patience):
            network.train()
            group.pulse()
            if group.size > 1:  # dropout differs between ranks, and only the first one's random state is kept
                torch.manual_seed(hash((seed, group.rank, run.step)))
            for _ in range(schedule.steps_per_round - run.step % schedule.steps_per_round):
                _step(run, next(losses), schedule)
                update(run.step, schedule.status(run.best_loss) if run.best_loss < math.inf else "")
                if group.agreed(time.monotonic() > schedule.deadline):
                    break
            if validate is None:
                run.best, run.best_step = average, run.step
            elif (
                loss := group.agreed(_validate_with(network, average, validate))
            ) < run.best_loss - schedule.tolerance:
                run.best, run.best_loss, run.best_step = [weight.clone() for weight in average], loss, run.step
            if checkpoint:
                checkpoint.save(run)
            if group.agreed(time.monotonic() > schedule.deadline):
                break
    _assign(network, run.best)
    network.eval()
    return run.best_step


def _step(run: Run, loss: Tensor, schedule: Schedule) -> None:
    if not torch.isfinite(loss):
        raise ModelError(
            "Training diverged: the loss is not a number. "
            "Look for extreme values in the labels, or lower the learning rate."
        )
    run.step += 1
    run.optimizer.param_groups[0]["lr"] = schedule.learning_rate * min(1, run.step / WARM_UP_STEPS)
    run.optimizer.zero_grad()
    loss.backward()
    ranks.current().sum_gradients(run.weights)
    if schedule.clip is not None:
        nn.utils.clip_grad_norm_(run.weights, schedule.clip, foreach=True)
    run.optimizer.step()
    every = schedule.average_every
    if run.step % every == 0 or run.step < every:
        with torch.no_grad():
            share = every * max(1 / schedule.steps_per_round, 3 / (run.step + 2))
            torch._foreach_lerp_(run.average, run.weights, min(1.0, share))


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
