"""SQL that turns a stored value into its column's type. It gives null where that fails; it never guesses."""

from reldl.database.sql import INTEGER_TYPES, is_numeric, literal
from reldl.schemas.schema import UNDECIDED, Column, ColumnType

EPOCH_FORMATS = {"epoch_seconds": 1_000_000, "epoch_milliseconds": 1_000, "epoch_microseconds": 1}

SPREADSHEET_DAYS = "spreadsheet_days"
"""Days since 1899-12-30 on the wall clock: what a spreadsheet saves once a date has lost its cell format."""
DATE_ORDERS = {
    "day_first": ("%d %m %y", "%d %m %Y"),
    "month_first": ("%m %d %y", "%m %d %Y"),
    "year_first": ("%y %m %d",),
}
"""Formats that give only the order of a date's parts, so the separators, the year's length and the time may vary."""
NUMBER_FORMATS = {"decimal_point": (".", ","), "decimal_comma": (",", ".")}
"""The decimal mark, and the mark between thousands."""
CURRENCY = r"(?:US|R|A|C)?\p{Sc}|USD|EUR|GBP|CHF"

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
SPELLED_DATE = (
    r"(?:(?i:mon|tue|wed|thu|fri|sat|sun)[A-Za-z]*,? )?"
    rf"((?:\d\d?[-/.]\d\d?[-/.]|{_DAY}[-/. ]+{_MONTH}[-/., ]+|{_MONTH}[-/. ]+{_DAY}[-/., ]+)(?:\d{{4}}|\d\d)"
    r"|\d{4}[-/.]\d\d?[-/.]\d\d?)(?:,?[ T]+(\d\d?:.*))?"
)
"""Its groups are the day and the time of day."""
_IN_ANY_ORDER = ("%d %b %y", "%d %b %Y", "%d %B %y", "%d %B %Y", "%b %d %y", "%b %d %Y", "%B %d %y", "%B %d %Y")

_ISO_DATE = r"'\d{4}[-/.]\d{1,2}[-/.]\d{1,2}([ T].*)?'"
_ENDS_IN_ZONE = r"':\d\d(\.\d+)?\s*([zZ]|[+-]\d\d(:?\d\d){0,2}|UTC|GMT|[A-Z][a-z]+/\S+)$'"


def typed(value: str, storage: str, column: Column, zone: str) -> str:
    """`value`, which has the DuckDB type `storage`, as `column` describes it."""
    match column.type:
        case ColumnType.DATE:
            return instant(value, storage, column.format, zone)
        case ColumnType.NUMBER if storage == "VARCHAR" and column.format in NUMBER_FORMATS:
            return spelled_number(value, column.format)
        case ColumnType.NUMBER if not is_numeric(storage):
            return _finite(f"TRY_CAST({value} AS DOUBLE)")
        case ColumnType.BOOLEAN | ColumnType.TEXT | ColumnType.LIST | ColumnType.VECTOR:
            return f"TRY_CAST({value} AS {typed_storage(storage, column)})"
    if storage in ("FLOAT", "DOUBLE"):
        return _finite(value)
    return f"CAST({value} AS VARCHAR)" if storage != typed_storage(storage, column) else value


