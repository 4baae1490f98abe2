"""What every convolution must do."""

import pkgutil
from dataclasses import replace
from importlib import import_module

import pytest
import torch
from torch.testing import assert_close

from reldl.nn import conv as package
from reldl.nn.conv import LAYERS, layer_class
from reldl.nn.conv.base import Convolution, Neighbors
from tests.nn.dense import FORMULAS

CHANNELS, TARGETS = 8, 6


@pytest.fixture(params=LAYERS)
def name(request):
    return request.param


@pytest.fixture
def conv(name):
    torch.manual_seed(0)
    layer = layer_class(name)
    conv = layer(CHANNELS, 3, **({"types": [1, 1, 0], "hops": [1, 2, 3]} if layer.whole_tree else {})).double()
    for weight in conv.parameters():  # so that no term hides behind a starting value of 0 or 1
        torch.nn.init.normal_(weight, std=0.4)
    return conv


def random(*shape):
    return torch.randn(*shape, dtype=torch.float64)


def inputs():
    """The last target has no neighbour, and the second relation has none at all."""
    return random(TARGETS, CHANNELS), [
        Neighbors(random(n, CHANNELS), torch.randint(TARGETS - 1, (n,)), random(TARGETS).abs(), ages=ages)
        for n, ages in ((23, random(23)), (0, None), (7, None))
    ]


def taken(neighbors, rows):
    ages = None if neighbors.ages is None else neighbors.ages[rows]
    return replace(neighbors, x=neighbors.x[rows], target=neighbors.target[rows], ages=ages)


def test_every_layer_is_registered_and_has_a_formula():
    modules = [import_module(f"{package.__name__}.{found.name}") for found in pkgutil.iter_modules(package.__path__)]
    public = [value for module in modules for key, value in vars(module).items() if not key.startswith("_")]
    written = {value for value in public if isinstance(value, type) and issubclass(value, Convolution)}
    assert written - {Convolution} == set(map(layer_class, LAYERS))
    assert FORMULAS.keys() == LAYERS.keys()


def test_equals_its_dense_formula(name, conv):
    x, relations = inputs()
    graph = [(n.x, (torch.arange(TARGETS)[:, None] == n.target).double()) for n in relations]
    assert_close(conv(x, relations), FORMULAS[name](conv, x, graph, relations))


def test_is_equivariant_to_targets_and_invariant_to_the_order_of_neighbours(conv):
    (x, relations), order = inputs(), torch.randperm(TARGETS)
    shuffled = [taken(n, torch.randperm(len(n.x))) for n in relations]
    moved = [replace(n, target=order.argsort()[n.target], totals=n.totals[order]) for n in shuffled]
    assert_close(conv(x[order], moved), conv(x, relations)[order])


def test_weight_0_is_an_absent_row_and_weight_1_a_plain_one(conv):
    x, relations = inputs()
    kept = [(torch.rand(len(n.x)) < 0.6) & (n.target != 0) for n in relations]
    weighted = [replace(n, weight=keep.double().requires_grad_()) for n, keep in zip(relations, kept, strict=True)]
    out = conv(x, weighted)
    assert_close(out, conv(x, [taken(n, keep) for n, keep in zip(relations, kept, strict=True)]))
    out.sum().backward()
    assert weighted[0].weight.grad.isfinite().all()


def test_has_the_right_gradient_in_the_weights(conv):
    x, (first, *others) = inputs()
    weight = (0.1 + 0.8 * torch.rand(len(first.x), dtype=torch.float64)).requires_grad_()
    assert torch.autograd.gradcheck(lambda w: conv(x, [replace(first, weight=w), *others]), weight, fast_mode=True)


def test_takes_no_targets(conv):
    x, relations = inputs()
    assert conv(x[:0], [replace(taken(n, slice(0)), totals=n.totals[:0]) for n in relations]).shape == (0, CHANNELS)
