"""Finds the date columns that give a day and no time of day."""

from reldl.database.inference.draft import Draft
from reldl.database.inference.evidence import date_counts


def infer_day_only(draft: Draft) -> None:
    for name, table in draft.schema.tables.items():
        for column in draft.dates(name):
            if table.columns[column].day_only is None:
                draft.set_column(name, column, day_only=_is_day_only(draft, name, column))


def _is_day_only(draft: Draft, table: str, column: str) -> bool:
    """A stray time of day must not make every other row known a day early, so 1% of them (or one in 20) may be."""
    if draft.store.types[table][column] == "DATE":
        return True
    counts = date_counts(draft, table, column)
    strays = counts.present - counts.midnights
    if not counts.present or strays > max(counts.present // 100, counts.present >= 20):
        return False
    if strays:
        draft.explain(table, f"{column} is dated by day: all but {strays:,} of {counts.present:,} values are midnight.")
    return True
