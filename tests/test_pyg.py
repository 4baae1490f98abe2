import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score
from torch_geometric.loader import NodeLoader
from torch_geometric.nn import HeteroConv, SAGEConv, to_hetero

from reldl.errors import ReldlError
from reldl.pyg import TemporalSampler, node_keys, task_loaders, to_hetero_data
from tests.graph.worlds import HOUR, graph_of, neighbours, random_world, visible
from tests.support import database, micros

START = pd.Timestamp("2024-01-01")
CHURN = "PREDICT COUNT(orders.*, 0, 10, days) = 0 FOR EACH customers.id"
RANKING = "PREDICT LIST_DISTINCT(orders.product, 0, 10, days) RANK TOP 3 FOR EACH customers.id"


def days(values):
    return START + pd.to_timedelta(values, unit="D")


def table(columns, parents=(), **settings):
    keys = [{"columns": column, "table": parent} for column, parent in dict(parents).items()]
    columns = dict.fromkeys(["id", *dict(parents)], "identifier") | columns
    return {"primary_key": "id", "foreign_keys": keys, "columns": columns, **settings}


def shop(scramble_after=None):
    """Synthetic. Customers order every ten days, until they are sent a faulty product: a signal two hops away."""
    rng = np.random.default_rng(0)
    orders = []
    for customer in range(200):
        for period in range(6):
            orders.append((len(orders), customer, rng.integers(20), 10 * period + 5.5, rng.integers(1, 6)))
            if orders[-1][2] < 4:
                break
    orders = pd.DataFrame(orders, columns=["id", "customer", "product", "at", "stars"])
    orders["rated"], orders["at"] = days(orders["at"] + 7), days(orders["at"])
    if scramble_after is not None:
        orders.loc[orders["rated"] > days(scramble_after), "stars"] = 99
        orders.loc[orders["at"] > days(scramble_after), "product"] = 19
    data = {
        "customers": {"id": np.arange(200), "segment": rng.choice(["b", "a", "c"], 200)},
        "products": {"id": np.arange(20), "faulty": np.arange(20) < 4},
        "orders": orders,
        "wishes": {"id": [0], "customer": [0]},
    }
    late = {"rated": {"type": "date", "known": "when_reached"}, "stars": {"type": "number", "known_at": "rated"}}
    schema = {
        "customers": table({"segment": "category"}, static=True),
        "products": table({"faulty": "boolean"}, static=True),
        "orders": table({"at": "date", **late}, {"customer": "customers", "product": "products"}, time_column="at"),
        "wishes": table({}, {"customer": "customers"}),
    }
    return database(data, schema)


@pytest.fixture(scope="module")
def db():
    return shop()


@pytest.fixture(scope="module")
def data(db):
    return to_hetero_data(db, fit_until=days(30))