def is_unreadable(value: str, storage: str, column: Column, zone: str) -> str:
    """Whether a value is there, but does not fit its column."""
    return f"""lower(trim(CAST({value} AS VARCHAR))) NOT IN ('', 'nan', 'inf', '-inf', 'infinity', '-infinity')
        AND ({typed(value, storage, column, zone)}) IS NULL"""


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
    """A date as a UTC TIMESTAMP. `spelling` is a strptime format, one of those named above, or None for ISO."""
    if storage.endswith("WITH TIME ZONE"):
        return _finite(f"TRY_CAST({value} AS TIMESTAMP)")
    if storage == "DATE" or storage.startswith("TIMESTAMP"):
        return to_utc(_finite(f"TRY_CAST({value} AS TIMESTAMP)"), zone)
    if spelling == SPREADSHEET_DAYS:
        seconds = f"CAST(round(CAST({value} AS DOUBLE) * 86400) AS BIGINT)"
        return to_utc(f"TRY(TIMESTAMP '1899-12-30' + to_seconds({seconds}))", zone)
    if spelling in EPOCH_FORMATS:
        return f"TRY(make_timestamp(CAST(CAST({value} AS DOUBLE) * {EPOCH_FORMATS[spelling]} AS BIGINT)))"
    text = f"trim({as_key(value, storage, 'VARCHAR')})"
    if spelling == UNDECIDED:  # only for inference, which asks whether it is null or has a time of day
        return f"coalesce({', '.join(instant(value, storage, order, zone) for order in DATE_ORDERS)})"
    if spelling in DATE_ORDERS:
        return _with(_as_iso(text, spelling), "_iso", instant("_iso", "VARCHAR", None, zone))
    if spelling:
        parsed = f"CAST(try_strptime({text}, {literal(spelling)}) AS TIMESTAMP)"
        return parsed if "%z" in spelling.lower() else to_utc(parsed, zone)
    return (
        f"CASE WHEN NOT regexp_full_match({text}, {_ISO_DATE}) THEN NULL"
        f" WHEN regexp_matches({text}, {_ENDS_IN_ZONE}) THEN CAST(TRY_CAST({text} AS TIMESTAMPTZ) AS TIMESTAMP)"
        f" ELSE {to_utc(f'TRY_CAST({text} AS TIMESTAMP)', zone)} END"
    )


def _as_iso(text: str, order: str) -> str:
    parts = f"regexp_extract({text}, {literal(f'^{SPELLED_DATE}$')}, ['day', 'clock'])"
    day = r"regexp_replace(regexp_replace(_parts.day, '(\d)(st|nd|rd|th)', '\1'), '[-/., ]+', ' ', 'g')"
    formats = ", ".join(map(literal, DATE_ORDERS[order] + _IN_ANY_ORDER))
    date = rf"""CASE WHEN regexp_matches(_parts.day, '^\d{{4}}') THEN try_strptime({day}, '%Y %m %d')
        ELSE try_strptime(replace({day}, 'Sept ', 'Sep '), [{formats}]) END"""
    twelve_hours = r"regexp_replace(upper(_parts.clock), '[\pZ]*([AP])\.?M\.?$', ' \1M')"
    clock = f"strftime(try_strptime({twelve_hours}, ['%I:%M %p', '%I:%M:%S %p', '%I:%M:%S.%f %p']), '%H:%M:%S.%f')"
    iso = f"strftime({date}, '%Y-%m-%d') || ' ' || coalesce({clock}, _parts.clock)"
    return _with(parts, "_parts", iso)


def spelled_number(text: str, spelling: str) -> str:
    """Text such as $1,234.50, 1.234,50 EUR, (12.50) or 12% as a DOUBLE. `spelling` is one of NUMBER_FORMATS."""
    point, thousands = NUMBER_FORMATS[spelling]
    groups = rf"[1-9]\d{{0,2}}((\{thousands}\d\d)*(\{thousands}\d{{3}})+|([\pZ'\x{{2019}}]\d{{3}})+)"
    digits = rf"((0|[1-9]\d{{0,14}}|{groups})(\{point}\d*)?|\{point}\d+)([eE][-+]\d+)?"
    shape = literal(rf"([-+]?\pZ*{digits}|{digits}-|\(\pZ*{digits}\pZ*\))\pZ*%?")
    bare = f"trim(replace(regexp_replace({text}, {literal(CURRENCY)}, ''), chr(8722), '-'))"
    plain = rf"replace(regexp_replace(_bare, '^[-+]|-$|[^-+0-9eE{point}]', '', 'g'), '{point}', '.')"
    number = f"TRY_CAST({plain} || CASE WHEN suffix(_bare, '%') THEN 'e-2' ELSE '' END AS DOUBLE)"
    sign = "CASE WHEN regexp_matches(_bare, '^[-(]|-$') THEN -1 ELSE 1 END"
    return _with(bare, "_bare", f"CASE WHEN regexp_full_match(_bare, {shape}) THEN {sign} * {number} END")


def _with(value: str, name: str, expression: str) -> str:
    """`expression`, in which `name` stands for `value`, worked out once."""
    return f"list_transform([{value}], lambda {name}: {expression})[1]"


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
