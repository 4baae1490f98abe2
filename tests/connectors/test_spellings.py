"""Spellings that the values leave open, and spellings that change from one export to the next."""

from datetime import datetime

import pandas as pd
import pytest

from reldl import ReldlError, connect, labels
from reldl.connectors.connect import connect_for_model
from reldl.graph.graph import TemporalGraph
from reldl.notes import collecting
from tests.connectors.test_saved_files import values
from tests.support import cli, cli_error

SALES = """id;customer_id;sold_at;due;amount;units
1;7;2024-01-05 10:00;01/02/2024;1,234;2
2;7;2024-01-20 10:00;03/04/2024;5,678;3
3;7;2024-03-01 10:00;05/06/2024;9,012;4
"""
TOTAL = "PREDICT SUM(sales.{}, 0, 30) FOR EACH sales.customer_id"


@pytest.fixture
def sales(tmp_path):
    (tmp_path / "sales.csv").write_text(SALES)
    return tmp_path / "sales.csv"


def test_an_undecided_column_stops_only_the_tasks_that_read_it(sales, tmp_path):
    (tmp_path / "visits.csv").write_text("day,pages\n01/02/2024,1\n03/04/2024,2\n")
    with collecting() as notes:
        db = connect(tmp_path, threads=1)
    assert sum("it is no input" in text for text in notes) == 3
    assert TemporalGraph(db).columns("sales") == ["units"]
    assert labels(db, TOTAL.format("units"), at="2024-01-10").label.tolist() == [3]
    with pytest.raises(ReldlError, match=r"sales.amount has numbers such as '1,234'.*decimal_comma"):
        labels(db, TOTAL.format("amount"), at="2024-01-10")
    with pytest.raises(ReldlError, match=r"sales.due has dates such as '01/02/2024'.*date_order"):
        labels(db, TOTAL.format("units WHERE sales.due IS NULL"), at="2024-01-10")
    with pytest.raises(ReldlError, match=r"visits.day has dates"):
        db.times("visits")


def test_label_sql_cannot_read_an_undecided_column(sales):
    def run(column):
        sql = f"SELECT customer_id, cutoff, sum({column}) AS label FROM sales, cutoffs GROUP BY ALL"
        task = {"sql": sql, "entity": "sales.customer_id", "kind": "regression", "horizon": "30 days"}
        return labels(connect(sales, threads=1), task, at="2024-01-10").label.tolist()

    assert run("units") == [9]
    with pytest.raises(ReldlError, match="decimal_comma"):
        run("AMOUNT")


def test_inspect_writes_the_schema_in_which_to_decide(sales, tmp_path):
    file = tmp_path / "schema.yaml"
    assert "format undecided" in " ".join(cli("inspect", sales, "-o", file).stdout.split())
    assert "decimal_comma" in cli_error("labels", sales, TOTAL.format("amount"), "--schema", file)
    text = file.read_text().replace("number, format: undecided", "number, format: decimal_comma")
    file.write_text(f"date_order: month_first\n{text}")
    found = values(connect(sales, schema=file, threads=1), "sales")
    assert (found["amount"][0], found["due"][0]) == (1.234, datetime(2024, 1, 2))


EXPORTS = {
    "iso": {},
    "european": {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M", "na_rep": "NULL"},
    "american": {"date_format": "%m/%d/%y %I:%M %p"},
}
FRAME = pd.DataFrame(
    {"id": range(24), "sold_at": pd.date_range("2024-01-01 08:30", periods=24), "amount": [1234.5, None, 2.25] * 8}
)


def export(path, frame=FRAME, **options):
    frame.to_csv(path / "sales.csv", index=False, **options)
    return path


@pytest.mark.parametrize("before", EXPORTS)
def test_a_models_schema_reads_an_export_that_is_spelled_otherwise(tmp_path, before):
    trained = connect(export(tmp_path, **EXPORTS[before]), threads=1).schema
    for options in EXPORTS.values():
        path = export(tmp_path, **options)
        for source in (path, connect(path, threads=1)):
            found = values(connect_for_model(source, trained, 1), "sales")
            assert (found["sold_at"], found["amount"]) == (FRAME.sold_at.tolist(), [1234.5, None, 2.25] * 8)


def test_a_later_export_that_is_ambiguous_keeps_the_format_or_is_refused(tmp_path):
    iso, european = (connect(export(tmp_path, **EXPORTS[way]), threads=1).schema for way in ("iso", "european"))
    path = export(tmp_path, FRAME[:5], **EXPORTS["european"])
    assert values(connect_for_model(path, european, 1), "sales")["sold_at"] == FRAME.sold_at[:5].tolist()
    with pytest.raises(ReldlError, match=r"sales.sold_at is not spelled as in training"):
        connect_for_model(path, iso, 1)


def test_a_schema_that_fits_is_unchanged(tmp_path):
    exact = {"tables": {"sales": {"columns": {"sold_at": {"day_only": False}}}}}
    trained = connect(export(tmp_path, date_format="%d/%m/%Y"), schema=exact, threads=1).schema
    assert connect_for_model(tmp_path, trained, 1).schema == trained


def notes_on(**columns):
    with collecting() as notes:
        connect({"sales": pd.DataFrame(columns)})
    return "\n".join(notes)


def test_an_id_with_two_spellings_is_named():
    told = notes_on(customer_id=["12366", "12366.0", "A7", "A7 ", "8.0", "9", "9.5"] * 2)
    assert "sales.customer_id spells 2 value(s) in more than one way, such as '12366' and '12366.0'" in told
    assert "such as 'A7' and 'a7'" in notes_on(customer_id=["A7", "a7", "B8"] * 2)
    assert not notes_on(customer_id=["12366.0", "12367.0", "A7 "] * 2)


def test_a_remark_among_amounts_is_named_and_the_top_of_a_scale_is_not():
    assert "mostly numbers, but values such as 'ask Ann'" in notes_on(amount=[*map(str, range(1, 40)), "ask Ann"])
    assert not notes_on(household=["1", "2", "3", "4", "5+"] * 8)
