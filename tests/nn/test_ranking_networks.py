"""Each propagation rule and loss for ranking, against its dense formula."""

import math

import numpy as np
import pytest
import torch
from scipy import sparse
from torch.nn import functional
from torch.testing import assert_close

from reldl.models.recommenders.lessons import Lesson, Pairs, contrast
from reldl.nn.config import NetworkConfig
from reldl.nn.ranking.identity import Relay
from reldl.nn.ranking.losses import Contrast, bpr, rank_loss, sampled_softmax
from reldl.nn.ranking.pinsage import Block, ImportanceConv
from reldl.nn.ranking.propagation import LightGCNNetwork, NGCFNetwork
from reldl.ranking.negatives import Draw, draw
from reldl.ranking.neighborhood import Hop

WANTED = torch.tensor([6, 0, 3, 3])


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def graph():
    """Symmetric, and the last node has no edge."""
    half = torch.rand(7, 7, dtype=torch.float64) * (torch.rand(7, 7) < 0.4)
    half[6] = half[:, 6] = 0
    return half + half.T, torch.randn(7, 8, dtype=torch.float64, requires_grad=True)


def assert_same_with_gradient(found, expected, x):
    assert_close(found, expected)
    direction = torch.randn_like(found)
    assert_close(*(torch.autograd.grad(result, x, direction)[0] for result in (found, expected)))


@pytest.mark.parametrize("depth", [0, 1, 3])
def test_lightgcn(depth):
    a, x = graph()
    found = LightGCNNetwork({}, NetworkConfig(depth=depth, channels=8))(x, sparse.csr_array(a.numpy()), WANTED)
    powers = sum(torch.linalg.matrix_power(a, k) for k in range(depth + 1))
    assert_same_with_gradient(found, (powers @ x / (depth + 1))[WANTED], x)


@pytest.mark.parametrize("depth", [0, 1, 3])
def test_ngcf(depth):
    a, x = graph()
    network, layers = NGCFNetwork({}, NetworkConfig(depth=depth, channels=8)).double().eval(), [x]
    for w1, w2 in zip(network.sums, network.products, strict=True):
        e = layers[-1]
        products = (a[:, :, None] * e[:, None, :] * e[None, :, :]).sum(dim=1)
        layers.append(functional.leaky_relu((a + torch.eye(7)) @ e @ w1.weight.T + w1.bias + w2(products), 0.2))
    expected = torch.cat([x, *(e / e.norm(dim=1, keepdim=True) for e in layers[1:])], dim=1)
    assert_same_with_gradient(network(x, sparse.csr_array(a.numpy()), WANTED), expected[WANTED], x)


def test_pinsage_weighs_neighbours_by_their_visits():
    conv, x = ImportanceConv(8).double(), graph()[1]
    block = Block(np.array([5, 0, 2]), np.array([[1, 2], [4, -1], [-1, -1]]), np.array([[3, 1], [7, 0], [0, 0]]))
    shares = torch.zeros(3, 7, dtype=torch.float64)
    shares[0, 1], shares[0, 2], shares[1, 4] = 0.75, 0.25, 1
    h = conv.update(torch.cat([x[[5, 0, 2]], shares @ conv.message(x).relu()], dim=1)).relu()
    assert_same_with_gradient(conv(x, block), h / h.norm(dim=1, keepdim=True), x)


@pytest.mark.parametrize("edges", [4, 20])
def test_a_hop_of_the_identity_aware_gnn(edges):
    rng, relay, x = np.random.default_rng(0), Relay(8).double(), graph()[1]
    hop = Hop(rng.integers(0, 7, edges), rng.integers(0, 4, edges), rng.normal(size=(edges, 7)))
    extra = torch.randn(edges, 8, dtype=torch.float64)
    leaving, arriving = torch.tensor(np.eye(7)[hop.sources]), torch.tensor(np.eye(5)[hop.targets])
    messages = (leaving @ relay.source(x) + relay.position(torch.tensor(hop.positions)) + extra).relu()
    assert_same_with_gradient(relay(x, hop, 5, extra), torch.log(1 + arriving.T @ messages), x)


def small_contrast():
    positives, negatives = torch.tensor([[1.0, -2.0], [0.5, 9.0]]), torch.tensor([[0.0, 3.0, 7.0], [1.0, 2.0, -1.0]])
    weights = torch.tensor([[2.0, 0.5, 0.0], [1.0, 0.0, 0.0]])
    return Contrast(positives, torch.tensor([[True, True], [True, False]]), negatives, weights)


def test_sampled_softmax():
    def loss(score, others):
        return -math.log(math.exp(score) / (math.exp(score) + others))

    others = 2 * math.exp(0) + 0.5 * math.exp(3)
    expected = ((loss(1, others) + loss(-2, others)) / 2 + loss(0.5, math.exp(1))) / 2
    assert float(sampled_softmax(small_contrast())) == pytest.approx(expected)


def test_bpr():
    def loss(*margins):
        return np.mean([-math.log(1 / (1 + math.exp(-margin))) for margin in margins])

    expected = (loss(1 - 0, 1 - 3, -2 - 0, -2 - 3) + loss(0.5 - 1)) / 2
    assert float(bpr(small_contrast())) == pytest.approx(expected)


def test_the_rank_loss_counts_the_weight_of_the_negatives_above():
    expected = ((0.5 / 10.5 + 2.5 / 12.5) / 2 + 1 / 11) / 2
    assert float(rank_loss(small_contrast())) == pytest.approx(expected)


@pytest.mark.parametrize("loss", [sampled_softmax, bpr])
def test_an_example_that_had_every_item_has_no_loss(loss):
    scores = torch.randn(1, 3, requires_grad=True)
    found = loss(Contrast(scores[:, :1], torch.tensor([[True]]), scores, torch.zeros(1, 3)))
    found.backward()
    assert found.item() == 0
    assert (scores.grad == 0).all()


def test_the_log_q_correction_gives_the_full_softmax_however_uneven_the_draws():
    scores, q = torch.randn(1, 12), 1 / np.arange(1, 13) ** 2
    lesson = Lesson(0, np.array([0]), sparse.csr_array(np.eye(12, dtype=bool)[[4]]))
    drawn = draw(lesson.labels, q / q.sum(), 100_000, np.random.default_rng(0))
    found = sampled_softmax(contrast(lesson, drawn, scores[:, drawn.items], None))
    assert float(found) == pytest.approx(float(functional.cross_entropy(scores, torch.tensor([4]))), abs=0.03)


def test_an_examples_own_pairs_replace_the_shared_scores_and_count_once():
    labels = sparse.csr_array(np.array([[0, 1, 0, 0, 0, 1], [1, 0, 0, 0, 0, 0]], dtype=bool))
    drawn = Draw(np.array([0, 1, 2]), np.array([[1], [0]]), np.array([0, 1, 2]), np.array([2.0, 3.0, 4.0]))
    pairs = Pairs(np.zeros(4, dtype=int), np.array([1, 2, 4, 5]), torch.tensor([10.0, 20.0, 40.0, 50.0]))
    found = contrast(Lesson(0, np.arange(2), labels), drawn, torch.tensor([[0.0, 1, 2], [3, 4, 5]]), pairs)
    counted = [
        [(score, weight) for score, weight in zip(scores, weights, strict=True) if weight]
        for scores, weights in zip(found.negatives.tolist(), found.weights.tolist(), strict=True)
    ]
    assert found.positives.tolist() == [[10], [3]]
    assert counted == [[(0, 2), (20, 1), (40, 1)], [(4, 3), (5, 4)]]
