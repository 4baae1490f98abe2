"""When a row or a value is known. Labels, the graph and the encoders all take their answer from here.

Each function writes SQL over a prepared table (see `prepare.py`) that goes by `alias`.
"""

from reldl.database.sql import quote
from reldl.database.values import to_utc, to_wall_clock
from reldl.schemas.schema import ColumnType, Known, Schema

ROW = "_reldl_row"
"""A row's position in its table, from 0, in order of time, then primary key, then content."""
TIME = "_reldl_time"
"""When a row is known: a UTC TIMESTAMP, or -infinity in a table without time."""
_PERIODS: dict[str | None, str] = {"%Y": "YEAR", "%Y%m": "MONTH", "%Y-%m": "MONTH", "%Y/%m": "MONTH", "%m/%Y": "MONTH"}
"""A value dated by its year or month alone is known when that ends, as one dated by day is."""


def date_known(schema: Schema, table: str, alias: str, column: str) -> str:
    """The instant at which a date column's value counts as reached: for a day alone, the next midnight."""
    value = f"{alias}.{quote(column)}"
    if not schema.tables[table].columns[column].day_only:
        return value
    day = f"CAST(date_trunc('day', {to_wall_clock(value, schema.timezone)}) AS TIMESTAMP)"
    period = _PERIODS.get(schema.tables[table].columns[column].format, "DAY")
    return to_utc(f"({day} + INTERVAL 1 {period})", schema.timezone)


def gate(schema: Schema, table: str, column: str) -> str | None:
    """The date column that must be reached before `column` may be seen, if there is one."""
    described = schema.tables[table]
    settings = described.columns[column]
    if column == described.own_time:
        return None
    if settings.known_at:
        return settings.known_at
    return column if settings.known is Known.WHEN_REACHED or column == described.valid_to else None


def is_overwritten(schema: Schema, table: str, column: str) -> bool:
    """Whether a column may never be an input. A date whose kind is not stated is taken to be."""
    described = schema.tables[table]
    settings = described.columns[column]
    if column in (described.own_time, described.valid_to) or settings.undecided:
        return False
    in_doubt = settings.type is ColumnType.DATE and settings.known is None and not settings.known_at
    return settings.known is Known.OVERWRITTEN or in_doubt


def value_at(schema: Schema, table: str, alias: str, column: str, cutoff: str) -> str:
    """A column as it could be seen at `cutoff`."""
    value = f"{alias}.{quote(column)}"
    if (date := gate(schema, table, column)) is None:
        return value
    return f"CASE WHEN {date_known(schema, table, alias, date)} <= {cutoff} THEN {value} END"


def expiry(schema: Schema, table: str, alias: str) -> str | None:
    """When a row stops being valid (null if it has not), or None where rows never expire."""
    valid_to = schema.tables[table].valid_to
    return date_known(schema, table, alias, valid_to) if valid_to else None


def visible_at(schema: Schema, table: str, alias: str, cutoff: str) -> str:
    """Whether a row is an input at `cutoff`."""
    begun = f"{alias}.{TIME} <= {cutoff}"
    until = expiry(schema, table, alias)
    return f"{begun} AND coalesce({until} > {cutoff}, true)" if until else begun
