from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reldl.errors import ModelError
from reldl.graph import neighbors
from reldl.graph.graph import Step, TemporalGraph
from reldl.graph.neighbors import NeighborSampler
from reldl.graph.sampler import Branch, Sampler
from tests.graph.worlds import HOUR, KEYS, LAST, graph_of, neighbours, other_future, random_world
from tests.support import database

STEPS = [Step(child, (column,), parent, down) for child, column, parent in KEYS for down in (True, False)]
worlds = st.integers(0, 10**6).map(random_world)
fanout_lists = st.lists(st.sampled_from([2, 1, 3, -1, 0]), min_size=1, max_size=4)
lookbacks = st.sampled_from([None, 1, 3])
strategies = st.sampled_from(["latest", "uniform"])
quick = settings(max_examples=25, derandomize=True, deadline=None, database=None)


def seeds(world, table, cutoffs):
    return [(key, cutoff) for key in sorted(world[table])[:6] for cutoff in cutoffs]


def as_arrays(ids, pairs):
    rows, cutoffs = [ids.index(key) for key, _ in pairs], [cutoff * HOUR for _, cutoff in pairs]
    return np.array(rows, dtype=np.int64), np.array(cutoffs, dtype=np.int64)


def check_draw(found, candidates, fanout, strategy):
    count = len(candidates) if fanout < 0 else min(fanout, len(candidates))
    assert len(found) == count
    assert found == (candidates[:count] if strategy == "latest" else [key for key in candidates if key in found])


def subgraphs(sampler, ids, table, pairs, seed=0):
    """For each seed: {(table, id): hop}, and {(step, id, hop): the ids that it reached}."""
    batch = sampler.sample(table, *as_arrays(ids[table], pairs), seed)
    assert batch.owners[table][: len(pairs)].tolist() == list(range(len(pairs)))
    found = [({}, defaultdict(list)) for _ in pairs]
    for name, counts in batch.nodes_per_hop.items():
        hops = np.repeat(np.arange(len(counts)), counts)
        for row, owner, hop in zip(batch.rows[name], batch.owners[name], hops, strict=True):
            assert (name, ids[name][row]) not in found[owner][0]
            found[owner][0][name, ids[name][row]] = hop
    for step, counts in batch.edges_per_hop.items():
        for end, start, hop in zip(*batch.edges[step], np.repeat(np.arange(len(counts)), counts), strict=True):
            owner = batch.owners[step.start][start]
            assert batch.owners[step.end][end] == owner
            source, reached = ids[step.start][batch.rows[step.start][start]], ids[step.end][batch.rows[step.end][end]]
            found[owner][1][step, source, hop].append(reached)
    return found


def full_plan(table, fanouts):
    steps = [step for step in STEPS if step.start == table and fanouts]
    return tuple(Branch(s, fanouts[0] % 100, full_plan(s.end, fanouts[1:]), latest_only=s.end == "s") for s in steps)


def tree(level, ids):
    keys = [ids[level.table][row] for row in level.rows]
    return keys, level.sources.tolist(), level.totals.tolist(), [tree(below, ids) for below in level.below]


@quick
@given(worlds, fanout_lists, strategies, lookbacks)
def test_subgraphs_match_a_naive_search(world, fanouts, strategy, lookback):
    graph, ids = graph_of(world)
    sampler = NeighborSampler(graph, fanouts, strategy, lookback and lookback * HOUR)
    for table in world:
        pairs = seeds(world, table, [0, 4, LAST - 1])
        for (root, cutoff), (nodes, edges) in zip(pairs, subgraphs(sampler, ids, table, pairs), strict=True):
            expected = {(table, root): 0}
            for hop, fanout in enumerate(fanouts):
                for name, key in [node for node in expected if expected[node] == hop]:
                    for step in (step for step in STEPS if step.start == name):
                        found = edges.pop((step, key, hop), [])
                        check_draw(found, neighbours(world, step, key, cutoff, lookback), fanout, strategy)
                        for other in found:
                            expected.setdefault((step.end, other), hop + 1)
            assert nodes == expected
            assert not edges


