"""The default recommender, through the commands and on awkward data."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import reldl
from tests.ranking import market
from tests.ranking.market import END, QUERY, TEST_AT
from tests.support import cli, cli_error, cli_json

FRAMES = market.tables()


@pytest.fixture(scope="module")
def model():
    return market.fit(FRAMES, "auto")


@pytest.fixture
def saved(model, tmp_path):
    """The model's folder, and a SQLite file that has gained a column since."""
    model.save(tmp_path / "model")
    with closing(sqlite3.connect(tmp_path / "shop.db")) as db:
        for name, frame in (FRAMES | {"products": FRAMES["products"].assign(stock=np.arange(72) // 69)}).items():
            frame.to_sql(name, db, index=False)
    return tmp_path / "model", tmp_path / "shop.db"


def test_candidates_hold_the_true_items_and_first_time_items_beat_popularity(model):
    card = model.metrics
    assert card["candidates"]["recall"] > 0.95 > card["candidates"]["recall_by_source"]["history"]
    assert card["test"]["first_time_map"] > 5 * card["baselines"]["popular"]["test"]["first_time_map"]


def test_a_condition_may_read_a_column_that_the_model_never_saw(saved):
    found = cli_json("predict", *saved, "--items-where", "products.stock > 0", "--entity", 1000)
    assert sorted(row["product_id"] for row in found["predictions"]) == [569, 570, 571]
    assert any("shorter than 5" in note for note in found["notes"])
    assert "stock" in cli_error("predict", *saved, "--items-where", "stok > 0")


def test_a_condition_looks_back_from_the_cutoff(model):
    db, sales = market.connect(FRAMES), FRAMES["sales"]
    found = model.predict(db, TEST_AT, items_where="COUNT(sales.*, -1, 0) > 1")
    counts = sales[sales["at"].between(TEST_AT - pd.Timedelta(days=1), TEST_AT, "right")]["product_id"].value_counts()
    assert set(found["product_id"]) == set(counts.index[counts > 1])
    with pytest.raises(reldl.ReldlError, match="only backward"):
        model.predict(db, TEST_AT, items_where="COUNT(sales.*, 0, 1) > 1")


def test_a_new_list_replaces_the_whole_old_one_in_a_table(saved):
    cli("predict", *saved, "--to-table", "lists")
    again = ("--entity", 1000, "--items-where", "genre = 'folk'", "--if-exists", "replace-cutoff")
    cli("predict", *saved, "--to-table", "lists", *again)
    with closing(sqlite3.connect(saved[1])) as db:
        lists = pd.read_sql("SELECT * FROM lists", db)
    assert len(lists) == 5 * 90
    assert ((lists.query("id == 1000")["product_id"] - 500) % 6 == 1).all()


def test_similar_items_share_the_genre_and_follow_from_the_embeddings(saved, tmp_path):
    similar = pd.DataFrame(cli_json("similar", *saved, "--item", 502, "--top", 4)["similar"])
    assert list(similar.columns) == ["product_id", "cutoff", "similar_product_id", "rank", "score"]
    assert set(similar["similar_product_id"]) < set(range(508, 572, 6))
    cli("embeddings", *saved, "-o", tmp_path / "items.parquet")
    vectors = pd.read_parquet(tmp_path / "items.parquet").set_index("product_id").drop(columns="cutoff")
    vectors = vectors.div(np.linalg.norm(vectors, axis=1), axis=0)
    assert (vectors @ vectors.loc[502]).nlargest(5).tolist()[1:] == pytest.approx(similar["score"].tolist(), abs=1e-5)
    assert cli_json("embeddings", *saved, "--of", "entities", "-o", tmp_path / "shoppers.csv")["rows"] == 90
    assert "no row with the id" in cli_error("similar", *saved, "--item", 7)


def test_one_flat_file_with_clashing_names_and_a_k_above_the_catalogue(tmp_path):
    sales = FRAMES["sales"]
    flat = {"buyer": sales["shopper_id"], "rank": market.GENRES[sales["product_id"] % 6], "at": sales["at"]}
    pd.DataFrame(flat).to_csv(source := tmp_path / "sales.csv", index=False)
    query = "PREDICT LIST_DISTINCT(sales.rank, 0, 10) RANK TOP 50 FOR EACH sales.buyer"
    assert "candidates an entity" in cli("train", source, query, "-o", tmp_path / "model", "--threads", 1).stdout
    found = reldl.load(tmp_path / "model").predict(source, entities=1000)
    assert list(found.columns) == ["buyer", "cutoff", "sales_rank", "rank", "score"]
    assert sorted(found["sales_rank"]) == sorted(market.GENRES)
    assert found["sales_rank"][0] == market.GENRES[500 % 6]


def test_an_item_column_with_the_name_of_the_entity_key():
    frames = {"sales": FRAMES["sales"].rename(columns={"id": "n", "product_id": "id"}), "shoppers": FRAMES["shoppers"]}
    keys = [{"columns": ["shopper_id"], "table": "shoppers"}]
    db = reldl.connect(frames, schema={"tables": {"sales": {"primary_key": ["n"], "foreign_keys": keys}}})
    found = reldl.fit(db, QUERY.replace("product_id", "id"), "popular").predict(db)
    assert list(found.columns) == ["id", "cutoff", "sales_id", "rank", "score"]
    assert found.attrs["keys"] == {"id": ("shoppers", "id"), "sales_id": ("sales", "id")}


def test_a_filter_informs_the_model():
    """Bulk orders are few, and each shopper's go to one product that the rest of the sales do not single out."""
    sales = FRAMES["sales"].copy()
    bulk = sales["quantity"] > 24
    sales.loc[bulk, "product_id"] = 500 + sales["shopper_id"] * 7 % 72
    query = QUERY.replace("product_id,", "product_id WHERE sales.quantity > 24,")
    card = market.fit(FRAMES | {"sales": sales}, "auto", query).metrics
    assert min(card["test"]["map"], card["baselines"]["history"]["test"]["map"]) > 0.85


def test_events_that_fail_the_filter_still_foretell_those_that_pass():
    """Each sale follows a look at the product, over 10 days before. A look has a quantity of 0."""
    sales = FRAMES["sales"].iloc[::3].assign(product_id=np.random.default_rng(0).integers(500, 572, 600))
    looks = sales.assign(id=sales["id"] + 1, quantity=0, at=sales["at"] - pd.Timedelta(days=10.5))
    frames = FRAMES | {"sales": pd.concat([sales, looks[looks["at"] > market.START]])}
    card = market.fit(frames, "auto", QUERY.replace("product_id,", "product_id WHERE quantity > 0,")).metrics
    assert card["fallback"] is None
    assert card["test"]["map"] > 0.8 > 0.2 > card["baselines"]["history"]["test"]["map"]


def test_a_filter_on_a_later_column_counts_an_event_from_then_on():
    sales = FRAMES["sales"].assign(paid_at=FRAMES["sales"]["at"] + pd.Timedelta(days=3))
    columns = {"paid_at": {"known": "when_reached"}}
    schema = {"tables": market.SCHEMA | {"sales": market.SCHEMA["sales"] | {"columns": columns}}}
    db = reldl.connect(FRAMES | {"sales": sales}, schema=schema)
    query = QUERY.replace("product_id,", "product_id WHERE paid_at IS NOT NULL,").replace("TOP 5", "TOP 72")
    found = reldl.fit(db, query, "history", data_end=END).predict(db, TEST_AT).query("score > 0")
    paid = sales[sales["paid_at"] <= TEST_AT]
    assert set(zip(found["id"], found["product_id"], strict=True)) == set(
        zip(paid["shopper_id"], paid["product_id"], strict=True)
    )


@pytest.mark.parametrize(
    ("query", "name", "message"),
    [
        (QUERY.replace("product_id", "id"), "auto", "come up again and again"),
        (QUERY, "trees", "not for ranking tasks"),
        ("PREDICT COUNT(sales.*, 0, 10) FOR EACH shoppers.id", "popular", "not for regression tasks"),
    ],
)
def test_what_cannot_be_ranked_is_refused(query, name, message):
    with pytest.raises(reldl.ReldlError, match=message):
        market.fit(FRAMES, name, query)


def test_a_budget_that_runs_out_at_once_still_gives_a_model():
    card = market.fit(FRAMES, "auto", budget=0.001).metrics
    assert card["test"]["map"] > 2 * card["baselines"]["popular"]["test"]["map"]


def test_a_ranker_that_loses_on_validation_gives_way_to_the_baseline():
    """Shoppers never buy a product twice during training, and from then on buy only their latest one."""
    sales = FRAMES["sales"].assign(product_id=np.random.default_rng(0).integers(500, 572, 1800))
    early = sales[sales["at"] <= market.VAL_AT].drop_duplicates(["shopper_id", "product_id"])
    late = sales[sales["at"] > market.VAL_AT].copy()
    late["product_id"] = late["shopper_id"].map(early.groupby("shopper_id")["product_id"].last())
    card = market.fit(FRAMES | {"sales": pd.concat([early, late])}, "auto").metrics
    assert card["fallback"] == "history"
    assert card["test"]["map"] > 0.9


def test_item_keys_may_be_unsigned_hashes():
    frames = {name: frame.copy() for name, frame in FRAMES.items()}
    for table, column in (("products", "id"), ("sales", "product_id")):
        frames[table][column] = frames[table][column].astype("uint64") + np.uint64(2**63 - 530)
    hashed, plain = market.fit(frames, "history"), market.fit(FRAMES, "history")
    assert hashed.metrics["test"] == plain.metrics["test"]
    expected = [key + 2**63 - 530 for key in plain.predict(FRAMES, TEST_AT)["product_id"].tolist()]
    assert hashed.predict(frames, TEST_AT, reasons=1)["product_id"].tolist() == expected
