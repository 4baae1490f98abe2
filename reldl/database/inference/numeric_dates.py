"""Dates that are stored as numbers: 19970101, epochs and plain years. A number is a date only if the user says so."""

from typing import Any

from reldl.database import values
from reldl.database.inference import names
from reldl.database.inference.draft import Draft
from reldl.database.inference.names import Hint
from reldl.database.sql import is_numeric, quote

YEAR, MONTH, DAY = "%Y", "%Y%m", "%Y%m%d"
_RANGES = {
    YEAR: (1000, 2200, "years"),
    MONTH: (1800_01, 2200_12, "months such as 199701"),
    "%y%m%d": (10_01_01, 99_12_31, "days such as 970101"),
    DAY: (1800_01_01, 9999_12_31, "days such as 19970101"),
    "%Y%m%d%H%M%S": (1800_01_01_000000, 2200_12_31_235959, "times such as 19970101083000"),
    "epoch_seconds": (1e8, 4.2e9, "seconds since 1970"),
    "epoch_milliseconds": (1e11, 4.2e12, "milliseconds since 1970"),
    "epoch_microseconds": (1e14, 4.2e15, "microseconds since 1970"),
}
_PERIODS = names.word_set("year yr month period season yyyymm yearmonth")
_TIMES = names.word_set("date time timestamp datetime ts dt at on day utc epoch unix unixtime when datekey datum fecha")


def infer_formats(draft: Draft) -> None:
    """Spells out the numbers that were declared to be dates."""
    for table, described in draft.schema.tables.items():
        for column in draft.dates(table):
            if not described.columns[column].format and (spelling := _format(draft, table, column, zeros=False)):
                draft.set_column(table, column, format=spelling)
                draft.explain(table, f"{column} is read as {_RANGES[spelling][2]}.")


def find_numeric_dates(draft: Draft) -> dict[tuple[str, str], str]:
    """The format of each (table, column) that seems to be a date, and has no type yet. Run it before `infer_types`."""
    found = {}
    for table, described in draft.schema.tables.items():
        for column, settings in described.columns.items():
            if settings.type or draft.is_used_as_date(table, column) or described.primary_key == (column,):
                continue
            if spelling := _seeming_format(draft, table, column):
                found[table, column] = spelling
                if spelling != YEAR:  # as a quantity, a date would show what its row cannot know yet
                    draft.ids.add((table, column))
                is_period = spelling == YEAR and (len(names.words(column)) > 1 or draft.schema.children(table))
                if _may_date_rows(table, column) and not is_period:
                    draft.unread_times.setdefault(table, column)
    return found


def suggest_dates(draft: Draft, found: dict[tuple[str, str], str]) -> None:
    for (table, column), spelling in found.items():
        described, seen = draft.schema.tables[table], f"its values look like {_RANGES[spelling][2]}"
        settings: dict[str, Any] = {"columns": {column: {"type": "date", "format": spelling}}}
        kept = [key for key in described.foreign_keys if column not in key.columns]
        if len(kept) < len(described.foreign_keys):
            if described.dated:
                continue
            settings["foreign_keys"] = [key.model_dump(mode="json", exclude_defaults=True) for key in kept]
        if not described.dated and _may_date_rows(table, column):
            draft.suggest(table, f"{column} may be the time column: {seen}.", time_column=column, **settings)
        elif spelling != YEAR:
            draft.suggest(table, f"{column} may be a date, and is no input until it is one: {seen}.", **settings)


def _may_date_rows(table: str, column: str) -> bool:
    return names.date_hint(table, column) in (Hint.EVENT, Hint.CREATION, Hint.NONE)


def _seeming_format(draft: Draft, table: str, column: str) -> str | None:
    """Valid days are rare enough by chance. Years and epochs look like any number, so they need a name too."""
    words = set(names.words(column))
    is_period = bool(words & _PERIODS)
    is_time = bool(words & _TIMES) or names.is_past_tense(column) or any(w.endswith(("date", "time")) for w in words)
    is_plain = is_numeric(draft.store.types[table][column]) and not names.is_code(column)
    if names.is_quantity(column) or not (is_period or is_time or is_plain):
        return None
    spelling = _format(draft, table, column, zeros=True)
    if spelling in (YEAR, MONTH):
        return spelling if is_period or (spelling == MONTH and is_time) else None
    if spelling == "%y%m%d" and not names.is_date(column):  # a time of day may look the same
        return None
    if spelling == DAY and not is_time:
        (distinct,) = draft.measure(f"SELECT count(DISTINCT {quote(column)}) FROM {draft.store.table(table)}")
        return spelling if distinct >= 5 else None
    return spelling if is_time else None


def _format(draft: Draft, table: str, column: str, zeros: bool) -> str | None:
    """The first format that fits every value. With `zeros`, 0 and below may stand for "no date"."""
    storage, raw = draft.store.types[table][column], draft.store.table(table)
    number = f"TRY_CAST({quote(column)} AS DOUBLE)"
    if not is_numeric(storage) and (
        storage != "VARCHAR"
        or draft.measure(f"SELECT EXISTS (FROM {raw} WHERE trim({quote(column)}) <> '' AND {number} IS NULL)")[0]
    ):
        return None
    rows = f"{raw} WHERE isfinite({number}){f' AND {number} > 0' if zeros else ''}"
    low, high = draft.measure(f"SELECT min({number}), max({number}) FROM {rows}")
    for spelling, (least, most, _) in _RANGES.items():
        if low is not None and least <= low and high <= most:
            read = values.instant("v", storage, spelling, "UTC")
            distinct = f"SELECT DISTINCT {quote(column)} AS v FROM {rows}"
            if spelling in values.EPOCH_FORMATS:
                return spelling
            (fails,) = draft.measure(f"SELECT EXISTS (FROM ({distinct}) WHERE ({read}) IS NULL)")
            if not fails:
                return spelling
    return None
