import itertools

import pytest
import torch

from reldl.errors import ModelError
from reldl.training.loop import Schedule, train


def slope():
    line = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(line.weight)
    return line, ((line.weight - 10).square().sum() for _ in itertools.count())


def test_keeps_the_weights_that_validated_best_and_stops_early():
    line, losses = slope()
    seen = []

    def validate():
        seen.append(line.weight.item())
        return abs(seen[-1] - 1)

    steps = train(line, losses, Schedule(10, rounds=100, patience=3, learning_rate=0.02), validate, "")
    assert line.weight.item() == min(seen, key=lambda weight: abs(weight - 1))
    assert len(seen) == steps // 10 + 3 < 100


def test_a_deadline_that_has_passed_allows_one_step():
    line, losses = slope()
    assert train(line, losses, Schedule(10, rounds=100, deadline=0), lambda: 1.0, "") == 1


def test_a_loss_that_is_not_a_number_is_an_error():
    line, losses = slope()
    with pytest.raises(ModelError, match="diverged"):
        train(line, (loss * torch.nan for loss in losses), Schedule(10, rounds=1), None, "")
