"""A database as a graph: which facts it gives, what they are called, and what a cutoff hides."""

import numpy as np
import pandas as pd
import pytest

import reldl
from reldl import kg
from reldl.errors import ModelError, SchemaError, SourceError
from reldl.kg.database import facts as facts_module
from tests.support import cli_error, cli_json, database, public_data

START = pd.Timestamp("2024-01-01")
CUTOFF = START + pd.Timedelta(days=70)
BOUGHT = "customers bought products IN lines"


def key(column, table):
    return {"columns": [column], "table": table}


SCHEMA = {
    "customers": {
        "primary_key": ["id"],
        "time_column": "joined_at",
        "columns": {
            "id": "identifier",
            "name": "text",
            "joined_at": "date",
            "country": "category",
            "tier": {"type": "category", "known": "overwritten"},
        },
    },
    "products": {
        "primary_key": ["code"],
        "valid_from": "listed_at",
        "valid_to": "dropped_at",
        "columns": {"code": "identifier", "tags": "list", "listed_at": "date", "dropped_at": "date"},
    },
    "orders": {
        "primary_key": ["id"],
        "time_column": "at",
        "foreign_keys": [key("customer_id", "customers")],
        "columns": {
            "id": "identifier",
            "customer_id": "identifier",
            "at": "date",
            "shipped_at": {"type": "date", "known": "when_reached"},
            "carrier": {"type": "category", "known_at": "shipped_at"},
        },
    },
    "lines": {
        "time_from": ["order_id"],
        "foreign_keys": [key("order_id", "orders"), key("code", "products")],
        "columns": {"order_id": "identifier", "code": "identifier", "gift": "boolean"},
    },
    "wishes": {
        "foreign_keys": [key("customer_id", "customers"), key("code", "products")],
        "columns": {"customer_id": "identifier", "code": "identifier"},
    },
}


def days(values):
    return START + pd.to_timedelta(values, unit="D")


def shop():
    """Synthetic. Some orders name a customer or a product that is not there yet, or never is."""
    rng, codes = np.random.default_rng(0), [f"{i:03}" for i in range(30)]
    at = rng.uniform(0, 100, 300)
    return {
        "customers": pd.DataFrame(
            {
                "id": range(40),
                "name": [f"Customer {i % 38}" for i in range(40)],
                "joined_at": days(np.linspace(-60, 90, 40)),
                "country": rng.choice(["FR", "DE", " ", None], 40),
                "tier": rng.choice(["gold", "plain"], 40),
            }
        ),
        "products": pd.DataFrame(
            {
                "code": codes,
                "tags": [list(rng.choice(["red", "big", "new"], i % 3, replace=False)) for i in range(30)],
                "listed_at": days(np.linspace(-200, 80, 30)),
                "dropped_at": days([30.5, 85.5, *[np.nan] * 28]),
            }
        ),
        "orders": pd.DataFrame(
            {
                "id": range(300),
                "customer_id": rng.integers(0, 42, 300),
                "at": days(at),
                "shipped_at": days(at + rng.uniform(0, 20, 300)),
                "carrier": rng.choice(["post", "van"], 300),
            }
        ),
        "lines": pd.DataFrame(
            {"order_id": rng.integers(0, 300, 600), "code": rng.choice(codes, 600), "gift": rng.random(600) < 0.2}
        ),
        "wishes": pd.DataFrame({"customer_id": [0, 1, 2, 3], "code": codes[2:6]}),
    }


