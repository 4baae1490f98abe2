"""Logical queries: the syntax, traversal, boxes and the evaluation, each against plain Python."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch

from reldl import kg
from reldl.errors import ModelError, TaskError
from reldl.kg.graph import Graph
from reldl.kg.queries import embedding
from reldl.kg.queries.boxes import INSIDE, Query2Box
from reldl.kg.queries.evaluation import draw_exams, grade
from reldl.kg.queries.sampling import SHAPES, QuerySampler
from reldl.kg.queries.syntax import parse
from reldl.kg.queries.training import query_losses
from reldl.kg.queries.traversal import Traversal
from reldl.kg.queries.tree import Anchor, And, Follow, Or, count_disjuncts, disjuncts, leaves
from reldl.kg.scoring.transe import TransE
from tests.support import cli, cli_error, cli_json


def split(triples):
    order = np.random.default_rng(0).permutation(len(triples))
    parts = np.split(order, [len(order) // 10, len(order) // 5])
    names = ("test", "valid", "train")
    return Graph.from_names({name: [triples[i] for i in part] for name, part in zip(names, parts, strict=True)})


RANDOM = split(
    sorted({(f"e{h}", f"r{r % 3}", f"e{t}") for h, r, t in np.random.default_rng(0).integers(20, size=(150, 3))})
)
# Synthetic: 8 rings of 5 entities. Each entity is linked to all of the next ring, and to all of the third one on.
RINGS = split(
    [
        (f"{ring}.{a}", name, f"{(ring + step) % 8}.{b}")
        for ring, a, b, (name, step) in product(range(8), range(5), range(5), [("next", 1), ("far", 3)])
        if ring + step < 8
    ]
)


def holds(query, row, entity, facts):
    """Whether an entity answers a query, by trying every entity for each variable."""
    match query:
        case Anchor(entities):
            return entities[row] == entity
        case Follow(source, relations):
            r = relations[row]
            linked = [v for v in range(20) if ((v, r, entity) if r < 3 else (entity, r - 3, v)) in facts]
            return any(holds(source, row, v, facts) for v in linked)
    return (all if isinstance(query, And) else any)(holds(part, row, entity, facts) for part in query.parts)


def oracle(query, *splits):
    facts = {tuple(fact) for name in splits for fact in RANDOM.splits[name].tolist()}
    return np.array([[holds(query, row, e, facts) for e in range(20)] for row in range(len(leaves(query)[0]))])


@pytest.mark.parametrize("shape", SHAPES)
def test_traversal_finds_what_brute_force_finds(shape):
    traversal = Traversal(RANDOM, "train")
    query, answers = QuerySampler(traversal).draw(shape, 20, np.random.default_rng(0))
    expected = oracle(query, "train")
    np.testing.assert_array_equal(traversal.answers(query).toarray(), expected)
    assert expected[np.arange(len(answers)), answers].all()
    np.testing.assert_array_equal(Traversal(RANDOM, "test").answers(query).toarray(), oracle(query, "test"))


def test_the_normal_form_has_no_union_and_the_same_answers():
    query = parse("((e1 -> r0 OR e2 <- r1) -> r2 AND (e3 -> r1 OR e4 -> r1 OR e5 -> r0)) <- r0", RANDOM)
    branches = disjuncts(query)
    assert len(branches) == count_disjuncts(query) == 6
    assert "Or" not in repr(branches)
    assert oracle(query, "train").any()
    np.testing.assert_array_equal(np.any([oracle(b, "train") for b in branches], axis=0), oracle(query, "train"))


def test_syntax_gives_the_tree_that_it_should():
    graph = Graph.from_names({"train": [("007", "co-occurs", "it's OR"), ("/m/0a", "/x./y", "or")]})

    def step(entity, relation, back=False):
        return Follow(Anchor(np.array([graph.entity(entity)])), np.array([graph.relation(relation) + 2 * back]))

    expected = Or((step("007", "co-occurs"), And((step("it's OR", "co-occurs", True), step("or", "/x./y", True)))))
    assert repr(parse("007->co-occurs or 'it''s OR'<-co-occurs\nAnd \"or\" <- /x./y", graph)) == repr(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("e1 -> r0 AND ee12 -> r1", "column 14: The graph has no entity 'ee12'. Did you mean 'e12'"),
        ("e1 -> rr2", "column 7: The graph has no relation 'rr2'. Did you mean 'r2'"),
        ("", "ends too soon. Expected an entity"),
        ("e1", "column 1: An entity alone"),
        ("(e1 -> r0", "column 10: The query ends too soon"),
        ("e1 -> r0 e2", "column 10: Unexpected 'e2'"),
        ("'e1 -> r0", "column 1: This quote is never closed"),
        ("e1 -> r0 AND NOT e2 -> r0", "column 14: There is no NOT"),
        ("(" * 5000, "column 17: Brackets may be nested 16 deep"),
        ("e1" + " -> r0" * 64, "64 names at most"),
        (" AND ".join(["(e1 -> r0 OR e2 -> r0)"] * 7), "128 alternatives, and the limit is 64"),
        (" " * 10_001, "the limit is 10,000"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_shown_at_its_place(text, message):
    with pytest.raises(TaskError, match=message):
        parse(text, RANDOM)


def test_types_are_checked():
    graph = Graph.from_names({"train": [("ann", "bought", "hat"), ("hat", "colour", "red")]})
    graph = replace(graph, entity_types=np.arange(3), types=["person", "product", "colour"])
    with pytest.raises(TaskError, match=r"starts from person, not from product\. Turn the arrow round"):
        parse("hat -> bought", graph)
    with pytest.raises(TaskError, match="both of the type product and of the type colour"):
        parse("ann -> bought AND hat -> colour", graph)


def test_the_distance_to_a_box_is_the_papers():
    torch.manual_seed(0)
    centres, widths, points = torch.randn(7, 1, 6), torch.rand(7, 1, 6) * 2, torch.randn(7, 6)
    low, high = centres - widths, centres + widths
    outside = ((points - high).clamp_min(0) + (low - points).clamp_min(0)).sum(2)
    inside = (centres - torch.minimum(high, torch.maximum(low, points))).abs().sum(2)
    boxes, scorer = torch.cat([centres, widths], dim=2)[:, 0], Query2Box(1, 1, 6)
    torch.testing.assert_close(scorer.against(boxes, None, points), -(outside + INSIDE * inside))
    torch.testing.assert_close(scorer.paired(boxes, None, points), -(outside + INSIDE * inside).diagonal())


def test_an_intersection_shrinks_whatever_its_order_and_a_union_takes_the_nearest():
    scorer = Query2Box(20, 6, 8)
    one, other = parse("e1 -> r0 -> r1", RANDOM), parse("e2 <- r2", RANDOM)
    both = embedding.embed(scorer, And((one, other)))
    torch.testing.assert_close(both, embedding.embed(scorer, And((other, one))))
    for part in (one, other):
        assert ((both >= 0) & (both <= embedding.embed(scorer, part)))[:, 8:].all()
    nearest = torch.maximum(embedding.scores(scorer, one), embedding.scores(scorer, other))
    torch.testing.assert_close(embedding.scores(scorer, Or((one, other))), nearest)


def test_transe_adds_up_a_path():
    scorer = TransE(20, 6, 8)
    end = scorer.entity[RANDOM.entity("e1")] + scorer.relation[0] + scorer.relation[4]
    found = embedding.scores(scorer, parse("e1 -> r0 <- r1", RANDOM))[0]
    torch.testing.assert_close(found, -(end - scorer.entity).norm(dim=1))


def test_only_answers_beyond_traversal_are_ranked_and_only_against_non_answers():
    exams, scores = draw_exams(RANDOM, "test", 8), np.arange(20.0) % 7
    found = grade(lambda query: np.tile(scores, (len(leaves(query)[0]), 1)), RANDOM, exams)
    assert list(found) == [*SHAPES, "mean"]
    for shape, (exam,) in exams.items():
        easy, answers = oracle(exam.queries, "train", "valid"), oracle(exam.queries, "train", "valid", "test")
        each = [
            np.mean([1 / (1 + (scores[~all_] > s).sum() + (scores[~all_] == s).sum() / 2) for s in scores[hard]])
            for all_, hard in zip(answers, answers & ~easy, strict=True)
        ]
        assert found[shape]["queries"] == 8
        assert found[shape]["mrr"] == pytest.approx(np.mean(each))


def test_training_never_reads_a_held_out_fact():
    scorer, blind = Query2Box(20, 6, 8), replace(RANDOM, valid=RANDOM.valid[:0], test=RANDOM.test[:0])
    one, other = (next(query_losses(scorer, graph, scorer.defaults, 0, 3)) for graph in (RANDOM, blind))
    assert one == other


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("boxes") / "model"
    kg.fit(RINGS, "query2box", config={"dim": 16, "batch_size": 64, "epochs": 14}, threads=1).save(path)
    return path


def test_boxes_find_the_planted_answers_of_every_shape(folder):
    card = cli_json("kg", "evaluate", folder, "--queries")["queries"]
    assert card["metrics"]["test"]["mean"]["mrr"] > 0.9
    assert card["baselines"]["frequency"]["test"]["mean"]["mrr"] < 0.5
    assert "3i" in cli("kg", "evaluate", folder, "--queries").stdout


def test_known_answers_are_marked_apart_from_predicted_ones(folder, tmp_path):
    rows = cli_json("kg", "query", folder, "0.0 -> next -> far AND 5.1 <- next", "--top", 3)["answers"]
    assert {row["entity"] for row in rows if row["known"]} == {f"4.{i}" for i in range(5)}
    assert [(row["known"], row["rank"]) for row in rows[4:]] == [(True, 5), (False, 1), (False, 2), (False, 3)]
    assert len({row["entity"] for row in rows}) == 8
    assert "and 2 more" in cli("kg", "query", folder, "0.0 -> next", "--top", 3).stdout
    assert "Did you mean 'next'" in cli_error("kg", "query", folder, "0.0 -> nxt")


def test_other_models_say_that_they_cannot_follow_a_query():
    with pytest.raises(ModelError, match="the model query2box"):
        kg.fit(RINGS, "distmult", config={"dim": 4, "epochs": 1}, threads=1).query("0.0 -> next")
