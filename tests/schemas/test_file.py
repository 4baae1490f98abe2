import pytest

from reldl.errors import SchemaError
from reldl.schemas.check import check_schema
from reldl.schemas.file import read_schema, write_schema


def test_round_trip_with_awkward_names(tmp_path):
    columns = {"no": "identifier", "007": {"type": "date", "day_only": False}, "type": "category", "größe: x": "number"}
    child = {"time_from": "on", "foreign_keys": [{"columns": "on", "table": "null"}], "columns": {"on": "identifier"}}
    tables = {"null": {"primary_key": "no", "time_column": "007", "columns": columns}, "table": child}
    schema = read_schema({"timezone": "Europe/Paris", "complete": True, "tables": tables})
    write_schema(schema, tmp_path / "schema.yaml")
    assert read_schema(tmp_path / "schema.yaml") == schema


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tables: {t: {time_colum: a}}", "Did you mean 'time_column'"),
        ("tables: {t: {columns: {a: integer}}}", "tables.t.columns.a.type"),
        ("tables: {t: {}, t: {}}", "'t' is given twice"),
        ("timezone: Europe/Pariss", "Did you mean 'Europe/Paris'"),
        ("version: 99", "Upgrade reldl"),
        ("tables: [", "not valid YAML"),
        ("", "must hold settings"),
        (None, "cannot be read"),
    ],
)
def test_faulty_files(tmp_path, text, message):
    if text is not None:
        (tmp_path / "schema.yaml").write_text(text)
    with pytest.raises(SchemaError, match=message):
        read_schema(tmp_path / "schema.yaml")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"time_column": "id"}, "needs a date"),
        ({"time_from": "id", "foreign_keys": [{"columns": "id", "table": "t"}]}, "goes in a circle"),
        ({"foreign_keys": [{"columns": ["id", "at"], "table": "t"}]}, "has 2 column"),
        ({"valid_to": "at"}, "no valid_from"),
    ],
)
def test_contradictions(settings, message):
    table = {"primary_key": "id", "columns": {"id": "identifier", "at": "date"}, **settings}
    with pytest.raises(SchemaError, match=message):
        check_schema(read_schema({"tables": {"t": table}}))
