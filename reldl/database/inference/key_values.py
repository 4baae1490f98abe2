"""Measurements of columns that may be keys. Every answer is exact, so the order of rows plays no part."""

from collections.abc import Sequence
from dataclasses import dataclass

from reldl.database import values
from reldl.database.inference.draft import Draft
from reldl.database.sql import INTEGER_TYPES, is_numeric, literal, quote, quote_all

HEAD = 50_000
LONGEST = 100


@dataclass(frozen=True)
class Profile:
    """A column's values. `low` and `high` are numbers if all are whole numbers, else texts."""

    present: int
    distinct: int
    whole: bool
    low: int | str
    high: int | str
    lengths: tuple[int, int] = (0, 0)
    """Of the shortest and the longest text."""

    @property
    def width(self) -> int:
        """How many whole numbers its range holds."""
        return int(self.high) - int(self.low) + 1

    @property
    def is_counter(self) -> bool:
        """0, 1, 2... or 1, 2, 3..., each once."""
        return self.whole and self.low in (0, 1) and self.present == self.distinct == self.width


@dataclass(frozen=True)
class Overlap:
    """How much of a child's key is found in a parent. Nulls do not count."""

    rows: int
    rows_found: int
    distinct: int
    distinct_found: int

    @property
    def share(self) -> float:
        return self.distinct_found / self.distinct if self.distinct else 0.0

    @property
    def holds(self) -> bool:
        """Real keys have a few orphans: deleted parents, or one placeholder such as -1 in many rows."""
        placeholder = self.distinct - self.distinct_found == 1 and self.distinct_found >= 4
        return self.share >= 0.9 or placeholder or (self.share >= 0.5 and self.rows_found >= 0.95 * self.rows)

    def __str__(self) -> str:
        if self.distinct_found == self.distinct:
            return f"all {self.distinct:,} of its values are there"
        rows = f"{self.rows_found:,} of {self.rows:,} rows"
        return f"{self.distinct_found:,} of its {self.distinct:,} values are there ({rows})"


def count_rows(draft: Draft, table: str) -> int:
    return int(draft.measure(f"SELECT count(*) FROM {draft.store.table(table)}")[0])


def profile(draft: Draft, table: str, column: str) -> Profile | None:
    """None for what cannot be a key: fractions, dates, long texts, lists."""
    storage, raw, value = draft.store.types[table][column], draft.store.table(table), quote(column)
    if is_numeric(storage):
        unfit = "false" if storage in INTEGER_TYPES else f"isfinite({value}) AND {value} <> round({value})"
    elif storage in ("VARCHAR", "UUID") or (storage.startswith("ENUM") and storage.endswith(")")):
        unfit = f"strlen(CAST({value} AS VARCHAR)) > {LONGEST}"
    else:
        return None
    if draft.measure(f"SELECT EXISTS (FROM {raw} WHERE {unfit})")[0]:
        return None
    number = "TRY_CAST(v AS HUGEINT)"
    dates = "0"
    if not is_numeric(storage):
        number = rf"CASE WHEN regexp_full_match(CAST(v AS VARCHAR), '-?\d+(\.0*)?') THEN {number} END"
        dates = r"count(*) FILTER (regexp_matches(CAST(v AS VARCHAR), '^\d{4}-\d\d-\d\d($|[ T])|^-?\d*\.\d*[1-9]$'))"
    text = "NULL" if is_numeric(storage) else "CAST(v AS VARCHAR)"
    present, distinct, wholes, others, low, high, first, last, shortest, longest = draft.measure(
        f"""SELECT coalesce(sum(n), 0), count(*), count(w), {dates}, min(w), max(w), min({text}), max({text}),
            min(strlen({text})), max(strlen({text}))
        FROM (SELECT *, {number} AS w FROM {_grouped(draft, table, column)})"""
    )
    if 2 * others > distinct or (is_numeric(storage) and wholes < distinct):
        return None
    if wholes == distinct:
        return Profile(int(present), distinct, True, low or 0, high or 0)
    return Profile(int(present), distinct, False, first, last, (shortest, longest))


