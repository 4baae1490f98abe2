import numpy as np
import pytest

from reldl.database.clock import Duration
from reldl.errors import TaskError
from reldl.tasks.query import task as module
from reldl.tasks.query.task import query_task
from tests.support import database, micros

START = np.array([micros("2023-12-31")])
COUNT = "PREDICT COUNT(orders.*, 0, 30)"


def labels(task, examples):
    return dict(zip(task.db.keys(task.entity, examples.rows)["id"], examples.labels, strict=True))


def ids(task, examples):
    return list(task.db.keys(task.entity, examples.rows)["id"])


@pytest.mark.parametrize(
    ("target", "kind", "wanted"),
    [
        ("count(ORDERS.*, 0, 1, Week)", "regression", {1: 2, 2: 1, 3: 0}),
        ("COUNT(public.transfers.* VIA sender, 0, 30)", "regression", {1: 2, 2: 0, 3: 0}),
        ("COUNT(`public.transfers`.* VIA (receiver), 0, 30)", "regression", {1: 0, 2: 1, 3: 1}),
        ("SUM(orders.total VIA boss, 0, 30)", "regression", {1: 5, 2: 1, 3: 0}),
        ("SUM(orders.total VIA orders.user_id, boss, boss, 0, 30)", "regression", {1: 1, 2: 0, 3: 0}),
        ("LAST(orders.total, 0, 7)", "regression", {1: 10, 2: 5}),
        ("LAST(orders.status, 0, 30)", "multiclass", {1: "paid", 2: "paid", 3: "new"}),
        ("FIRST(orders.product_id, 0, 30)", "multiclass", {1: 7, 3: 7}),
        ("LIST_DISTINCT(orders.product_id, 0, 30)", "ranking", {1: [7, 8], 3: [7]}),
        ("LIST_DISTINCT(orders.product_id, 0, 30) CONTAINS 8", "binary", {1: 1, 3: 0}),
        ("MAX(orders.at, 0, 30) > '2024-01-03'", "binary", {1: 0, 2: 1, 3: 1}),
        ("users.segment", "multiclass", {1: "a", 3: "b"}),
        ("users.boss", "multiclass", {2: 1, 3: 2}),
        ("users.vip", "binary", {1: 1, 2: 0}),
        ("users.in", "regression", {1: 1, 2: 2, 3: 3}),
        ("users.in >= 2", "binary", {1: 0, 2: 1, 3: 1}),
    ],
)
def test_targets(db, target, kind, wanted):
    task = query_task(db, f"PREDICT {target} FOR EACH users.id")
    assert (task.kind, labels(task, task.labelled(START))) == (kind, wanted)
    assert {row[0]: row[2] for row in db.store.rows(task.sql(START))} == wanted
    assert len(task.labelled(START[:0])) == len(db.store.rows(task.sql(START[:0]))) == 0


@pytest.mark.parametrize(
    ("condition", "wanted"),
    [
        ("vip", [1]),
        ("NOT users.vip", [2]),
        ("users.vip = FALSE OR users.vip IS NULL", [2, 3]),
        ("users.vip = 1", [1]),
        ("users.in IN (1, -2, 3.0)", [1, 3]),
        ("users.in = 1 OR users.in = 2 AND users.in = 3", [1]),
        ("users.id = '2'", [2]),
        ("users.tags CONTAINS 'y'", [1]),
        ("users.tags NOT CONTAINS 'y'", [2]),
        ("users.born STARTS WITH '1990'", [1]),
        ("users.blank = 'a' OR NOT users.blank > 3", []),
        ("users.blank IS NULL", [1, 2, 3]),
        ("users.`it's \"odd\"; --` = '''); DROP TABLE users; --'", [1]),
        ('users."it\'s ""odd""; --" STARTS WITH \'100%\'', [2]),
        ("users.`it's \"odd\"; --` LIKE '100%'", [2, 3]),
        ("COUNT(users.*) > 0", [1, 2]),
        pytest.param(" OR ".join(["vip"] * 1400), [1], id="long"),
        pytest.param("NOT (vip AND " * 16 + "vip" + ")" * 16, [1, 2], id="deep"),
    ],
)
def test_conditions(db, condition, wanted):
    task = query_task(db, f"{COUNT} FOR EACH users.id WHERE {condition};")
    assert ids(task, task.to_predict(START[0])) == wanted


@pytest.mark.parametrize("entity", ["users", "users.*", "USERS.Id", "users.(id)", "users.id, users.id", '"users"."id"'])
def test_ways_to_name_the_entity(db, entity):
    assert query_task(db, f"{COUNT} FOR EACH {entity}").entity == "users"


