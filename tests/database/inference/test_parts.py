from reldl.notes import collecting
from tests.database.inference.shop import infer


def test_tables_that_differ_only_in_their_period_are_named():
    rows = {"amount": [1.5, 2.5]}
    tables = dict.fromkeys(["sales Jan 2024", "sales feb 2024", "refunds Jan 2024", "costs"], rows)
    with collecting() as notes:
        infer(tables | {"sales mar 2024": {"other": [1.5]}})
    assert [text.partition(" have the same")[0] for text in notes] == ["sales Jan 2024, sales feb 2024"]


def test_rows_that_were_exported_twice_are_counted(caplog):
    infer({"tickets": {"ticket_id": [1, 2, 3, 4, 5, 6, 5, 6, 6], "minutes": [3, 3, 3, 3, 4, 5, 4, 5, 9]}})
    assert "2 row(s) of tickets are copies of another" in caplog.text