def with_another_future(frames, cutoff):
    """Everything that may not be seen at the cutoff is changed, dropped or added, and the rows change places."""
    rng, new = np.random.default_rng(1), {name: frame.copy() for name, frame in frames.items()}
    customers, products, orders, lines = (new[name] for name in ("customers", "products", "orders", "lines"))
    customers["tier"] = rng.permutation(customers["tier"])
    customers.loc[customers["joined_at"] > cutoff, ["name", "country"]] = ["Customer 1", "AA"]
    products.loc[products["dropped_at"] > cutoff, "dropped_at"] = pd.NaT
    orders.loc[orders["shipped_at"] > cutoff, ["carrier", "shipped_at"]] = ["air", days(500)]
    later = orders["at"] > cutoff
    orders.loc[later, "customer_id"] = rng.integers(0, 5, later.sum())
    lines.loc[lines["order_id"].isin(orders["id"][later]), "code"] = "005"
    newcomer = {"id": [-1], "name": "Customer 2", "joined_at": cutoff + pd.Timedelta(seconds=1), "country": "AA"}
    new["customers"] = pd.concat([pd.DataFrame(newcomer), customers])
    new["orders"] = orders.drop(orders.index[later][::3])
    new["wishes"] = pd.DataFrame({"customer_id": [7], "code": ["009"]})
    return {name: frame.sample(frac=1, random_state=0) for name, frame in new.items()}


@pytest.fixture(scope="module")
def db():
    return database(shop(), SCHEMA)


def named(graph, *splits):
    rows = np.concatenate([graph.splits[split] for split in splits or graph.splits])
    return {(graph.entities[h], graph.relations[r], graph.entities[t]) for h, r, t in rows}


def customer(i):
    return f"customers:{i} (Customer {i % 38})"


def purchases(cutoff, listed_at=None):
    """When each customer was first known to have bought each product that is still listed."""
    frames = shop()
    rows = frames["lines"].merge(frames["orders"], left_on="order_id", right_on="id").merge(frames["products"])
    rows = rows.merge(frames["customers"], left_on="customer_id", right_on="id")
    rows["since"] = rows[["at", "joined_at", "listed_at"]].max(axis=1)
    kept = (rows["since"] <= cutoff) & ~(rows["dropped_at"] <= (listed_at or cutoff))
    first = rows[kept].groupby(["customer_id", "code"])["since"]
    return {(customer(i), "bought", f"products:{code}"): since for (i, code), since in first.min().items()}


def test_keys_and_categories_become_the_facts_known_at_the_cutoff(db, caplog):
    graph, frames = kg.read(db, at=CUTOFF, split="random"), shop()
    people = frames["customers"].query("joined_at <= @CUTOFF")
    goods = frames["products"].query("listed_at <= @CUTOFF and not dropped_at <= @CUTOFF")
    orders = frames["orders"].query("at <= @CUTOFF")
    expected = {
        (customer(row.id), "customers.country", f"customers.country={row.country}")
        for row in people.itertuples()
        if row.country in ("FR", "DE")
    }
    expected |= {
        (f"products:{row.code}", "products.tags", f"products.tags={tag}")
        for row in goods.itertuples()
        for tag in row.tags
    }
    for row in orders.itertuples():
        if row.customer_id in people["id"].to_numpy():
            expected.add((f"orders:{row.id}", "orders.customer_id", customer(row.customer_id)))
        if row.shipped_at <= CUTOFF:
            expected.add((f"orders:{row.id}", "orders.carrier", f"orders.carrier={row.carrier}"))
    assert {fact for fact in named(graph) if not fact[1].startswith("lines")} == expected

    lines = frames["lines"][frames["lines"]["order_id"].isin(orders["id"])]
    codes = [tail for _, relation, tail in named(graph) if relation == "lines.code"]
    assert sorted(codes) == sorted("products:" + lines["code"][lines["code"].isin(goods["code"])])
    assert "Left out wishes" in caplog.text
    assert "customers.tier" in caplog.text


@pytest.mark.parametrize("options", [{"split": "random"}, {"fold": BOUGHT}, {"fold": BOUGHT, "split": "random"}])
def test_the_future_cannot_change_the_graph(db, options):
    one = kg.read(db, at=CUTOFF, **options)
    other = kg.read(database(with_another_future(shop(), CUTOFF), SCHEMA), at=CUTOFF, **options)
    assert (one.entities, one.relations, one.types) == (other.entities, other.relations, other.types)
    for part in ("train", "valid", "test", "entity_types"):
        np.testing.assert_array_equal(getattr(one, part), getattr(other, part))


