"""A schema as a notebook shows it: one line for each table."""

from collections.abc import Mapping

from reldl.errors import listed
from reldl.html import Html, cell_output, table, tag
from reldl.schemas.schema import Column, ColumnType, Known, Schema, Table

COLUMNS_SHOWN = 30
"""Of each type, in each table."""


def schema_html(schema: Schema, rows: Mapping[str, int] | None = None) -> Html:
    """`rows` has each table's size, where there is data behind the schema."""
    lines = [
        [
            tag("b", name),
            *([f"{rows[name]:,}"] if rows else []),
            ", ".join(described.primary_key),
            _time(described),
            [tag("div", f"{key.name} → {key.table}") for key in described.foreign_keys],
            _columns(described),
        ]
        for name, described in schema.tables.items()
    ]
    header = ["table", *(["rows"] if rows else []), "primary key", "time", "foreign keys", "other columns"]
    zone = tag("p", f"Times without a zone are read as {schema.timezone}.")
    return cell_output(table(header, lines, numbers=[1] if rows else []), zone)


def _time(described: Table) -> str:
    if described.may_hold_future:
        return "none: no input to a task with a horizon"
    if described.static:
        return "always there"
    time = described.own_time or f"its parent's, by {'+'.join(described.time_from)}"
    return f"{time}, until {described.valid_to}" if described.valid_to else time


def _columns(described: Table) -> list[Html]:
    shown = described.key_columns | {described.own_time, described.valid_to}
    by_type: dict[ColumnType | None, list[str]] = {}
    for name, column in described.columns.items():
        if name not in shown:
            by_type.setdefault(column.type, []).append(name + _remark(column))
    return [
        tag("div", tag("i", f"{kind or 'to be inferred'}: "), listed(names, COLUMNS_SHOWN))
        for kind, names in by_type.items()
    ]


def _remark(column: Column) -> str:
    if column.undecided:
        return " (format undecided: not read)"
    if column.known is Known.OVERWRITTEN:
        return " (overwritten: no input)"
    if column.known_at or column.known is Known.WHEN_REACHED:
        return f" (hidden until {column.known_at or 'reached'})"
    return ""
