"""Gives each column a type, from its values and not from how the source happens to store them."""

import re
from statistics import fmean

from reldl.database import values
from reldl.database.inference import names
from reldl.database.inference.draft import Draft
from reldl.database.sql import is_numeric, quote
from reldl.database.store import Store
from reldl.schemas.schema import ColumnType

FEW_CODES = 200
FEW_VALUES = 1000
SAMPLE = 1000

_NUMBER = r"'[-+]?(0|[1-9]\d*|((0|[1-9]\d*)?\.\d+|(0|[1-9]\d*)\.)([eE][-+]?\d+)?|\d[eE][-+]\d+)|(?i:nan|-?inf(inity)?)'"

Choice = tuple[ColumnType, str]
"""A type, and the reason for it where that is not plain to see."""


def infer_types(draft: Draft) -> None:
    for name, table in draft.schema.tables.items():
        keys = table.key_columns | {c for _, key in draft.schema.children(name) for c in key.references}
        for column, settings in table.columns.items():
            if settings.type is None:
                stored = _Stored(draft.store, name, column)
                if draft.is_used_as_date(name, column):
                    kind, why = ColumnType.DATE, ""
                elif (name, column) in draft.ids:
                    kind, why = ColumnType.IDENTIFIER, ""
                else:
                    kind, why = _choose(stored, column in keys)
                draft.set_column(name, column, type=kind)
                if why:
                    draft.explain(name, f"{column} is {'an' if kind is ColumnType.IDENTIFIER else 'a'} {kind}: {why}.")


class _Stored:
    """Questions about one raw column's values, called `v`. Nulls and blanks do not count."""

    def __init__(self, store: Store, table: str, column: str) -> None:
        self.store, self.name, self.storage = store, column, store.types[table][column]
        self.numeric = is_numeric(self.storage)
        self.nested = self.storage.endswith("]")
        plain = self.numeric or self.nested
        value = "raw" if plain else "nullif(trim(CAST(raw AS VARCHAR)), '')"
        present = "isfinite(v)" if self.storage in ("FLOAT", "DOUBLE") else "v IS NOT NULL"
        raw = f"(SELECT {quote(column)} AS raw FROM {store.table(table)})"
        self.source = f"(FROM (SELECT {value} AS v FROM {raw}) WHERE {present})"
        grouped = f"(SELECT raw, count(*) AS n FROM {raw} GROUP BY raw)"  # first, so that each text is trimmed once
        once = f"CASE WHEN n > 0 THEN {value} END"  # naming `n` keeps DuckDB from moving the filter below the grouping
        self.grouped = f"(FROM (SELECT {once} AS v, n FROM {grouped}) WHERE {present})"

    def all(self, condition: str) -> bool:
        """Stops at the first value that fails, so a wrong guess costs little."""
        return not self.store.rows(f"SELECT 1 FROM {self.source} WHERE ({condition}) IS NOT TRUE LIMIT 1")

    def counts(self) -> tuple[int, int]:
        """How many values, and how many distinct ones."""
        present, distinct = self.store.row(f"SELECT sum(n), count(DISTINCT v) FROM {self.grouped}")
        return present, distinct

    def sample(self) -> list[tuple[str, bool]]:
        """Distinct texts, each with whether it is a date. They are picked by hash, so row order plays no part."""
        picked = f"SELECT v FROM (SELECT DISTINCT v FROM {self.grouped}) ORDER BY hash(v), v LIMIT {SAMPLE}"
        return self.store.rows(f"SELECT v, ({values.instant('v', 'VARCHAR', None, 'UTC')}) IS NOT NULL FROM ({picked})")


def _choose(column: _Stored, is_key: bool) -> Choice:
    if column.storage == "DATE" or (column.storage.startswith("TIMESTAMP") and not column.nested):
        return ColumnType.DATE, ""
    if column.nested:
        return _list_or_vector(column), ""
    if column.storage.startswith(("BLOB", "STRUCT", "MAP", "UNION")):
        return ColumnType.IDENTIFIER, "its values are binary or nested, so it is no input"
    if column.storage == "BOOLEAN":
        return ColumnType.BOOLEAN, ""
    is_code = is_key or names.is_code(column.name)
    if column.all("false"):
        return _without_values(column, is_code), "it has no values, so this is a guess"
    if column.numeric or column.all(f"regexp_full_match(v, {_NUMBER})"):
        return _code(column, is_key) if is_code else _number(column)
    sample = column.sample()
    if fmean(is_date for _, is_date in sample) >= 0.8:  # the few that are not get reported when the table is read
        return ColumnType.DATE, ""
    if is_code and not is_key and names.names_one_thing(column.name) and not names.names_party(column.name):
        is_code = False  # `brand` or `product` may well hold words
    return _code(column, is_key) if is_code else _text(column, [text for text, _ in sample])


