from dataclasses import replace

import numpy as np
import pytest
import torch

from reldl.kg.caveats import warn_about
from reldl.kg.evaluation import filtered_ranks, frequency_baseline, rank_metrics, scorecard
from reldl.kg.graph import Graph
from reldl.notes import collecting


def random_graph(entities=12):
    facts = np.random.default_rng(0).permutation(np.indices((entities, 3, entities)).reshape(3, -1).T)[:120]
    return Graph([f"e{i}" for i in range(entities)], ["a", "b", "c"], facts[:80], facts[80:100], facts[100:])


@pytest.mark.parametrize("typed", [False, True])
def test_ranks_match_a_naive_count_with_ties_and_infinities(typed):
    graph = random_graph()
    if typed:
        graph = replace(graph, entity_types=np.arange(12) // 2, types="uvwxyz", train=graph.train[:15])
    scores = np.random.default_rng(1).choice([-np.inf, 0, 1, 2, np.inf], (12, 6, 12))
    known = {tuple(fact) for facts in graph.splits.values() for fact in graph.both_ways(facts)}
    expected = []
    for h, r, t in graph.both_ways(graph.test):
        kinds = {tail // 2 for _, relation, tail in graph.both_ways(graph.train) if relation == r}
        rivals = [scores[h, r, e] for e in range(12) if (h, r, e) not in known and (not typed or e // 2 in kinds)]
        true = scores[h, r, t] if not typed or t // 2 in kinds else -np.inf
        expected.append(1 + sum(s > true for s in rivals) + sum(s == true for s in rivals) / 2)
    assert filtered_ranks(lambda h, r: torch.tensor(scores)[h, r], graph, graph.test).ravel().tolist() == expected


def test_one_score_for_everything_is_chance():
    facts = np.array([[0, 0, 1], [2, 0, 3], [4, 0, 5]])
    graph = Graph([str(i) for i in range(101)], ["r"], facts[:1], facts[1:2], facts[2:])
    scores = scorecard(lambda h, r: torch.zeros(len(h), 101), graph)["metrics"]["test"]
    assert scores == {"mrr": 1 / 51, "hits_at_1": 0, "hits_at_3": 0, "hits_at_10": 0, "mean_rank": 51}


def test_metrics_follow_their_formulas():
    expected = {"mrr": 0.4125, "hits_at_1": 0.25, "hits_at_3": 0.5, "hits_at_10": 0.75, "mean_rank": 8.25}
    assert rank_metrics(np.array([[1, 2], [10, 20]])) == pytest.approx(expected)


def test_the_baseline_counts_training_facts_only():
    graph = Graph.from_names({"train": ["arb", "crb", "ard"], "test": ["drc"]})
    counts = frequency_baseline(graph)(torch.tensor([0, 0]), torch.tensor([0, 1]))
    assert counts.tolist() == [[0, 2, 0, 1], [2, 0, 1, 0]]


def test_inverses_and_repeats_of_training_facts_are_noted():
    train = [(f"p{i}", "parent_of", f"c{i}") for i in range(9)] + [("c8", "child_of", "p8")]
    test = [(f"c{i}", "child_of", f"p{i}") for i in range(3)]
    with collecting() as notes:
        warn_about(Graph.from_names({"train": train, "valid": train[:1], "test": test}))
    assert "1 of 1 validation facts are training facts too" in notes[0]
    assert "3 of 3 test facts are inverses of training facts (child_of reverses parent_of)" in notes[1]
    with collecting() as notes:
        warn_about(Graph.from_names({"train": train, "test": [("c0", "child_of", "p1")]}))
    assert notes == []
