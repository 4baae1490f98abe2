"""Finds ids that one text column spells in two ways, as when two exports were joined and one had them as floats."""

from reldl.database.sql import quote
from reldl.database.store import Store
from reldl.notes import note
from reldl.schemas.schema import ColumnType, Schema

HEAD = 1_000_000
"""Only so many rows are read, to bound the cost on a large table. The schema does not depend on the result."""
_PLAIN = r"regexp_replace(lower(trim(v)), '^(-?\d+)\.0+$', '\1')"


def note_twin_ids(store: Store, schema: Schema) -> None:
    """They are not merged, since results carry each key as the source has it."""
    for name, table in schema.tables.items():
        for column, settings in table.columns.items():
            is_id = column in table.key_columns or settings.type in (ColumnType.IDENTIFIER, ColumnType.CATEGORY)
            if is_id and store.types[name][column] == "VARCHAR":
                _note(store, name, column)


def _note(store: Store, table: str, column: str) -> None:
    texts = f"(SELECT {quote(column)} AS v FROM {store.table(table)} LIMIT {HEAD})"
    may_differ = "prefix(v, ' ') OR suffix(v, ' ') OR suffix(v, '.0') OR suffix(v, '.00')"
    tests = (may_differ, "v <> lower(v)", "v <> upper(v)")
    padded, has_upper, has_lower = store.row(f"SELECT {', '.join(f'bool_or({test})' for test in tests)} FROM {texts}")
    if not (padded or (has_upper and has_lower)):
        return
    twins = store.rows(
        f"""SELECT count(*) OVER (), min(v), max(v) FROM (SELECT DISTINCT v FROM {texts} WHERE trim(v) <> '')
        GROUP BY {_PLAIN} HAVING count(*) > 1 ORDER BY min(v) LIMIT 1"""
    )
    for count, one, other in twins:
        note(
            f"{table}.{column} spells {count:,} value(s) in more than one way, such as {one!r} and {other!r}, and "
            "each spelling counts as a different one. If they are the same, correct them in the source."
        )