def is_unique(draft: Draft, table: str, columns: Sequence[str]) -> bool:
    """Whether the columns are never null and tell all rows apart. A repeat among the first rows saves the rest."""
    listed, raw = quote_all(columns), draft.store.table(table)
    null = " OR ".join(f"{quote(column)} IS NULL" for column in columns)
    sources = [f"(SELECT {listed} FROM {raw} LIMIT {HEAD})"] + [raw] * (count_rows(draft, table) > HEAD)
    return not any(
        draft.measure(f"SELECT EXISTS (SELECT 1 FROM {source} GROUP BY {listed} HAVING count(*) > 1 OR {null})")[0]
        for source in sources
    )


def overlap(draft: Draft, child: str, columns: Sequence[str], parent: str, referenced: Sequence[str]) -> Overlap:
    """Values are compared as the join will compare them, so 7, 7.0 and '7' match."""
    own = ", ".join(f"{quote(column)} AS v{i}" for i, column in enumerate(columns))
    present = " AND ".join(_present(f"v{i}", draft.store.types[child][c]) for i, c in enumerate(columns))
    grouped = f"(FROM (SELECT {own}, count(*) AS n FROM {draft.store.table(child)} GROUP BY ALL) WHERE {present})"
    joined = " AND ".join(
        _equal(draft, f"c.v{i}", draft.store.types[child][column], parent, theirs)
        for i, (column, theirs) in enumerate(zip(columns, referenced, strict=True))
    )
    found = draft.measure(
        f"""SELECT sum(n), sum(n) FILTER (found), count(*), count(*) FILTER (found)
        FROM (SELECT c.n, p.{quote(referenced[0])} IS NOT NULL AS found
            FROM {grouped} AS c LEFT JOIN {draft.store.table(parent)} AS p ON {joined})"""
    )
    return Overlap(*(int(count or 0) for count in found))


def holds_any(draft: Draft, table: str, column: str, texts: Sequence[str]) -> bool:
    wanted = f"CAST({quote(column)} AS VARCHAR) IN ({', '.join(map(literal, texts))})"
    return bool(draft.measure(f"SELECT EXISTS (FROM {draft.store.table(table)} WHERE {wanted})")[0])


def density(draft: Draft, table: str, column: str, low: int, high: int) -> float:
    """The share of the whole numbers from `low` to `high` that a key holds: how often any number is there by chance."""
    number = f"TRY_CAST({quote(column)} AS HUGEINT)"
    (count,) = draft.measure(f"SELECT count(*) FROM {draft.store.table(table)} WHERE {number} BETWEEN {low} AND {high}")
    return float(count / (high - low + 1))


def agreement(draft: Draft, child: str, column: str, parent: str, referenced: str, shared: str) -> float:
    """Among rows joined by a key, the share that agree on a column that both tables have."""
    types = draft.store.types[child]
    (share,) = draft.measure(
        f"""SELECT avg(({_equal(draft, f"c.{quote(shared)}", types[shared], parent, shared)})::INT)
        FROM {draft.store.table(child)} AS c JOIN {draft.store.table(parent)} AS p
        ON {_equal(draft, f"c.{quote(column)}", types[column], parent, referenced)}"""
    )
    return 1.0 if share is None else float(share)


def _equal(draft: Draft, value: str, storage: str, parent: str, column: str) -> str:
    theirs, wanted = f"p.{quote(column)}", draft.store.types[parent][column]
    if not is_numeric(storage):
        value, storage = f"CAST({value} AS VARCHAR)", "VARCHAR"
    if not is_numeric(wanted):
        theirs, wanted = f"CAST({theirs} AS VARCHAR)", "VARCHAR"
    return f"({values.as_key(value, storage, wanted)}) = {theirs}"


def _grouped(draft: Draft, table: str, column: str) -> str:
    counted = f"SELECT {quote(column)} AS v, count(*) AS n FROM {draft.store.table(table)} GROUP BY 1"
    return f"(FROM ({counted}) WHERE {_present('v', draft.store.types[table][column])})"


def _present(value: str, storage: str) -> str:
    if storage in ("FLOAT", "DOUBLE"):
        return f"isfinite({value})"
    return f"{value} <> ''" if storage == "VARCHAR" else f"{value} IS NOT NULL"
