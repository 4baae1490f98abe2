"""SQL that turns a stored value into its column's type. It gives null where that fails; it never guesses."""

from reldl.database.sql import INTEGER_TYPES, is_numeric, literal
from reldl.schemas.schema import Column, ColumnType

EPOCH_FORMATS = {"epoch_seconds": 1_000_000, "epoch_milliseconds": 1_000, "epoch_microseconds": 1}

_ISO_DATE = r"'\d{4}[-/.]\d{1,2}[-/.]\d{1,2}([ T].*)?'"
_ENDS_IN_ZONE = r"':\d\d(\.\d+)?\s*([zZ]|[+-]\d\d(:?\d\d){0,2}|UTC|GMT|[A-Z][a-z]+/\S+)$'"


def typed(value: str, storage: str, column: Column, zone: str) -> str:
    """`value`, which has the DuckDB type `storage`, as `column` describes it."""
    match column.type:
        case ColumnType.DATE:
            return instant(value, storage, column.format, zone)
        case ColumnType.NUMBER if not is_numeric(storage):
            return _finite(f"TRY_CAST({value} AS DOUBLE)")
        case ColumnType.BOOLEAN | ColumnType.TEXT | ColumnType.LIST | ColumnType.VECTOR:
            return f"TRY_CAST({value} AS {typed_storage(storage, column)})"
    if storage in ("FLOAT", "DOUBLE"):
        return _finite(value)
    return f"CAST({value} AS VARCHAR)" if storage != typed_storage(storage, column) else value


def typed_storage(storage: str, column: Column) -> str:
    """The DuckDB type of `typed(...)`."""
    match column.type:
        case ColumnType.DATE:
            return "TIMESTAMP"
        case ColumnType.NUMBER:
            return storage if is_numeric(storage) else "DOUBLE"
        case ColumnType.BOOLEAN:
            return "BOOLEAN"
        case ColumnType.TEXT:
            return "VARCHAR"
        case ColumnType.LIST:
            return "VARCHAR[]"
        case ColumnType.VECTOR:
            return "FLOAT[]"
    return "VARCHAR" if storage.startswith("ENUM") or storage == "UUID" else storage


def instant(value: str, storage: str, spelling: str | None, zone: str) -> str:
    """A date as a UTC TIMESTAMP. `spelling` is a strptime format, one of EPOCH_FORMATS, or None for ISO."""
    if storage.endswith("WITH TIME ZONE"):
        return _finite(f"TRY_CAST({value} AS TIMESTAMP)")
    if storage == "DATE" or storage.startswith("TIMESTAMP"):
        return to_utc(_finite(f"TRY_CAST({value} AS TIMESTAMP)"), zone)
    if spelling in EPOCH_FORMATS:
        return f"TRY(make_timestamp(CAST(CAST({value} AS DOUBLE) * {EPOCH_FORMATS[spelling]} AS BIGINT)))"
    text = f"trim({as_key(value, storage, 'VARCHAR')})"
    if spelling:
        parsed = f"CAST(try_strptime({text}, {literal(spelling)}) AS TIMESTAMP)"
        return parsed if "%z" in spelling.lower() else to_utc(parsed, zone)
    return (
        f"CASE WHEN NOT regexp_full_match({text}, {_ISO_DATE}) THEN NULL"
        f" WHEN regexp_matches({text}, {_ENDS_IN_ZONE}) THEN CAST(TRY_CAST({text} AS TIMESTAMPTZ) AS TIMESTAMP)"
        f" ELSE {to_utc(f'TRY_CAST({text} AS TIMESTAMP)', zone)} END"
    )


def as_key(value: str, storage: str, wanted: str) -> str:
    """A key in another key's type, so that 7, 7.0 and '7' match, while 7.4 and '007' match no integer."""
    if storage == wanted:
        return value
    whole = f"TRY_CAST({value} AS HUGEINT)"
    if wanted == "VARCHAR":
        if is_numeric(storage) and storage not in INTEGER_TYPES:
            return f"CASE WHEN {value} = {whole} THEN CAST({whole} AS VARCHAR) ELSE CAST({value} AS VARCHAR) END"
        return f"CAST({value} AS VARCHAR)"
    cast = f"TRY_CAST({value} AS {wanted})"
    if wanted in INTEGER_TYPES and storage == "VARCHAR":
        return rf"CASE WHEN regexp_full_match(trim({value}), '-?(0|[1-9]\d*)(\.0*)?') THEN {cast} END"
    if wanted in INTEGER_TYPES and is_numeric(storage) and storage not in INTEGER_TYPES:
        return f"CASE WHEN {value} = {whole} THEN {cast} END"
    return cast


def to_utc(wall_clock: str, zone: str) -> str:
    return wall_clock if zone == "UTC" else f"CAST(timezone({literal(zone)}, {wall_clock}) AS TIMESTAMP)"


def to_wall_clock(utc: str, zone: str) -> str:
    return utc if zone == "UTC" else f"timezone({literal(zone)}, CAST({utc} AS TIMESTAMPTZ))"


def _finite(value: str) -> str:
    return f"CASE WHEN isfinite({value}) THEN {value} END"