def _without_values(column: _Stored, is_code: bool) -> ColumnType:
    if is_code:
        return ColumnType.IDENTIFIER
    if names.is_date(column.name):
        return ColumnType.DATE
    return ColumnType.NUMBER if column.numeric else ColumnType.CATEGORY


def _code(column: _Stored, is_key: bool) -> Choice:
    head = f"SELECT count(DISTINCT v) FROM (FROM {column.source} LIMIT 100000)"
    if is_key and column.store.row(head)[0] > FEW_CODES:  # the rest can only add to them
        return ColumnType.IDENTIFIER, ""
    present, distinct = column.counts()
    few = distinct <= FEW_CODES and 2 * distinct <= present and (is_key or not names.names_party(column.name))
    why = "" if is_key else f"it is named like an id or a code, and has {distinct:,} value(s) in {present:,} rows"
    return ColumnType.CATEGORY if few else ColumnType.IDENTIFIER, why


def _number(column: _Stored) -> Choice:
    number = "TRY_CAST(v AS DOUBLE)"
    if not names.is_quantity(column.name) and column.all(f"{number} IN (0, 1)"):
        readable = column.all("TRY_CAST(v AS BOOLEAN) IS NOT NULL")
        if readable and (names.is_flag(column.name) or column.counts()[1] == 2):
            return ColumnType.BOOLEAN, ""
    if names.is_row_number(column.name) and _counts_rows(column, number):
        return ColumnType.IDENTIFIER, "it numbers the rows"
    if column.all(f"{number} BETWEEN 1e15 AND 1e20") and not names.is_quantity(column.name):
        return ColumnType.IDENTIFIER, "every value has more than 15 digits"
    return ColumnType.NUMBER, ""


def _counts_rows(column: _Stored, number: str) -> bool:
    low, high = column.store.row(f"SELECT min({number}), max({number}) FROM {column.source}")
    return low in (0, 1) and set(column.counts()) == {high - low + 1} and column.all(f"{number} = round({number})")


def _list_or_vector(column: _Stored) -> ColumnType:
    """A vector has one length throughout, and fractions, flags or counts. Other whole numbers are more often ids."""
    item = column.storage.rpartition("[")[0]
    if column.nested and not (is_numeric(item) or item == "BOOLEAN"):
        return ColumnType.LIST
    numbers = "TRY_CAST(v AS DOUBLE[])"
    if not column.all(f"list_count({numbers}) = len({numbers})"):
        return ColumnType.LIST
    shortest, longest = column.store.row(f"SELECT min(len({numbers})), max(len({numbers})) FROM {column.source}")
    if shortest != longest or not longest:
        return ColumnType.LIST
    if not column.all(f"{numbers} = list_transform({numbers}, lambda x: round(x))"):
        return ColumnType.VECTOR
    distinct, are_flags = column.store.row(
        f"SELECT count(DISTINCT x), bool_and(x IN (0, 1)) FROM (SELECT unnest({numbers}) AS x FROM {column.source})"
    )
    return ColumnType.VECTOR if are_flags or 2 * distinct <= longest else ColumnType.LIST


def _text(column: _Stored, sample: list[str]) -> Choice:
    if all(text.lower() in ("true", "false") for text in sample):
        return ColumnType.BOOLEAN, ""
    if column.all("v LIKE '[%]' AND json_valid(v) AND TRY_CAST(v AS VARCHAR[]) IS NOT NULL"):
        return _list_or_vector(column), ""
    present, distinct = column.counts()
    length = fmean(len(text.split()) for text in sample)
    repeats = distinct <= present * (0.8 if distinct <= 20 else 0.5)
    most = 20 if length >= 6 else FEW_VALUES
    if repeats and (distinct <= most or length < 1.5):
        return ColumnType.CATEGORY, ""
    if fmean(" " not in text and bool(re.search(r"[\d@_/]", text)) for text in sample) >= 0.8:
        return ColumnType.IDENTIFIER, f"it has {distinct:,} different tokens in {present:,} rows"
    return ColumnType.TEXT, ""
