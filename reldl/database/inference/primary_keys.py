"""Finds primary keys. A column that merely happens to be unique is none: tomorrow's rows would break it."""

from itertools import combinations, islice
from math import prod

from reldl.database.inference import key_values, names
from reldl.database.inference.draft import Draft
from reldl.database.inference.key_names import Match, Name, read_names
from reldl.notes import note
from reldl.schemas.schema import ColumnType

MOST_ROWS = 5_000_000
"""A larger table gets no key of several columns: checking it at every load would cost more than it gives."""
MOST_TRIES = 20
SURE = 3
"""Uniqueness counts as evidence where chance alone would have given this many repeats."""


def key_candidates(draft: Draft, table: str) -> list[Name]:
    """The columns that no setting keeps from being a key, in the table's order."""
    described = draft.schema.tables[table]
    return [
        name
        for column, name in read_names(table, described.columns).items()
        if described.columns[column].type in (None, ColumnType.IDENTIFIER, ColumnType.CATEGORY)
        and not draft.is_used_as_date(table, column)
    ]


def lacks_key(draft: Draft, table: str) -> bool:
    return not draft.schema.tables[table].primary_key and not draft.is_given(table, "primary_key")


def identifies(draft: Draft, name: Name) -> bool:
    """Whether a column could be a key by its values."""
    storage = draft.store.types[name.table][name.column]
    if storage.endswith("]") or not key_values.is_unique(draft, name.table, [name.column]):
        return False
    found = key_values.profile(draft, name.table, name.column)
    return found is not None and found.present == key_values.count_rows(draft, name.table)


def infer_own_keys(draft: Draft) -> None:
    """Keys that are named after their table. These come first, since foreign keys are matched against them."""
    for table in draft.schema.tables:
        if lacks_key(draft, table):
            own = [name for name in key_candidates(draft, table) if name.is_own]
            own.sort(key=lambda name: not name.is_plain_id and name.naming(table) < Match.TABLE)
            if name := next((name for name in own if identifies(draft, name)), None):
                set_key(draft, table, (name.column,), "it is named like the table's id")


def infer_other_keys(draft: Draft) -> None:
    """Keys that show only once the foreign keys are known."""
    for table in draft.schema.tables:
        if lacks_key(draft, table) and not _single(draft, table):
            _explain_repeats(draft, table)
            _composite(draft, table)


def set_key(draft: Draft, table: str, columns: tuple[str, ...], why: str) -> None:
    draft.set_table(table, primary_key=columns)
    rows = key_values.count_rows(draft, table)
    draft.explain(table, f"{'+'.join(columns)} is the primary key: {why}, and is unique in all {rows:,} rows.")


def _single(draft: Draft, table: str) -> bool:
    described, rows = draft.schema.tables[table], key_values.count_rows(draft, table)
    parents = {key.columns: key.table for key in described.foreign_keys}
    first = next(iter(described.columns))
    for name in key_candidates(draft, table):
        if parent := parents.get((name.column,)):
            is_likely = rows**2 >= 2 * SURE * key_values.count_rows(draft, parent) > 0 and len(parents) == 1
            is_likely &= not names.names_events(table) and not names.names_aftermath(table, parent)
            why = f"the table has one row for each of its rows in {parent}"
        else:
            is_likely, why = name.marked and name.column == first, "it comes first, is named like an id"
        if is_likely and identifies(draft, name):
            set_key(draft, table, (name.column,), why)
            return True
    return False


def _explain_repeats(draft: Draft, table: str) -> None:
    rows = key_values.count_rows(draft, table)
    for name in key_candidates(draft, table):
        is_foreign = name.column in draft.schema.tables[table].key_columns
        if name.is_own and not is_foreign and (found := key_values.profile(draft, table, name.column)):
            nulls = f", and is null in {rows - found.present:,}" if found.present < rows else ""
            draft.explain(
                table,
                f"{name.column} is not the primary key, so nothing can point at it: "
                f"it has {found.distinct:,} different values in {rows:,} rows{nulls}.",
            )
            if 2 * found.distinct > found.present > found.distinct:
                _note_copies(draft, table, name.column, rows)


def _note_copies(draft: Draft, table: str, column: str, rows: int) -> None:
    """Exports that overlap repeat whole rows. Without an id, equal rows may well be different events."""
    if rows <= MOST_ROWS:
        (different,) = draft.measure(f"SELECT count(*) FROM (SELECT DISTINCT * FROM {draft.store.table(table)})")
        if different < rows:
            note(
                f"{rows - different:,} row(s) of {table} are copies of another, {column} included, and count again in "
                "every total. If they were exported twice, remove them."
            )


def _may_be_date(draft: Draft, table: str, column: str) -> bool:
    """By its name, which is the same however the source stores dates."""
    is_dated = names.is_date(column) or names.words(column)[-1:] in (["time"], ["datum"], ["fecha"])
    return is_dated and names.date_hint(table, column) is not names.Hint.OVERWRITTEN


def _composite(draft: Draft, table: str) -> None:
    described, rows = draft.schema.tables[table], key_values.count_rows(draft, table)
    if not 1 < rows <= MOST_ROWS:
        return
    parts = [
        name
        for name in key_candidates(draft, table)
        if name.column in described.key_columns or name.marked or name.is_sequence
    ]
    sequences = {name.column for name in parts if name.is_sequence}
    is_log = any(_may_be_date(draft, table, column) for column in described.columns)
    if len(parts) < 2 or (is_log and not sequences):  # in a log, the same ids may meet again tomorrow
        return
    distinct = {
        name.column: found.distinct
        for name in parts
        if (found := key_values.profile(draft, table, name.column)) and found.present == rows > found.distinct
    }
    options = (
        columns
        for size in (2, 3)
        for columns in combinations(distinct, size)
        if prod(distinct[column] for column in columns) >= rows and is_log <= len(sequences.intersection(columns)) <= 1
    )
    for columns in islice(options, MOST_TRIES):
        if key_values.is_unique(draft, table, columns):
            by_chance = rows**2 < 2 * SURE * prod(distinct[column] for column in columns)
            if not by_chance:
                set_key(draft, table, columns, "no column will do alone, while this combination is made of ids")
            elif len(columns) == 2:
                why = f"it is unique in all {rows:,} rows, but so few rows may be by chance"
                draft.suggest(table, f"{'+'.join(columns)} may be the primary key: {why}.", primary_key=list(columns))
            return
