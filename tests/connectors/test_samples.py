"""Whole databases on live servers, and the same database from every kind of source."""

import gzip
import re
import sqlite3
from contextlib import closing, suppress

import duckdb
import pandas as pd
import pytest
import sqlalchemy as sa

import reldl
from reldl.demo.sqlite import write_shop
from reldl.notes import collecting
from reldl.schemas.schema import Known
from tests.connectors.sources import links
from tests.servers import PASSWORD, engine, run
from tests.support import cli_json, public_data

RENTALS = "PREDICT COUNT(rental.*, 0, 7, days) FOR EACH customer.customer_id"
CHURN = "PREDICT COUNT(orders.*, 0, 30, days) = 0 FOR EACH customers.id WHERE COUNT(orders.*, -90, 0, days) > 0"


def restore(server, folder, *scripts):
    """Run gzipped scripts in a new database, without their lines that choose a database or an owner."""
    text = "\n".join(gzip.decompress(public_data(f"samples/{name}.sql.gz").read_bytes()).decode() for name in scripts)
    (folder / "dump.sql").write_text(re.sub(r"(?m)^((DROP|CREATE) DATABASE|\\c |ALTER .* OWNER TO).*", "", text))
    server.psql(url := server.new_database(), folder / "dump.sql")
    return url


@pytest.fixture(scope="module")
def sakila(postgres, tmp_path_factory):
    scripts = ["sakila/postgres-sakila-schema", "sakila/postgres-sakila-insert-data-using-copy"]
    return restore(postgres, tmp_path_factory.mktemp("sakila"), *scripts)


def test_chinook_gives_the_same_labels_from_sqlite_and_postgres(postgres, tmp_path):
    url = restore(postgres, tmp_path, "chinook/Chinook_PostgreSql")
    query = "PREDICT SUM({}.total, 0, 90, days) FOR EACH customer.{}"
    served = reldl.labels(url, query.format("invoice", "customer_id"))
    filed = reldl.labels(public_data("samples/chinook/Chinook_Sqlite.sqlite"), query.format("Invoice", "CustomerId"))
    pd.testing.assert_frame_equal(served, filed.rename(columns={"CustomerId": "customer_id"}))
    assert (served.label > 0).sum() > 300


def test_sakila_trains_with_return_date_masked(sakila, tmp_path):
    dates = ["--val-at", "2005-07-27", "--test-at", "2005-08-17", "--data-end", "2005-08-24"]
    found = cli_json("train", sakila, RENTALS, "-o", tmp_path / "model", *dates, "--model", "trees", "--threads", "1")
    assert set(found["metrics"]) == {"val", "test"}
    assert found["metrics"]["test"]["mae"] > 0
    assert not any(PASSWORD.encode() in file.read_bytes() for file in (tmp_path / "model").rglob("*") if file.is_file())
    model = reldl.load(tmp_path / "model")
    assert model.schema.tables["rental"].columns["return_date"].known is Known.WHEN_REACHED
    assert PASSWORD not in repr(model)


def test_sakila_warns_of_its_gap_and_names_its_search_column(sakila):
    with collecting() as notes:
        db = reldl.connect(sakila, threads=1)
        with suppress(reldl.ReldlError):  # The last weeks are empty, which may leave nothing to test on.
            reldl.labels(db, RENTALS)
    assert any("2005-08-2" in text and "2006-02-14" in text for text in notes), notes
    assert any("Skipped film.fulltext" in text for text in notes)
    assert (len(db.schema.tables), db.schema.tables["rental"].time_column) == (15, "rental_date")
    assert PASSWORD not in repr(db)


def test_pagila_inspects_correctly(postgres, tmp_path):
    url = restore(postgres, tmp_path, "pagila/pagila-schema", "pagila/pagila-data")
    tables = cli_json("inspect", url)["tables"]
    payment = tables["payment"]
    assert [name for name in tables if name.startswith("payment")] == ["payment"]
    assert [(payment["rows"],)] == run(url, "SELECT count(*) FROM payment")
    assert {key["table"] for key in payment["foreign_keys"]} == {"customer", "rental", "staff"}
    assert ("payment_id" in payment["primary_key"], payment["time_column"]) == (True, "payment_date")
    assert tables["film_actor"]["primary_key"] == ["actor_id", "film_id"]
    film = tables["film"]["columns"]
    assert (film["rating"], film["special_features"], film["rental_rate"]) == ("category", "list", "number")
    assert "last_update" not in {table["time_column"] for table in tables.values()}


def copies(path, folder, postgres_url, mariadb_url):
    """A SQLite file's tables in every other kind of source, with their keys where it can declare them."""
    with closing(sqlite3.connect(path)) as connection:
        statements = dict(connection.execute("SELECT name, sql FROM sqlite_schema WHERE type = 'table'"))
        frames = {name: pd.read_sql(f"SELECT * FROM {name}", connection) for name in statements}
    ddl = [sql.replace(" REAL", " DOUBLE PRECISION") for sql in statements.values()]
    for kind in ("csv", "parquet"):
        (folder / kind).mkdir()
    run(postgres_url, *ddl)
    run(mariadb_url, *(sql.replace("TIMESTAMP", "DATETIME(6)") for sql in ddl))
    with duckdb.connect(folder / "shop.duckdb") as duck:
        for sql, name in zip(ddl, frames, strict=True):
            duck.execute(sql)
            duck.from_df(frames[name]).insert_into(name)
            data = duck.sql(f"FROM {name} ORDER BY id DESC")
            data.to_csv(str(folder / "csv" / f"{name}.csv"))
            data.to_parquet(str(folder / "parquet" / f"{name}.parquet"))
            for url in (postgres_url, mariadb_url):
                with engine(url).begin() as connection:
                    table = sa.table(name, *map(sa.column, data.columns))
                    connection.execute(table.insert(), data.to_arrow_table().to_pylist())
    return [folder / "shop.duckdb", postgres_url, mariadb_url, folder / "parquet", folder / "csv"]


def test_the_shop_gives_identical_predictions_from_every_source(tmp_path, postgres_url, mariadb_url):
    write_shop(tmp_path / "shop.db", events=3000, seed=0)
    db = reldl.connect(tmp_path / "shop.db", threads=1)
    model = reldl.fit(db, CHURN, "trees", threads=1)
    expected = model.predict(db)
    assert expected.prediction.nunique() > 10
    for source in copies(tmp_path / "shop.db", tmp_path, postgres_url, mariadb_url):
        other = reldl.connect(source, threads=1)
        assert (links(other), other.schema) == (links(db), db.schema), source
        pd.testing.assert_frame_equal(model.predict(source), expected, check_exact=True, check_dtype=False)
        pd.testing.assert_frame_equal(
            reldl.fit(other, CHURN, "trees", threads=1).predict(other), expected, check_exact=True, check_dtype=False
        )