@pytest.mark.parametrize(
    ("target", "assumed", "horizon"),
    [
        ("0, 7", "0, 2, weeks", Duration(2, "weeks")),
        ("5, 3000, hours", "0, 1, months", Duration(3000, "hours")),
        ("0, 1, months", "0, 28", Duration(1, "months")),
        ("0, 1, months", "0, 30", Duration(31)),
    ],
)
def test_the_horizon_covers_every_window(db, target, assumed, horizon):
    text = f"PREDICT COUNT(orders.*, {target}) FOR EACH users ASSUMING COUNT(orders.*, {assumed}) > 0"
    assert query_task(db, text).horizon == horizon


def test_what_a_ranking_says_of_itself(db):
    text = "PREDICT LIST_DISTINCT(orders.product_id, 0, 30) FOR EACH users.id"
    task = query_task(db, text)
    assert (task.top_k, task.item_name, task.item_table, task.settled) == (10, "product_id", "products", True)
    assert repr(task.labelled(START).labels[0]) == "[7, 8]"
    assert (task.to_dict(), task.span().end) == ({"query": text}, micros("2024-01-20"))
    task = query_task(db, "PREDICT LIST_DISTINCT(orders.status, 0, 30) RANK TOP 2 FOR EACH users.id")
    assert (task.top_k, task.item_name, task.item_table, task.settled) == (2, "status", None, False)


def test_an_undated_column_is_hidden_and_predicted_where_null(db):
    task = query_task(db, "PREDICT users.segment FOR EACH users.id", hidden=frozenset({("users", "vip")}))
    assert (task.horizon, task.hidden) == (None, {("users", "segment"), ("users", "vip")})
    assert task.span().end == micros("2024-01-20")
    assert list(task.all_labelled(5).cutoffs) == [5, 5]
    assert ids(task, task.to_predict(5)) == [2]


def test_a_column_that_is_all_null_binds(db):
    for target in ("users.blank", "users.blank = 'a'"):
        task = query_task(db, f"PREDICT {target} FOR EACH users.id")
        assert (len(task.all_labelled(0)), ids(task, task.to_predict(0))) == (0, [1, 2, 3])


def test_a_dated_row_is_its_own_cutoff(db):
    task = query_task(db, "PREDICT orders.total FOR EACH orders.id WHERE orders.total > 0 AND orders.status != 'x'")
    found = task.all_labelled(micros("2024-01-04"))
    assert labels(task, found) == {1: 10, 3: 5}
    assert list(found.cutoffs) == [micros("2024-01-01"), micros("2024-01-04")]
    assert list(task.to_predict(micros("2024-02-01")).cutoffs) == [micros("2024-01-03")]
    assert len(task.to_predict(micros("2024-01-02"))) == 0


def events(count, **more):
    """One event a day, each a reply to the one before."""
    data = {"id": np.arange(count), "at": np.datetime64("2000-01-01", "us") + np.arange(count).astype("m8[D]")}
    data |= {"parent": data["id"] - 1, **more}
    columns = {"id": "identifier", "parent": "identifier", "at": "date"} | dict.fromkeys(more, "number")
    table = {"primary_key": "id", "time_column": "at", "foreign_keys": [{"columns": "parent", "table": "events"}]}
    return database({"events": data}, {"events": table | {"columns": columns}})


def test_where_looks_back_from_each_rows_own_time():
    db = events(4, size=[1, 2, 3, 4])
    task = query_task(db, "PREDICT events.size FOR EACH events.id WHERE COUNT(events.*, -9, 0) = 0")
    end = np.array([micros("2000-01-03")])
    assert labels(task, task.labelled(end)) == {0: 1, 1: 2, 2: 3}
    assert [row[0] for row in db.store.rows(task.sql(end))] == [0, 1, 2]


def test_a_sum_does_not_depend_on_the_order_of_its_rows():
    sums = set()
    for values in ([1e16, 1.0, -1e16], [1e16, -1e16, 1.0], [1.0, -1e16, 1e16]):
        task = query_task(
            events(4, parent=[None, 0, 0, 0], size=[0.0, *values]), "PREDICT SUM(events.size, 0, 9) FOR EACH events"
        )
        sums.add(task.labelled(np.array([micros("2000-01-01")])).labels[0])
    assert len(sums) == 1


def test_too_many_examples_are_refused_unless_where_thins_them(db, monkeypatch):
    monkeypatch.setattr(module, "MAX_EXAMPLES", 10)
    cutoffs = START + np.arange(4)
    with pytest.raises(TaskError, match="up to 12 examples, and the limit is 10"):
        query_task(db, f"{COUNT} FOR EACH users").labelled(cutoffs)
    assert len(query_task(db, f"{COUNT} FOR EACH users WHERE vip").labelled(cutoffs)) == 4
