"""What a database's entities are called: `Genre:1 (Rock)` for a row, and `Customer.Country=Brazil` for a value."""

import re

from reldl.database import rules
from reldl.database.database import Database, Rows
from reldl.database.inference.names import table_words, words
from reldl.database.sql import quote
from reldl.database.values import as_key
from reldl.graph.graph import TemporalGraph
from reldl.schemas.schema import ColumnType

LONGEST_LABEL = 80


def as_text(db: Database, table: str, column: str) -> str:
    """SQL for a cell of `t` as text, with 7.0 as '7'."""
    return as_key(f"t.{quote(column)}", db.storage(table, column), "VARCHAR")


def row_names(graph: TemporalGraph, table: str, rows: Rows) -> list[str]:
    """The key tells rows apart, and the label is for the reader. Rows without a key are numbered in order of time."""
    db, key = graph.db, graph.db.schema.tables[table].primary_key
    if not key:
        return [f"{table}:#{row + 1}" for row in rows]
    parts = [as_text(db, table, column) for column in _label_columns(graph, table)] or ["''"]
    found = db.select(table, f"concat_ws(' ', {', '.join(parts)})", *(as_text(db, table, column) for column in key))
    names = []
    for label, *values in zip(*(column.to_pylist() for column in found.take(rows).columns), strict=True):
        label = " ".join(label.split())[:LONGEST_LABEL]
        names.append(f"{table}:{','.join(map(_key_part, values))}" + (f" ({label})" if label else ""))
    return names


def _key_part(value: str) -> str:
    """Quoted where it could be mistaken for two parts, or for a label."""
    return '"' + value.replace('"', '""') + '"' if re.search(r'[,("]', value) else value


def _label_columns(graph: TemporalGraph, table: str) -> list[str]:
    """The columns that say what a row is called. One that is filled in later would put the future into a name."""
    schema, own = graph.db.schema, "".join(table_words(table))
    usable = {
        "".join(words(column)).removeprefix(own): column
        for column in graph.columns(table)
        if schema.tables[table].columns[column].type in (ColumnType.TEXT, ColumnType.CATEGORY)
        and rules.gate(schema, table, column) is None
    }
    for choice in (["name"], ["fullname"], ["firstname", "lastname"], ["forename", "surname"], ["title"], [""]):
        if all(word in usable for word in choice):
            return [usable[word] for word in choice]
    return []