def test_a_fold_is_split_by_the_time_of_each_first_purchase(db, caplog):
    val_at, test_at = days(40), days(55)
    graph = kg.read(db, at=CUTOFF, fold="Customers bought PRODUCTS in lines", val_at=val_at, test_at=test_at)
    assert graph.relations == ["bought", "customers.country", "products.tags"]
    bought = {split: {fact for fact in named(graph, split) if fact[1] == "bought"} for split in graph.splits}
    known = {fact: since for fact, since in purchases(CUTOFF).items() if {fact[0], fact[2]} <= set(graph.entities)}
    assert bought["train"] == {fact for fact, since in purchases(CUTOFF).items() if since <= val_at}
    assert bought["valid"] == {fact for fact, since in known.items() if val_at < since <= test_at}
    assert bought["test"] == {fact for fact, since in known.items() if test_at < since}
    assert "later fact(s), since they name an entity" in caplog.text


def test_what_expires_after_validation_begins_does_not_change_training(db):
    options, frames = {"fold": BOUGHT, "val_at": days(40), "test_at": days(55)}, shop()
    frames["products"].loc[2:9, "dropped_at"] = days(60)
    one, other = kg.read(db, **options), kg.read(database(frames, SCHEMA), **options)
    assert named(one, "train") == named(other, "train")
    assert "products:001" in one.entities
    assert "products:000" not in one.entities


def test_by_default_time_splits_new_links_and_keeps_undated_tables_out(db):
    graph, since = kg.read(db, fold=BOUGHT), purchases(days(1000), listed_at=START)
    train, valid, test = ([since[f] for f in named(graph, split) if f[1] == "bought"] for split in graph.splits)
    assert max(train) < min(valid) <= max(valid) < min(test)
    assert "wishes" not in graph.relations


def test_a_random_split_is_seeded_and_tests_only_what_training_names(db):
    one, again, other = (kg.read(db, split="random", seed=seed) for seed in (0, 0, 1))
    assert named(one, "test") == named(again, "test") != named(other, "test")
    assert named(one) == named(other)
    assert len(named(one)) == len(one.train) + len(one.valid) + len(one.test)
    assert len(np.unique(one.train[:, ::2])) == len(one.entities)
    assert (customer(0), "wishes", "products:002") in named(one)


def test_only_entities_of_the_right_type_fit_a_relation(db):
    graph = kg.read(db, fold=BOUGHT)
    for relation, prefix in ((0, "products:"), (len(graph.relations), "customers:"), (1, "customers.country=")):
        assert graph.fitting(np.array([relation]))[0].tolist() == [n.startswith(prefix) for n in graph.entities]


def test_a_row_is_found_by_its_key_or_its_label(db):
    graph = kg.read(db, split="random")
    for name in ("customers:3", "customers:customer 3", customer(3)):
        assert graph.entities[graph.entity(name)] == customer(3)
    with pytest.raises(ModelError, match=r"customers:0 \(Customer 0\), customers:38 \(Customer 0\)"):
        graph.entity("customers:Customer 0")


