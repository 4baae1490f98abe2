"""Measurements of date columns, taken on the raw tables."""

from dataclasses import dataclass

import duckdb

from reldl.database import rules, values
from reldl.database.inference.draft import Draft
from reldl.database.sql import quote
from reldl.errors import SchemaError
from reldl.schemas.schema import ForeignKey

_ZERO_DAYS = "('0001-01-01', '1753-01-01', '1899-12-30', '1899-12-31', '1900-01-01', '1969-12-31', '1970-01-01')"


@dataclass(frozen=True)
class DateCounts:
    rows: int
    present: int
    midnights: int
    distinct: int

    @property
    def null_share(self) -> float:
        return 1 - self.present / self.rows if self.rows else 0.0


@dataclass(frozen=True)
class Family:
    """How a parent's date lies among its children's times. Each figure is a share of parents, compared by day."""

    child: str
    after_first: float
    """The date falls after the first child."""
    on_latest: float
    """The date is the latest child's, among parents with children on several days."""
    long_lived: float
    """Children still arrive more than 30 days after the date."""


def date_counts(draft: Draft, table: str, column: str) -> DateCounts:
    raw = f"(SELECT {quote(column)}, count(*) AS _reldl_n FROM {draft.store.table(table)} GROUP BY 1)"
    local = values.to_wall_clock(_typed(draft, table, column), draft.schema.timezone)
    try:
        found = draft.measure(
            f"""SELECT sum(n), sum(n) FILTER (v IS NOT NULL), sum(n) FILTER (v = date_trunc('day', v)), count(v)
            FROM (SELECT {local} AS v, _reldl_n AS n FROM {raw})"""
        )
    except (duckdb.InvalidInputException, duckdb.BinderException) as error:
        raise SchemaError(f"{table}.{column} cannot be read as a date. Check its `format`: {error}") from error
    return DateCounts(*(int(count or 0) for count in found))


def stand_in(draft: Draft, table: str, column: str) -> tuple[str, int] | None:
    """A day that systems write for "no date", such as 1900-01-01, if over 1% of rows have it; and how many do."""
    days = f"(SELECT {_day(draft, _typed(draft, table, column))} AS v FROM {draft.store.table(table)})"
    found, count, rows = draft.measure(
        f"SELECT min(v) FILTER (v IN {_ZERO_DAYS}), count(*) FILTER (v IN {_ZERO_DAYS}), count(*) FROM {days}"
    )
    return (str(found), count) if count > rows / 100 else None


def order_by_day(draft: Draft, table: str, one: str, other: str) -> tuple[int, int]:
    """In how many rows `one` comes before `other`, and after it. By day, if either is dated by day alone."""
    columns = draft.schema.tables[table].columns
    if columns[one].undecided or columns[other].undecided:
        return 0, 0
    a, b = quote(one), quote(other)
    if columns[one].day_only or columns[other].day_only:
        a, b = _day(draft, a), _day(draft, b)
    before, after = draft.measure(
        f"SELECT count(*) FILTER ({a} < {b}), count(*) FILTER ({a} > {b}) FROM {_typed_table(draft, table)}"
    )
    return before, after


def against_row(draft: Draft, table: str, column: str) -> tuple[int, int]:
    """In a dated table: how many rows have this date, and in how many it is reached after the row's own time."""
    reached = rules.date_known(draft.schema, table, "t", column)
    present, later = draft.measure(
        f"SELECT count({reached}), count(*) FILTER ({reached} > t.{rules.TIME}) FROM {_timed(draft, table)} AS t"
    )
    return present, later


def count_timed(draft: Draft, table: str) -> int:
    """How many rows of a dated table have a time."""
    return int(draft.measure(f"SELECT count({rules.TIME}) FROM {_timed(draft, table)}")[0])


def families(draft: Draft, table: str, column: str, times: dict[str, str]) -> list[Family]:
    """A date against each child table that `times` gives a date column."""
    found = []
    for child, key in draft.schema.children(table):
        if (
            child == table
            or child not in times
            or _is_undecided(draft, table, column)
            or _is_undecided(draft, child, times[child])
        ):
            continue
        own = [f"c.{quote(name)}" for name in key.columns]
        time, day = f"c.{quote(times[child])}", _day(draft, f"p.{quote(column)}")
        children = f"""(SELECT {", ".join(own)}, {_day(draft, f"min({time})")} AS _reldl_first,
            {_day(draft, f"max({time})")} AS _reldl_last FROM {_typed_table(draft, child)} AS c GROUP BY ALL)"""
        shares = draft.measure(
            f"""SELECT avg(({day} > _reldl_first)::INT),
                avg(({day} = _reldl_last)::INT) FILTER (_reldl_first < _reldl_last),
                avg((_reldl_last - {day} > 30)::INT)
            FROM {children} AS c JOIN {_typed_table(draft, table)} AS p ON {_join(draft, child, key)}"""
        )
        found.append(Family(child, *(share or 0.0 for share in shares)))
    return found


def _is_undecided(draft: Draft, table: str, column: str) -> bool:
    """Such a date is no evidence for what came first."""
    return draft.schema.tables[table].columns[column].undecided


def own_times(draft: Draft) -> dict[str, str]:
    return {name: table.own_time for name, table in draft.schema.tables.items() if table.own_time}


def _day(draft: Draft, instant: str) -> str:
    return f"CAST({values.to_wall_clock(instant, draft.schema.timezone)} AS DATE)"


def _typed(draft: Draft, table: str, column: str) -> str:
    settings = draft.schema.tables[table].columns[column]
    return values.typed(quote(column), draft.store.types[table][column], settings, draft.schema.timezone)


def _typed_table(draft: Draft, table: str) -> str:
    """DuckDB computes only the columns that the outer query uses."""
    described = draft.schema.tables[table]
    referenced = {column for _, key in draft.schema.children(table) for column in key.references}
    columns = sorted({*described.key_columns, *referenced, *draft.dates(table)})
    selected = ", ".join(f"{_typed(draft, table, column)} AS {quote(column)}" for column in columns)
    return f"(SELECT {selected} FROM {draft.store.table(table)})"


def _timed(draft: Draft, table: str) -> str:
    """A dated table's keys and dates, with `rules.TIME`."""
    described, source = draft.schema.tables[table], f"{_typed_table(draft, table)} AS c"
    if key := described.time_parent:
        parent = f"{_timed(draft, key.table)} AS p ON {_join(draft, table, key)}"
        return f"(SELECT c.*, p.{rules.TIME} FROM {source} JOIN {parent})"
    assert described.own_time
    return (
        f"(SELECT c.*, {rules.date_known(draft.schema, table, 'c', described.own_time)} AS {rules.TIME} FROM {source})"
    )


def _join(draft: Draft, child: str, key: ForeignKey) -> str:
    """The condition that joins a child called `c` to its parent called `p`."""

    def storage(table: str, column: str) -> str:
        return values.typed_storage(draft.store.types[table][column], draft.schema.tables[table].columns[column])

    return " AND ".join(
        f"{values.as_key(f'c.{quote(own)}', storage(child, own), storage(key.table, theirs))} = p.{quote(theirs)}"
        for own, theirs in zip(key.columns, draft.schema.referenced(key), strict=True)
    )
