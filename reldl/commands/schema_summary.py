"""A database's schema with its counts: one summary, as plain data and as text."""

import textwrap
from typing import Any

from reldl.database import rules
from reldl.database.database import Database
from reldl.database.inference.draft import Draft, Suggestion
from reldl.database.inference.evidence import count_timed
from reldl.schemas.file import table_line
from reldl.schemas.schema import ColumnType

Summary = dict[str, Any]
WIDTH = 110


def summarize(db: Database) -> Summary:
    return {"timezone": db.schema.timezone, "tables": {name: _table(db, name) for name in db.schema.tables}}


def _table(db: Database, name: str) -> Summary:
    """Counts come from the raw table: preparing it would sort it, and refuse the faults that are to be shown."""
    table, reasons = db.schema.tables[name], db.reasons.get(name, ())
    (rows,) = db.store.row(f"SELECT count(*) FROM {db.store.table(name)}")
    return {
        "rows": rows,
        "primary_key": list(table.primary_key),
        "time_column": table.time_column,
        "time_from": list(table.time_from),
        "valid_from": table.valid_from,
        "valid_to": table.valid_to,
        "static": table.static,
        "may_hold_future": table.may_hold_future,
        "null_times": rows - count_timed(Draft(db.store, db.schema), name) if table.dated else 0,
        "foreign_keys": [
            {
                "columns": list(key.columns),
                "table": key.table,
                "references": list(db.schema.referenced(key)),
                "orphans": db.orphans(name, key),
            }
            for key in table.foreign_keys
        ],
        "columns": {column: str(settings.type) for column, settings in table.columns.items()},
        "day_only": [column for column, settings in table.columns.items() if settings.day_only],
        "hidden_until": {column: date for column in table.columns if (date := rules.gate(db.schema, name, column))},
        "overwritten": [column for column in table.columns if rules.is_overwritten(db.schema, name, column)],
        "undecided": [column for column, settings in table.columns.items() if settings.undecided],
        "reasons": [reason for reason in reasons if not isinstance(reason, Suggestion)],
        "suggestions": [
            {"reason": str(reason), "settings": reason.settings, "line": table_line(name, reason.settings)}
            for reason in reasons
            if isinstance(reason, Suggestion)
        ],
    }


def as_text(summary: Summary) -> str:
    blocks = [_table_text(name, table) for name, table in summary["tables"].items()]
    blocks.append(f"Times without a zone are read as {summary['timezone']}.")
    if undated := [name for name, table in summary["tables"].items() if table["may_hold_future"]]:
        blocks.append(
            f"No input to a task with a horizon, since nothing says when their rows appeared: {', '.join(undated)}.\n"
            "In the schema file, give such a table `static: true` if its rows have always existed,\n"
            "or `time_from: KEY` if each row is written together with its parent."
        )
    if suggestions := [_suggestion_text(n, s) for n, table in summary["tables"].items() for s in table["suggestions"]]:
        heading = "Suggestions, which are not used. To accept one, put its line under `tables:` in a schema file."
        blocks.append("\n".join([heading, *suggestions]))
    return "\n\n".join(blocks)


def _suggestion_text(name: str, suggestion: Summary) -> str:
    """The line to copy is never wrapped."""
    reason = textwrap.fill(f"{name}.{suggestion['reason']}", WIDTH, initial_indent="- ", subsequent_indent="  ")
    return f"{reason}\n    {suggestion['line']}"


def _table_text(name: str, table: Summary) -> str:
    lines = [("primary key", ", ".join(table["primary_key"]) or "none"), ("time", _time_text(table))]
    for key in table["foreign_keys"]:
        orphans = f" ({key['orphans']:,} orphan row(s): kept, without the link)" if key["orphans"] else ""
        link = f"{'+'.join(key['columns'])} -> {key['table']}.{'+'.join(key['references'])}"
        lines.append(("foreign key", link + orphans))
    keys = {*table["primary_key"], *(column for key in table["foreign_keys"] for column in key["columns"])}
    for kind in ColumnType:
        columns = [column for column, own in table["columns"].items() if own == kind and column not in keys]
        if columns:
            lines.append((kind, ", ".join(_column_text(table, column) for column in columns)))
    lines += [("" if i else "why", reason) for i, reason in enumerate(table["reasons"])]
    body = (
        textwrap.fill(text, WIDTH, initial_indent=f"  {label:<13}", subsequent_indent=" " * 17) for label, text in lines
    )
    return "\n".join([f"{name}: {table['rows']:,} row(s)", *body])


def _time_text(table: Summary) -> str:
    if table["may_hold_future"]:
        return "none: no input to a task with a horizon"
    if table["static"]:
        return "none: rows always exist (static)"
    time = table["time_column"] or table["valid_from"] or f"its parent's, by {'+'.join(table['time_from'])}"
    until = f", until {table['valid_to']}" if table["valid_to"] else ""
    lost = (
        f" ({table['null_times']:,} row(s) have no readable time; null times are left out)"
        if table["null_times"]
        else ""
    )
    return f"{time}{until}{lost}"


def _column_text(table: Summary, column: str) -> str:
    remarks = ["by day"] if column in table["day_only"] else []
    if column in table["undecided"]:
        remarks.append("format undecided: not read")
    elif column in table["overwritten"]:
        remarks.append("overwritten: no input")
    elif date := table["hidden_until"].get(column):
        remarks.append(f"hidden until {'reached' if date == column else date}")
    return f"{column} ({'; '.join(remarks)})" if remarks else column
