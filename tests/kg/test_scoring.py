"""Each scoring function against its formula, and the relation patterns that it can and cannot express."""

import numpy as np
import pytest
import torch

from reldl.kg.scoring import SCORERS, scorer_class
from reldl.kg.scoring.base import Cubes


def complex_of(vector):
    return vector[0::2] + 1j * vector[1::2]


FORMULAS = {
    "complex": lambda h, r, t, m: (complex_of(h) * complex_of(r) * complex_of(t).conj()).sum().real,
    "distmult": lambda h, r, t, m: (h * r * t).sum(),
    "transe": lambda h, r, t, m: -np.linalg.norm(h + r - t),
    "rotate": lambda h, r, t, m: -np.linalg.norm(complex_of(h) * np.exp(1j * r) - complex_of(t)),
    "transr": lambda h, r, t, m: -np.linalg.norm(m @ h + r - m @ t),
}


def random_scorer(name, entities=5, relations=4, dim=6):
    torch.manual_seed(0)
    scorer = scorer_class(name)(entities, relations, dim)
    for weight in scorer.parameters():
        weight.data.normal_()
    return scorer.requires_grad_(False)


def table(scorer):
    """[relation, head, tail]"""
    heads = torch.arange(len(scorer.entity))
    return torch.stack([scorer(heads, torch.full_like(heads, r)) for r in range(len(scorer.relation))])


def test_every_scoring_function_has_a_formula_here():
    assert {name for name, home in SCORERS.items() if home.startswith("reldl.kg.scoring.")} == set(FORMULAS)


@pytest.mark.parametrize("name", FORMULAS)
def test_scores_follow_the_naive_formula(name):
    scorer = random_scorer(name)
    weights = {key: value.numpy() for key, value in scorer.state_dict().items()}
    entity, matrices = weights["entity"], weights.get("projection", [None] * 4)
    heads, relations, tails = torch.tensor([[0, 3, 1, 4, 2], [3, 0, 2, 0, 1], [1, 1, 0, 2, 4]])
    expected = [
        [FORMULAS[name](entity[h], weights["relation"][r], t, matrices[r]) for t in entity]
        for h, r in zip(heads, relations, strict=True)
    ]
    np.testing.assert_allclose(scorer(heads, relations), expected, atol=1e-3)
    own = scorer.paired(scorer.query(scorer.entity[heads], relations), relations, scorer.entity[tails])
    np.testing.assert_allclose(own, np.array(expected)[range(5), tails], atol=1e-3)
    if (named := scorer.relation_scores(scorer.entity[heads], scorer.entity[tails])) is not None:
        np.testing.assert_allclose(named, table(scorer)[:, heads, tails].T, atol=1e-4)


@pytest.mark.parametrize(("are_complex", "expected"), [(True, 5**3), (False, 3**3 + 4**3)])
def test_n3_and_its_gradient(are_complex, expected):
    assert Cubes.apply(torch.tensor([[3.0, -4.0, 0, 0]]), are_complex).item() == pytest.approx(expected)
    torch.manual_seed(0)
    assert torch.autograd.gradcheck(Cubes.apply, (torch.randn(3, 4).double().requires_grad_(), are_complex))


PATTERNS = {  # (relation, head, tail)
    "symmetry": [(0, 0, 1), (0, 1, 0), (0, 2, 3), (0, 3, 2)],
    "antisymmetry": [(0, 0, 1), (0, 1, 2), (0, 2, 3)],
    "inverse": [(0, 0, 1), (0, 2, 3), (1, 1, 0), (1, 3, 2)],
    "composition": [(0, 0, 1), (1, 1, 2), (2, 0, 2)],
    "one-to-many": [(0, 0, 1), (0, 0, 2), (1, 1, 3)],
}
CANNOT = {("distmult", name) for name in PATTERNS if name != "symmetry"}
CANNOT |= {("transe", "symmetry"), ("transr", "symmetry")}  # (a, r, a) scores at least as well as one direction


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("name", FORMULAS)
def test_patterns_that_can_be_fitted(name, pattern):
    """Fitted: every fact scores above every other triple. DistMult fails wherever a fact's mirror image is false."""
    scorer, true = random_scorer(name, 4, 3, 8).requires_grad_(), torch.zeros(3, 4, 4, dtype=torch.bool)
    true[tuple(torch.tensor(PATTERNS[pattern]).T)] = True
    relations, heads = torch.cartesian_prod(torch.arange(3), torch.arange(4)).T
    optimizer = torch.optim.Adam(scorer.parameters(), 0.1)
    for _ in range(120):
        scores = scorer(heads, relations).view(3, 4, 4)
        gaps = scores[true][:, None] - scores[~true]
        if fitted := gaps.min().item() > 0.05:
            break
        optimizer.zero_grad()
        (0.5 - gaps).relu().mean().backward()
        optimizer.step()
    assert fitted == ((name, pattern) not in CANNOT)


@pytest.mark.parametrize("name", ["transe", "rotate"])
def test_two_tails_of_one_head_fit_only_as_well_as_they_coincide(name):
    """The limit on one-to-many relations: the two distances add up to at least that between the tails."""
    scorer = random_scorer(name)
    scores = table(scorer)
    assert (-scores[:, :, 1] - scores[:, :, 2] >= (scorer.entity[1] - scorer.entity[2]).norm() - 1e-4).all()


def test_transr_fits_two_distinct_tails_and_both_directions_exactly():
    scorer = random_scorer("transr")
    apart = torch.nn.functional.normalize(scorer.entity[1] - scorer.entity[2], dim=0)
    scorer.projection[0] = torch.eye(6) - apart.outer(apart)
    scorer.relation[0] = scorer.projection[0] @ (scorer.entity[1] - scorer.entity[0])
    assert table(scorer)[0, 0, 1:3].abs().max() < 0.01
    scorer.relation[0] = 0
    assert table(scorer)[0, 1:3, 1:3].abs().max() < 0.01


@pytest.mark.parametrize("name", ["transe", "rotate"])
def test_adding_two_relations_composes_them(name):
    scorer, first = random_scorer(name), torch.tensor([0])
    scorer.relation[2] = scorer.relation[0] + scorer.relation[1]
    scorer.entity[1] = scorer.query(scorer.query(scorer.entity[:1], first), first + 1)[0]
    assert table(scorer)[2, 0, 1].abs() < 0.01