class Sage(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = SAGEConv((-1, -1), 16, aggr="sum"), SAGEConv((-1, -1), 1, aggr="sum")

    def forward(self, x, edge_index):
        return self.second(self.first(x, edge_index).relu(), edge_index)


def batch_of(data, cutoffs, transform, **options):
    """Customer 0 to 19, each at each cutoff."""
    sampler = TemporalSampler(data, [-1, -1])
    nodes = torch.arange(20).repeat(len(cutoffs))
    times = torch.tensor([micros(days(day)) for day in cutoffs]).repeat_interleave(20)
    finish = sampler.transform if transform else None
    (batch,) = NodeLoader(data, sampler, ("customers", nodes), times, finish, batch_size=len(nodes), **options)
    return batch


def test_a_plain_model_finds_a_signal_two_hops_away(db):
    torch.manual_seed(0)
    loaders = task_loaders(db, CHURN, [8, 8], batch_size=64, val_at=days(30), test_at=days(40))
    model = to_hetero(Sage(), loaders.data.metadata())

    def scores(batch):
        return model(batch.x_dict, batch.edge_index_dict)[loaders.entity][: batch[loaders.entity].batch_size, 0]

    scores(next(iter(loaders.train)))
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(10):
        for batch in loaders.train:
            optimizer.zero_grad()
            torch.nn.functional.binary_cross_entropy_with_logits(scores(batch), batch[loaders.entity].y).backward()
            optimizer.step()
    found = [(batch[loaders.entity].y, scores(batch).detach()) for batch in loaders.test]
    assert roc_auc_score(*map(torch.cat, zip(*found, strict=True))) > 0.95
    assert "wishes" not in loaders.data.node_types


@pytest.mark.parametrize("transform", [True, False])
def test_batches_do_not_change_with_the_future(db, transform):
    graphs = [to_hetero_data(version, fit_until=days(20)) for version in (db, shop(scramble_after=20))]
    first, second = (batch_of(graph, [10, 20], transform) for graph in graphs)
    assert all(torch.equal(first[name].x, second[name].x) for name in first.node_types)
    assert all(torch.equal(first[name].edge_index, second[name].edge_index) for name in first.edge_types)
    assert torch.equal(graphs[0]["orders"].x, graphs[1]["orders"].x)


def test_a_late_value_appears_at_each_seeds_own_time(data):
    before = data["orders"].x.clone()
    batch = batch_of(data, [12, 12.5, 30], transform=True)
    orders, cutoffs = batch["orders"], batch["customers"].seed_time[batch["orders"].batch]
    assert (orders.time <= cutoffs).all()
    shown = orders.x[:, 1:].any(dim=1)
    assert torch.equal(shown, orders.time + 7 * 24 * HOUR <= cutoffs)
    assert 0 < shown.sum() < len(shown)
    assert torch.equal(data["orders"].x, before)
    assert not before[:, 1:].any()


def test_sampled_edges_are_edges_of_the_graph(data):
    batch = batch_of(data, [30], transform=False)
    for edge_type in data.edge_types:
        sources, targets = batch[edge_type].edge_index
        sampled = torch.stack([batch[edge_type[0]].n_id[sources], batch[edge_type[2]].n_id[targets]])
        assert set(map(tuple, sampled.T.tolist())) <= set(map(tuple, data[edge_type].edge_index.T.tolist()))
    assert batch["orders", "customer", "customers"].num_edges == batch["orders"].num_nodes > 20


def test_workers_and_copies_give_the_same_batch(data):
    expected = batch_of(data, [30], transform=True)["orders"].x
    assert torch.equal(batch_of(data.clone(), [30], transform=True, num_workers=1)["orders"].x, expected)
    sampler = pickle.loads(pickle.dumps(TemporalSampler(data, [-1, -1])))
    assert torch.equal(sampler.transform(batch_of(data, [30], transform=False))["orders"].x, expected)


@pytest.mark.parametrize("seed", [0, 5, 9])
def test_a_snapshot_holds_what_was_known_and_valid(seed):
    world = random_world(seed)
    graph, _ = graph_of(world)
    snapshot = to_hetero_data(graph.db, at="1970-01-01T05:00")
    ids = {name: node_keys(snapshot, name)["id"].tolist() for name in world}
    for name, rows in world.items():
        assert sorted(ids[name]) == sorted(key for key, row in rows.items() if visible(row, 5))
        assert snapshot[name].num_nodes == len(ids[name])
        for step in graph.steps(name):
            edges = snapshot[step.end, ("" if step.down else "rev_") + step.columns[0], name].edge_index.T
            expected = [(other, key) for key in ids[name] for other in neighbours(world, step, key, 5)]
            assert sorted((ids[step.end][i], ids[name][j]) for i, j in edges) == sorted(expected)


def test_a_snapshot_masks_what_came_later(db):
    orders = to_hetero_data(db, at=days(20))["orders"]
    assert torch.equal(orders.x[:, 1:].any(dim=1), orders.time <= micros(days(13)))


def test_a_bare_column_is_hidden_and_undated_tables_are_inputs(db):
    loaders = task_loaders(db, "PREDICT customers.segment FOR EACH customers.id", [2])
    assert loaders.data["customers"].x.tolist() == [[1]] * 200
    assert "wishes" in loaders.data.node_types
    truth = db.select("customers", "segment").column(0).to_pylist()
    for batch in (batch["customers"] for loader in (loaders.train, loaders.val, loaders.test) for batch in loader):
        assert [loaders.classes[y] for y in batch.y] == [truth[row] for row in batch.n_id[: batch.batch_size]]


def test_any_table_name_works_in_pygs_modules():
    names = ["type", "train", "public.orders", "public_orders", "2024 sales", "a__b", "class", "注文"]
    tables = {name: {"id": [0], "the.key": [0]} for name in names}
    schema = {name: table({}, {"the.key": "type"}, static=True) for name in names}
    data = to_hetero_data(database(tables, schema), at="2024-01-01")
    renamed = ["table_type", "table_train", "public_orders_2", "public_orders", "table_2024_sales", "a_b"]
    assert set(data.node_types) == {*renamed, "table_class", "table"}
    torch.nn.ModuleDict({name: torch.nn.Identity() for name in data.node_types})
    convolution = HeteroConv({edge_type: SAGEConv(1, 2) for edge_type in data.edge_types})
    for model in (convolution, to_hetero(Sage(), data.metadata())):
        assert set(model(data.x_dict, data.edge_index_dict)) == set(data.node_types)


def test_a_wide_category_is_projected():
    codes = [f"code {i}" for i in range(100)] * 3
    db = database({"t": {"id": range(300), "code": codes}}, {"t": table({"code": "category"}, static=True)})
    x = to_hetero_data(db, at="2024-01-01")["t"].x
    assert x.shape == (300, 33)
    assert torch.equal(x[:100], x[100:200])
    assert len(x.unique(dim=0)) == 100


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda db, data: to_hetero_data(db), "Give fit_until"),
        (lambda db, data: to_hetero_data(db, fit_until=days(9), at=days(8)), "after the snapshot"),
        (lambda db, data: TemporalSampler(to_hetero_data(db, at=days(8)), [1]), "without `at`"),
        (lambda db, data: TemporalSampler(pickle.loads(pickle.dumps(data)), [1]), "no database"),
        (lambda db, data: TemporalSampler(data, [1], strategy="last"), "'latest'"),
        (lambda db, data: TemporalSampler(data, 8), "each hop"),
        (lambda db, data: list(NodeLoader(data, TemporalSampler(data, [1]), "customers")), "input_time"),
        (lambda db, data: node_keys(data, "customer"), "Did you mean 'customers'"),
        (lambda db, data: task_loaders(db, RANKING, [1]), "ranking"),
    ],
)
def test_mistakes_are_explained(db, data, mistake, message):
    with pytest.raises(ReldlError, match=message):
        mistake(db, data)


def test_the_documented_example_runs(db, monkeypatch):
    monkeypatch.setattr("reldl.connect", lambda source: db)
    page = (Path(__file__).parents[1] / "docs" / "pyg.md").read_text()
    example = {}
    for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(code.replace("0, 30, days", "0, 10, days"), example)
    assert roc_auc_score(example["labels"], example["predictions"]) > 0.8
