"""Notes on a query that is valid, but may well not mean what its author thinks."""

from reldl.database import rules
from reldl.database.database import Database
from reldl.database.sql import literal, quote
from reldl.errors import suggest
from reldl.notes import note
from reldl.schemas.schema import ColumnType
from reldl.tasks.query.plan import Aggregate, Column, Condition, Constant, Plan, Sort, aggregates, walk

MOST_CHOICES = 1000


def note_caveats(db: Database, plan: Plan) -> None:
    for part in walk(plan.target, plan.where, plan.assuming):
        match part:
            case Condition("=" | "<>" | "IN", (Column(sort=Sort.TEXT) as column, *others)):
                _note_absent(db, column, [str(other.value) for other in others if isinstance(other, Constant)])
    for part in aggregates(plan.target):
        _note_other_date(db, part)


def _note_absent(db: Database, column: Column, texts: list[str]) -> None:
    """A misspelt class matches no row, and the labels come out wrong without any error."""
    value, table = f"CAST({quote(column.name)} AS VARCHAR)", db.store.table(column.table)
    is_category = db.schema.tables[column.table].columns[column.name].type is ColumnType.CATEGORY
    if not (is_category and texts):
        return
    choices = db.store.rows(f"SELECT DISTINCT {value} FROM {table} WHERE {value} IS NOT NULL LIMIT {MOST_CHOICES}")
    if 0 < len(choices) < MOST_CHOICES:
        known = sorted(choice for (choice,) in choices)
        for text in texts:
            if text not in known:
                note(f"No row has {column} = {literal(text)}. {suggest(text, known)}")


def _note_other_date(db: Database, part: Aggregate) -> None:
    """Counting cancellations in a window counts only those of the rows that also began in it."""
    described = db.schema.tables[part.table]
    for value in walk(part.column, part.filter):
        if not isinstance(value, Column) or value.step != 0 or value.sort is not Sort.DATE:
            continue
        if rules.gate(db.schema, value.table, value.name):
            time = described.own_time or f"the time of their {'+'.join(described.time_from)}"
            note(
                f"The window picks rows of {part.table} by {time}, not by {value.name}. For a window on {value.name}, "
                "write the label SQL in a task file: see docs/tasks.md."
            )
