from reldl.notes import collecting
from tests.database.inference.shop import infer


def test_tables_that_differ_only_in_their_period_are_named():
    rows = {"amount": [1.5, 2.5]}
    tables = dict.fromkeys(["sales Jan 2024", "sales feb 2024", "refunds Jan 2024", "costs"], rows)
    with collecting() as notes:
        infer(tables | {"sales mar 2024": {"other": [1.5]}})
    assert [text.partition(" have the same")[0] for text in notes] == ["sales Jan 2024, sales feb 2024"]
