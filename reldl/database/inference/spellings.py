"""Finds how dates and numbers that are stored as text are spelled, and records it as the column's `format`.

A spelling is taken only if the values allow no other. Otherwise the table's other columns decide, or else the user.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from reldl.database import values
from reldl.database.inference import names
from reldl.database.inference.draft import Draft
from reldl.database.sql import is_numeric, literal, quote
from reldl.database.store import Store
from reldl.notes import note
from reldl.schemas.schema import UNDECIDED, ColumnType

RECENT_DAYS = (29_221, 54_789)
"""1980 to 2050, as a spreadsheet counts days."""
FEW_GRADES = 20
"""So few values that repeat, such as 1, 2, 3, 4 and 5+, lose nothing as a category."""
_DECIMAL_COMMA = "give the column `{type: number, format: decimal_comma}` in a schema file"


def _is(pattern: str) -> str:
    return f"regexp_full_match(v, {literal(pattern)})"


_VERSION = _is(r"\d\.\d+\.\d\d|\d+\.\d\.\d\d")
_ISO = _is(r"\d{4}[-/.]\d+[-/.]\d+([ T].*[^mM])?")
_DATE = f"{_is(values.SPELLED_DATE)} AND NOT {_VERSION} AND NOT {_ISO}"
_NUMBER = _is(rf"([^\pL\d]|{values.CURRENCY})*\d([\d.,'\x{{2019}}\pZ]|[eE][-+])*([^\pL\d]|{values.CURRENCY})*")
_PLAIN = _is(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]\d+)?")
_UNUSUAL = f"NOT {_PLAIN} OR " + _is(r"-?[1-9]\d{0,2}\.\d{3}")


@dataclass(frozen=True)
class Readings:
    """The formats that fit a column equally well, less those that change none of its values."""

    formats: tuple[str, ...] = ()
    example: str = ""

    def settle(self, known: Collection[str | None]) -> str | None:
        """The one format that fits, or the one among them that is known to be in use."""
        left = self.formats if len(self.formats) == 1 else [name for name in self.formats if name in known]
        return left[0] if len(left) == 1 else None

    def date_question(self, subject: str) -> str:
        orders = " or ".join(name.replace("_", " ") for name in self.formats)
        settings = " or ".join(f"`date_order: {name}`" for name in self.formats)
        return (
            f"{subject} has dates such as {self.example!r}, which may be {orders}. "
            f"Put {settings} in a schema file, and pass it with --schema."
        )

    def number_question(self, subject: str) -> str:
        return (
            f"{subject} has numbers such as {self.example!r}, whose comma may mark decimals or thousands. "
            f"For decimals, {_DECIMAL_COMMA}; for thousands, `format: decimal_point`."
        )


def date_readings(store: Store, texts: pa.ChunkedArray) -> Readings:
    """For distinct texts. The few that no order can read are reported when the table is prepared."""
    read = ", ".join(f"{values.instant('v', 'VARCHAR', order, 'UTC')} AS {order}" for order in values.DATE_ORDERS)
    measures = ", ".join(
        f"struct_pack(n := count({order}), years := count(DISTINCT year({order})), sign := sum(hash(v, {order})))"
        for order in values.DATE_ORDERS
    )
    example, readable, *found = _row(
        store,
        f"""SELECT coalesce(min(v) FILTER (day_first <> month_first), min(v)),
            count(coalesce(day_first, month_first, year_first)), {measures}
        FROM (SELECT v, {read} FROM given)""",
        texts,
    )
    fits = dict(zip(values.DATE_ORDERS, found, strict=True))
    most = max(fit["n"] for fit in found)
    if not most or readable < 0.8 * len(texts):
        return Readings()
    fits = {order: fit for order, fit in fits.items() if fit["n"] == most}
    if "year_first" in fits and fits["year_first"]["years"] > min(fit["years"] for fit in fits.values()):
        del fits["year_first"]  # 13/01/24, 14/01/24 and so on are days of one year, not the 24th of many
    if len({fit["sign"] for fit in fits.values()}) == 1:
        return Readings(tuple(fits)[:1], example)
    return Readings(tuple(fits), example)


def number_readings(store: Store, texts: pa.ChunkedArray) -> Readings:
    point, comma = (values.spelled_number("v", name) for name in values.NUMBER_FORMATS)
    example, differ, signs, *counts = _row(
        store,
        f"""SELECT coalesce(min(v) FILTER (p <> c), min(v)), bool_or(p <> c),
            count(DISTINCT nullif(regexp_extract(v, {literal(values.CURRENCY)}), '')), count(p), count(c)
        FROM (SELECT v, {point} AS p, {comma} AS c FROM given)""",
        texts,
    )
    formats = tuple(name for name, count in zip(values.NUMBER_FORMATS, counts, strict=True) if count == len(texts))
    return Readings(formats if differ else formats[:1], example) if signs <= 1 else Readings()


def infer_spellings(draft: Draft) -> None:
    for name, table in draft.schema.tables.items():
        dates, numbers = {}, {}
        for column, settings in table.columns.items():
            if settings.undecided:  # `date_order`, or more rows, may settle it now
                draft.set_column(name, column, format=None)
        for column in _open_columns(draft, name):
            kind, store = draft.schema.tables[name].columns[column].type, draft.store
            source = _texts(store, name, column)
            any_date, all_numbers = store.row(
                f"SELECT bool_or({_DATE}), bool_and({_NUMBER}) FROM (FROM {source} LIMIT 1000)"
            )
            if any_date and kind is not ColumnType.NUMBER:
                dates[column] = date_readings(store, distinct_texts(store, name, column))
            elif all_numbers and kind is not ColumnType.DATE and store.rows(f"FROM {source} WHERE {_UNUSUAL} LIMIT 1"):
                numbers[column] = number_readings(store, distinct_texts(store, name, column))
            if kind is None and not any_date and not numbers.get(column, Readings()).formats:
                _note_stray_text(draft, name, column, source)
        _set_spreadsheet_days(draft, name)
        _set_dates(draft, name, {column: found for column, found in dates.items() if found.formats})
        _set_numbers(draft, name, {column: found for column, found in numbers.items() if found.formats})


def _open_columns(draft: Draft, name: str) -> list[str]:
    """The text columns that have no format yet, and may be dates or numbers."""
    return [
        column
        for column, settings in draft.schema.tables[name].columns.items()
        if draft.store.types[name][column] == "VARCHAR"
        and not settings.format
        and settings.type in (None, ColumnType.DATE, ColumnType.NUMBER)
        and (settings.type or not names.is_code(column))
    ]


def _note_stray_text(draft: Draft, name: str, column: str, source: str) -> None:
    """One remark typed among the amounts makes them all text, which the user would not otherwise see."""
    is_number = f"TRY_CAST(v AS DOUBLE) IS NOT NULL AND NOT {_is(r'0[0-9].*')}"
    (share,) = draft.store.row(f"SELECT avg(CAST({is_number} AS INT)) FROM (FROM {source} LIMIT 1000)")
    if share and share >= 0.75:
        stray, present, distinct = draft.store.row(
            f"SELECT min(v) FILTER (TRY_CAST(v AS DOUBLE) IS NULL), count(*), count(DISTINCT v) FROM {source}"
        )
        if stray and (distinct > FEW_GRADES or 2 * distinct > present):
            note(f"{name}.{column} is mostly numbers, but values such as {stray[:40]!r} make it text.")


def _set_spreadsheet_days(draft: Draft, name: str) -> None:
    table = draft.schema.tables[name]
    for column, settings in table.columns.items():
        named = settings.type is None and names.is_date(column) and not names.is_quantity(column)
        is_date = named or settings.type is ColumnType.DATE or column == table.own_time
        if is_date and not settings.format and is_numeric(draft.store.types[name][column]):
            low, high = draft.store.row(
                f"SELECT min({quote(column)}), max({quote(column)}) FROM {draft.store.table(name)}"
            )
            if low is not None and low >= RECENT_DAYS[0] and high <= RECENT_DAYS[1]:
                draft.set_column(name, column, type=ColumnType.DATE, format=values.SPREADSHEET_DAYS)
                note(f"{name}.{column} holds numbers such as {low:.0f}, which were read as a spreadsheet's dates.")


def _set_dates(draft: Draft, name: str, found: dict[str, Readings]) -> None:
    stated = draft.schema.date_order
    known = {settings.format for settings in draft.schema.tables[name].columns.values()}
    known |= {r.formats[0] for r in found.values() if len(r.formats) == 1 and _shows_order(r.example)}
    for column, readings in found.items():
        order = readings.settle([stated]) or readings.settle(known)
        if not order:
            _leave_undecided(draft, name, column, ColumnType.DATE, readings.date_question)
            continue
        draft.set_column(name, column, type=ColumnType.DATE, format=order)
        draft.explain(name, f"{column} is a date, spelled {order.replace('_', ' ')}, as in {readings.example!r}.")


def _leave_undecided(draft: Draft, name: str, column: str, kind: ColumnType, question: Callable[[str], str]) -> None:
    draft.set_column(name, column, type=kind, format=UNDECIDED)
    note(f"{question(f'{name}.{column}')} Until then it is no input, and a task that needs it is refused.")


def _shows_order(example: str) -> bool:
    """Not `3 Dec 2024` or 03/03/2024, which read the same either way."""
    first, second = [*example.replace("-", "/").replace(".", "/").split("/"), ""][:2]
    return first.isdigit() and second.isdigit() and int(first) != int(second)


def _set_numbers(draft: Draft, name: str, found: dict[str, Readings]) -> None:
    known = {settings.format for settings in draft.schema.tables[name].columns.values()}
    known |= {r.formats[0] for r in found.values() if len(r.formats) == 1 and {".", ","} & set(r.example)}
    known |= {"decimal_point" for storage in draft.store.types[name].values() if storage == "DOUBLE"}
    for column, readings in found.items():
        spelling = readings.settle(known)
        if not spelling and "," in readings.example:
            _leave_undecided(draft, name, column, ColumnType.NUMBER, readings.number_question)
            continue
        if not spelling:
            spelling = "decimal_point"
            note(
                f"{name}.{column}: the point in {readings.example!r} is read as decimal. "
                f"If it marks thousands, {_DECIMAL_COMMA}."
            )
        draft.set_column(name, column, type=ColumnType.NUMBER, format=spelling)
        draft.explain(name, f"{column} is a number with a {spelling.replace('_', ' ')}, as in {readings.example!r}.")


def _texts(store: Store, table: str, column: str) -> str:
    return f"(FROM (SELECT trim(CAST({quote(column)} AS VARCHAR)) AS v FROM {store.table(table)}) WHERE v <> '')"


def distinct_texts(store: Store, table: str, column: str) -> pa.ChunkedArray:
    return store.arrow(f"SELECT DISTINCT v FROM {_texts(store, table, column)}").column(0)


def _row(store: Store, sql: str, texts: pa.ChunkedArray) -> list[Any]:
    return [column[0].as_py() for column in store.arrow(sql, given=pa.table({"v": texts})).columns]