@quick
@given(worlds, fanout_lists, strategies, lookbacks)
def test_trees_match_a_naive_search(world, fanouts, strategy, lookback):
    def check(level, plan):
        for branch, below in zip(plan, level.below, strict=True):
            assert (np.diff(below.sources) >= 0).all()
            assert (below.cutoffs == level.cutoffs[below.sources]).all()
            for i, (row, cutoff, rank) in enumerate(zip(level.rows, level.cutoffs, level.ranks, strict=True)):
                candidates = neighbours(world, branch.step, ids[level.table][row], cutoff // HOUR, lookback)
                candidates = [] if branch.latest_only and rank else candidates
                mine = below.sources == i
                found = [ids[below.table][other] for other in below.rows[mine]]
                check_draw(found, candidates, branch.fanout if branch.step.down else 1, strategy)
                assert below.totals[i] == len(candidates)
                assert below.ranks[mine].tolist() == (
                    list(range(len(found))) if branch.step.down else [rank] * len(found)
                )
            check(below, branch.branches)

    graph, ids = graph_of(world)
    sampler = Sampler(graph, strategy, lookback and lookback * HOUR)
    for table in world:
        plan = full_plan(table, fanouts[:2])
        check(sampler.sample(table, *as_arrays(ids[table], seeds(world, table, [0, 4, LAST - 1])), plan), plan)


@settings(quick, max_examples=15)
@given(worlds, st.integers(2, LAST - 1), strategies, lookbacks)
def test_the_future_changes_no_sample(world, cutoff, strategy, lookback):
    def samples(version):
        graph, ids = graph_of(version)
        reach, found = lookback and lookback * HOUR, []
        for table in world:
            pairs = [(key, cutoff) for key, row in world[table].items() if row.get("at", 0) <= cutoff]
            found.append(subgraphs(NeighborSampler(graph, [2, 2, 1], strategy, reach), ids, table, pairs))
            rows, cutoffs = as_arrays(ids[table], pairs)
            found.append(
                tree(Sampler(graph, strategy, reach).sample(table, rows, cutoffs, full_plan(table, [2, 2])), ids)
            )
        return found

    assert samples(other_future(world, cutoff, seed=cutoff)) == samples(world)


def star(children, parents=1):
    """Each parent has `children` events, an hour apart."""
    count = children * parents
    times = pa.array(np.arange(count) // parents * HOUR, pa.timestamp("us"))
    events = {"id": np.arange(count), "hub": np.arange(count) % parents, "at": times}
    schema = {
        "hubs": {"primary_key": "id", "static": True, "columns": {"id": "identifier"}},
        "events": {
            "primary_key": "id",
            "time_column": "at",
            "foreign_keys": [{"columns": "hub", "table": "hubs"}],
            "columns": {"id": "identifier", "hub": "identifier", "at": "date"},
        },
    }
    return TemporalGraph(database({"hubs": {"id": np.arange(parents)}, "events": events}, schema))


@pytest.mark.parametrize("kind", ["subgraph", "tree"])
def test_uniform_draws_follow_the_seed_and_ignore_the_batch(kind):
    graph = star(200, parents=3)

    def draw(rows, seed):
        rows, cutoffs = np.array(rows), np.full(len(rows), 1000 * HOUR)
        if kind == "subgraph":
            return NeighborSampler(graph, [5], "uniform").sample("hubs", rows, cutoffs, seed).rows["events"].tolist()
        plan = [Branch(graph.steps("hubs")[0], 5)]
        return Sampler(graph, "uniform", seed=seed).sample("hubs", rows, cutoffs, plan).below[0].rows.tolist()

    assert draw([2, 0, 1, 0], 7) == draw([2], 7) + draw([0], 7) + draw([1], 7) + draw([0], 7)
    latest = [597, 594, 591, 588, 585]
    assert len({tuple(found) for found in (latest, draw([0], 7), draw([0], 8), draw([0], -1))}) == 4


def test_a_batch_may_outgrow_the_scratch_space():
    batch = NeighborSampler(star(30_000), [-1, -1]).sample("hubs", np.zeros(3, int), np.full(3, 10**6 * HOUR))
    assert batch.rows["events"].tolist() == list(range(29_999, -1, -1)) * 3
    assert batch.rows["hubs"].tolist() == [0, 0, 0]
    hubs, events = batch.edges[Step("events", ("hub",), "hubs", down=False)]
    assert (events == np.arange(90_000)).all()
    assert (hubs == events // 30_000).all()


def test_threads_may_share_a_sampler():
    sampler = NeighborSampler(star(500, parents=4), [-1, 1])

    def history(hub):
        return sampler.sample("hubs", np.full(100, hub), np.full(100, 10**6 * HOUR)).rows["events"]

    with ThreadPoolExecutor(4) as pool:
        for hub, rows in zip([0, 1, 2, 3] * 10, pool.map(history, [0, 1, 2, 3] * 10), strict=True):
            assert (rows == np.tile(np.arange(hub, 2000, 4)[::-1], 100)).all()


def test_refuses_a_seed_outside_its_table_and_a_huge_batch(monkeypatch):
    sampler = NeighborSampler(star(1000), [-1])
    for row in (-1, 1):
        with pytest.raises(ModelError, match="rows of hubs"):
            sampler.sample("hubs", np.array([row]), np.array([0]))
    monkeypatch.setattr(neighbors, "MAX_EDGES", 2**16)
    with pytest.raises(ModelError, match="smaller batches"):
        sampler.sample("hubs", np.zeros(100, int), np.full(100, 10**6 * HOUR))