def test_columns_of_a_flat_table_and_twin_keys_can_be_folded():
    pairs = pd.DataFrame({"sender": np.arange(60) % 7, "receiver": np.arange(60) % 11})
    table = {"columns": {"sender": "identifier", "receiver": "identifier"}}
    graph = kg.read(database({"paid": pairs}, {"paid": table}), fold="sender pays receiver")
    assert named(graph) == {(f"paid.sender={a}", "pays", f"paid.receiver={b}") for a, b in pairs.to_numpy()}

    schema = {
        "people": {"primary_key": ["id"], "static": True, "columns": {"id": "identifier"}},
        "paid": {**table, "foreign_keys": [key("sender", "people"), key("receiver", "people")]},
    }
    db = database({"people": {"id": range(11)}, "paid": pairs}, schema)
    graph = kg.read(db, fold="receiver owes sender")
    assert named(graph) == {(f"people:{b}", "owes", f"people:{a}") for a, b in pairs.to_numpy()}
    with pytest.raises(SchemaError, match="write one of: receiver, sender"):
        kg.read(db, fold="people pays people IN paid")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fold": "customers bought"}, "Write HEAD RELATION TAIL"),
        ({"fold": "customers bought products"}, "Several tables link customers to products: lines, wishes"),
        ({"fold": "customers bought prodcts"}, "Did you mean 'products'"),
        ({"fold": "customers bought products IN line"}, "Did you mean 'lines'"),
        ({"fold": "customers wants products IN wishes", "at": CUTOFF}, "static: true"),
        ({"fold": "tier of country IN customers"}, "may be an input"),
        ({"fold": "customers customers.country products IN lines"}, "exists already"),
        ({"at": "2001-01-01"}, "no facts at the cutoff"),
        ({"split": "randm"}, "Did you mean 'random'"),
        ({"val_at": "2024-02-01"}, "go together"),
        ({"val_at": "2024-03-01", "test_at": "2024-02-01"}, "must come before"),
        ({"val_at": "2025-01-01", "test_at": "2025-02-01"}, "the valid split has no facts"),
    ],
)
def test_mistakes_are_named(db, options, message):
    with pytest.raises((SchemaError, SourceError), match=message):
        kg.read(db, **options)


def test_too_many_rows_are_refused(db, monkeypatch):
    monkeypatch.setattr(facts_module, "MOST_ROWS", 500)
    with pytest.raises(SourceError, match="The largest table is lines"):
        kg.read(db)
    assert kg.read(db, fold=BOUGHT).relations[0] == "bought"


def test_commands_take_a_database(shop_file, tmp_path):
    model, reading = tmp_path / "model", ("--fold", "customers bought products", "--exclude", "support_tickets")
    card = cli_json("kg", "train", shop_file, "-o", model, *reading, "--dim", 16, "--epochs", 2)
    assert any("The split is by time" in note for note in card["notes"])
    assert cli_json("kg", "evaluate", model, shop_file, *reading)["metrics"] == card["metrics"]
    found = cli_json("kg", "predict", model, "--head", "customers:1", "--relation", "bought")["predictions"]
    assert [row["tail"].partition(":")[0] for row in found] == ["products"] * 10
    other = cli_json("kg", "evaluate", model, shop_file, *reading, "--split", "random")
    assert any("The model learned from" in note for note in other["notes"])
    trained, source = kg.load(model), kg.read(shop_file, fold=reading[1], exclude=reading[3], split="random")
    new = named(source, "test") - named(trained.graph, "train")
    assert other["graph"]["test"] == sum({head, tail} <= set(trained.graph.entities) for head, _, tail in new)
    wrong = cli_error("kg", "predict", model, "--tail", "customers:1", "--relation", "bought")
    assert "The tails of 'bought' are of the type products" in wrong
    assert "Give it as the head" in wrong
    assert "need its SOURCE" in cli_error("kg", "evaluate", model, *reading)


def test_hidden_genres_are_recovered_better_than_by_frequency():
    source = public_data("samples/chinook/Chinook_Sqlite.sqlite")
    graph = kg.read(reldl.connect(source, tables="Track,Album,Genre", threads=1))
    assert graph.entities[graph.entity("Genre:Rock")] == "Genre:1 (Rock)"
    model = kg.fit(graph, config={"dim": 32, "epochs": 8}, threads=1)
    tracks, _, genres = graph.test[graph.test[:, 1] == graph.relation("Track.GenreId")].T
    heads = [graph.entities[track] for track in tracks]
    found = model.predict(head=heads, relation="Track.GenreId", top=1, include_known=True)
    right = np.mean(found["tail"].to_numpy() == [graph.entities[genre] for genre in genres])
    assert right > np.mean(genres == graph.entity("Genre:Rock")) + 0.2
