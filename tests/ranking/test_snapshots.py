"""The graph at a cutoff, its walks and its neighbourhoods, against dense matrices made from the data frames."""

import numpy as np
import pandas as pd
import pytest

from reldl.graph.graph import TemporalGraph
from reldl.models.recommenders.pinsage import HARD_RANKS, HARD_WALK_STEPS, MOST_HARD, hard_negatives
from reldl.ranking import negatives, neighborhood
from reldl.ranking.interactions import Interactions
from reldl.ranking.random_walks import most_visited
from reldl.ranking.snapshot import Snapshot
from reldl.tasks.bind import bind_task
from tests.ranking import market
from tests.support import micros

SHOPPERS, PRODUCTS, AT = 12, 30, market.VAL_AT


@pytest.fixture(scope="module")
def frames():
    """Anyone buys anything, but the last shopper and product come in only after the cutoff."""
    rng, frames = np.random.default_rng(0), market.tables(SHOPPERS, PRODUCTS, 300)
    sales = frames["sales"]
    late = sales["at"] > AT
    sales["shopper_id"] = 1000 + rng.integers(0, SHOPPERS - 1 + late)
    sales["product_id"] = 500 + (rng.random(len(sales)) ** 2 * (PRODUCTS - 1 + late)).astype(int)
    return frames


@pytest.fixture(scope="module")
def interactions(frames):
    task = bind_task(market.connect(frames), market.QUERY)
    return Interactions.of(task, TemporalGraph(task.db))


@pytest.fixture(scope="module")
def past(frames):
    sales = frames["sales"].query("at <= @AT")
    return pd.DataFrame({"u": sales.shopper_id - 1000, "i": sales.product_id - 500, "age": AT - sales["at"]})


def matrix(events, weights=1):
    found = np.zeros((SHOPPERS, PRODUCTS))
    np.add.at(found, (events.u, events.i), weights)
    return found


def test_the_adjacency_is_the_normalised_past(interactions, past):
    kept = past.groupby("u").tail(10)
    r = matrix(kept, 1 / (1 + kept.age / pd.Timedelta(days=20)))
    a = np.block([[np.zeros((SHOPPERS, SHOPPERS)), r], [r.T, np.zeros((PRODUCTS, PRODUCTS))]])
    scales = np.maximum(a.sum(axis=1), 1e-9) ** -0.5
    nodes, found, places = Snapshot(interactions, micros(AT), 10).adjacency(np.arange(SHOPPERS), np.arange(PRODUCTS))
    assert nodes[places].tolist() == list(range(SHOPPERS + PRODUCTS))
    assert np.allclose(found.toarray()[np.ix_(places, places)], scales[:, None] * a * scales)


def test_popularity_and_the_chances_of_negatives(interactions, past):
    snapshot, present = Snapshot(interactions, micros(AT), 10), np.arange(PRODUCTS) != 3
    counts = np.stack([matrix(past[past.age.dt.days < days]).sum(axis=0) for days in (10, 40, 160, 999)], axis=1)
    assert (snapshot.popularity == counts).all()
    raised = counts[:, 1] ** 0.75 * present
    assert np.allclose(negatives.chances(snapshot, present, True), 0.2 * present / 29 + 0.8 * raised / raised.sum())
    assert np.allclose(negatives.chances(snapshot, present, False), present / 29)


@pytest.mark.parametrize("from_entities", [False, True])
def test_walks_visit_items_as_often_as_expected(interactions, past, from_entities):
    def chances(counts):
        return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)

    to_items, to_entities = chances(matrix(past.groupby("u").tail(12))), chances(matrix(past.groupby("i").tail(12)).T)
    step, steps = to_entities @ to_items, 40_000
    expected = 0.5 * step @ np.linalg.inv(np.eye(PRODUCTS) - 0.5 * step)
    expected = to_items @ expected if from_entities else expected * (1 - np.eye(PRODUCTS))
    snapshot, origins = Snapshot(interactions, micros(AT), 12), np.arange(len(expected))
    items, visits = most_visited(snapshot, origins, steps, PRODUCTS, from_entities=from_entities)
    found = np.zeros(expected.shape)
    np.add.at(found, (origins[:, None], items), visits / steps)
    assert np.abs(found - expected).max() < 0.008
    assert not found[expected == 0].any()
    assert (np.diff(visits) <= 0).all()
    assert (items[-1] == -1).all()
    some = most_visited(snapshot, origins[[5, 2]], steps, 3, from_entities=from_entities)[0]
    assert (some == items[[5, 2], :3]).all()


def test_hard_negatives_grow_by_one_a_round_and_come_from_the_less_visited_half(interactions):
    snapshot, entities = Snapshot(interactions, micros(AT), 12), np.array([4, SHOPPERS - 1, 0])
    ranked = most_visited(snapshot, entities, HARD_WALK_STEPS, HARD_RANKS, from_entities=True)[0]
    for round_ in range(MOST_HARD + 2):
        examples, items = hard_negatives(snapshot, entities, round_)
        assert np.bincount(examples, minlength=3).tolist() == [min(round_, MOST_HARD), 0, min(round_, MOST_HARD)]
        for example in (0, 2):
            own, reached = items[examples == example], ranked[example][ranked[example] >= 0]
            assert len(set(own)) == len(own)
            assert set(own) <= set(reached[len(reached) // 2 :])


def test_a_neighbourhood_has_the_entitys_items_and_its_peers_latest(interactions, past):
    entities = np.array([7, SHOPPERS - 1, 2])
    found = neighborhood.neighborhood(Snapshot(interactions, micros(AT), 10), entities, entities < 0)
    for example, entity in enumerate(entities):
        own = past[past.u == entity].tail(10)
        sharing = past[past.i.isin(own.tail(neighborhood.SOURCES).i)].groupby("i").tail(neighborhood.PEERS)
        theirs = past[past.u.isin(set(sharing.u) - {entity})].groupby("u").tail(neighborhood.PEER_EVENTS)
        assert found.items[found.examples == example].tolist() == sorted({*own.i, *theirs.i})
        edges = found.own.sources == example
        assert found.events[edges].tolist() == own.index[::-1].tolist()
        assert found.items[found.own.targets[edges]].tolist() == own.i[::-1].tolist()
