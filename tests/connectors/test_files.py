import gzip

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from reldl import ReldlError, connect
from reldl.connectors.batches import STORE_ROWS
from reldl.connectors.parquet import Parquet
from reldl.connectors.relbench import is_relbench
from tests.connectors import sources
from tests.connectors.sources import raw


def read(folder, content, name="t.csv"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return raw(connect(folder / name, threads=1), "t")


@pytest.mark.parametrize(
    ("last", "expected"),
    [("007", ["1", "007"]), ("2.7", [1, 2.7]), ("12e3", ["1", "12e3"]), ("NA", [1, None]), (r"\N", [1, None])],
)
def test_a_late_value_decides_the_type(tmp_path, last, expected):
    values = read(tmp_path, "x,y\n" + "1,1\n" * 50_000 + last + ",1")["x"]
    assert (len(values), values[-2:]) == (50_001, expected)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("\ufeffa,b\r\n1,x\r\n", {"a": [1], "b": ["x"]}),
        ("a;b\n1;x\n", {"a": [1], "b": ["x"]}),
        (",b\n1,#x\n", {"column1": [1], "b": ["#x"]}),
        ("a,b\n", {"a": [], "b": []}),
        ("a\n1\n\n2\n", {"a": [1, 2]}),
        (f"a\n{10**25}\n1\n", {"a": [str(10**25), "1"]}),
    ],
)
def test_csv(tmp_path, content, expected):
    assert read(tmp_path, content) == expected


def test_gzip(tmp_path):
    assert read(tmp_path, gzip.compress(b"a\tb\n1\t2\n"), "t.tsv.gz") == {"a": [1], "b": [2]}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "a,b\n1,2\n1,2,3\n4,5\n", "line 3"),
        ("t.csv", 'a,b\n1,"x\n2,y\n', "quote"),
        ("t.csv", "", "no header"),
        ("t.csv.gz", "a,b\n", "Cannot read"),
        ("t.parquet", "a,b\n", "as Parquet"),
        ("t.db", "", "is empty"),
        ("t.db", "hello", "not a kind of file"),
        ("t.db", b"SQLite format 3\0" + b"x" * 200, "Cannot read the SQLite file"),
        ("t.db", b"12345678DUCK" + b"x" * 200, "Cannot read the DuckDB file"),
    ],
)
def test_bad_files(tmp_path, name, content, message):
    with pytest.raises(ReldlError, match=message):
        read(tmp_path, content, name)


def test_bad_folders(tmp_path):
    with pytest.raises(ReldlError, match="holds no CSV"):
        connect(tmp_path)
    (tmp_path / "t.csv").write_text("a\n1\n")
    pd.DataFrame({"a": [1]}).to_parquet(tmp_path / "t.parquet")
    with pytest.raises(ReldlError, match="both be the table 't'"):
        connect(tmp_path)


def test_an_excluded_file_is_not_opened(tmp_path):
    (tmp_path / "broken.parquet").touch()
    pd.DataFrame({"a.b": [1, 2, 3]}).iloc[[2, 0, 1]].to_parquet(tmp_path / "t.parquet")
    assert raw(connect(tmp_path, exclude="broken"), "t") == {"a.b": [3, 1, 2]}


def test_duckdb_types_and_schemas_while_the_user_has_it_open(tmp_path):
    with duckdb.connect(tmp_path / "x.duckdb") as connection:
        connection.execute(
            """CREATE SCHEMA s; CREATE TABLE s.p (a INT, b INT, PRIMARY KEY (a, b));
            CREATE TABLE s.c (x INT, y INT, FOREIGN KEY (x, y) REFERENCES s.p (a, b));
            CREATE TABLE t AS SELECT 'a'::ENUM('a', 'b') AS e, [1, 2]::FLOAT[2] AS v, {'k': 1} AS s, '{}'::JSON AS j"""
        )
        db = connect(f"duckdb:///{tmp_path / 'x.duckdb'}")
    assert raw(db, "t") == {"e": ["a"], "v": [[1, 2]], "j": ["{}"]}
    assert sources.links(db) == {("s.c", ("x", "y"), "s.p")}


def test_a_relbench_folder_is_taken_as_its_manifest_says(tmp_path):
    assert not is_relbench(tmp_path)
    assert is_relbench(sources.relbench_folder(tmp_path))
    pd.DataFrame({"id": [1, 2], "customer_id": [1, 2], "day": pd.to_datetime(["2024-01-01", "2024-01-02"])}).to_parquet(
        tmp_path / "db" / "orders.parquet"
    )
    (tmp_path / "manifest.yaml").write_text("tables: {orders: {time_col: day}, order items: {}, customers: {pkey: id}}")
    tables = connect(tmp_path).schema.tables
    assert (tables["orders"].primary_key, tables["orders"].foreign_keys) == ((), ())
    assert tables["orders"].columns["day"].day_only is False
    assert tables["order items"].static
    with pytest.raises(ReldlError, match="time_column of 'orders'"):
        connect(tmp_path, exclude="orders.day")
    assert connect(tmp_path, schema={"tables": {"orders": {"static": True}}}).schema.tables["orders"].static
    (tmp_path / "db" / "orders.parquet").unlink()
    with pytest.raises(ReldlError, match="lists the table 'orders'"):
        connect(tmp_path)


def test_parquet_arrives_in_batches(tmp_path):
    pq.write_table(pa.table({"id": range(300_000)}), tmp_path / "big.parquet")
    pieces = list(Parquet(tmp_path / "big.parquet").read(["id"]))
    assert max(map(len, pieces)) <= STORE_ROWS
    assert pa.concat_tables(pieces)["id"].to_pylist() == list(range(300_000))
