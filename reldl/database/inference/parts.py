"""Finds tables that look like parts of one, such as a sheet for each year."""

import re
from collections import defaultdict

from reldl.errors import listed
from reldl.notes import note
from reldl.schemas.schema import Schema

_MONTHS = "january|february|march|april|may|june|july|august|september|october|november|december"
_PERIOD = re.compile(rf"\d+|(?<![a-z])({_MONTHS}|{'|'.join(month[:3] for month in _MONTHS.split('|'))})(?![a-z])")


def note_parts(schema: Schema) -> None:
    """A query names one table, so it would see one part and take its last row for the end of the data."""
    alike = defaultdict(list)
    for name, table in schema.tables.items():
        alike[_PERIOD.sub("", name.lower()), frozenset(table.columns)].append(name)
    for tables in alike.values():
        if len(tables) > 1:
            note(
                f"{listed(tables)} have the same columns, and are read as separate tables. If they are parts of one, "
                "put their rows into one table, since a query aggregates only the one that it names."
            )
