"""The tables in an Excel workbook, one a sheet. Cells are spelled as a clean CSV would, and then read like one."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import cached_property
from pathlib import Path

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from reldl.connectors.fields import Field, trimmed
from reldl.connectors.layout import (
    MOST_AROUND,
    SAMPLE_ROWS,
    Layout,
    Row,
    filled,
    find_layout,
    footer_rows,
    without_subtotals,
)
from reldl.connectors.source import Listing
from reldl.errors import SourceError, listed
from reldl.notes import note

_GROUPED = re.compile(r"\d\.\d{3}")


def sheets_in(path: Path) -> list[str]:
    """The visible sheets that hold a table."""
    with _opened(path) as book:
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        if hidden := [sheet.name for sheet in sheets if sheet.visible != SheetVisibleEnum.Visible]:
            note(f"Did not read the hidden sheet(s) {listed(hidden)} of {path.name}.")
        names = [sheet.name for sheet in sheets if sheet.name not in hidden]
        if len(names) == 1:
            return names
        starts = {name: book.get_sheet_by_name(name).to_python(nrows=MOST_AROUND) for name in names}
    if prose := [name for name, rows in starts.items() if _is_prose(rows)]:
        note(f"Did not read the sheet(s) {listed(prose)} of {path.name}: they hold remarks, not a table.")
    return [name for name, rows in starts.items() if rows and name not in prose]


def _is_prose(rows: Sequence[Sequence[object]]) -> bool:
    """One column, with several words in most of its cells, and not under a one-word name."""
    lengths = [len(str(row[0]).split()) for row in rows if len(row) == 1 and row[0] != ""]
    return bool(lengths) and lengths[0] > 1 and 2 * sum(length > 2 for length in lengths) > len(lengths)


class Sheet:
    def __init__(self, path: Path, name: str | None = None) -> None:
        """Without a name, the workbook's only sheet."""
        self.path, self._name = path, name
        self._points_in_text: set[int] = set()
        self._subject = f"{path.name} (sheet {name})" if name else path.name

    def describe(self) -> Listing:
        return Listing(list(self._content[0].columns))

    def text(self, columns: Sequence[str]) -> pa.Table:
        """Some columns as they are written, less padding."""
        layout, rows = self._content
        cells = ([row[layout.columns[name]] for row in rows] for name in columns)
        return pa.table([trimmed(pa.chunked_array([column], pa.string())) for column in cells], names=list(columns))

    def read(self, columns: Sequence[str]) -> pa.Table:
        layout = self._content[0]
        typed, nulls = {}, layout.null_words()
        for name, text in zip(columns, self.text(columns).columns, strict=True):
            field = Field()
            field.see(text)
            typed_by_hand = layout.columns[name] in self._points_in_text
            field.settle(nulls, f"{self._subject}, column {name}", point_is_decimal=not typed_by_hand)
            typed[name] = field.convert(text)
        del self._content
        return pa.table(typed)

    @cached_property
    def _content(self) -> tuple[Layout, list[Row]]:
        names = [self._name] if self._name else sheets_in(self.path)
        if len(names) != 1:
            raise SourceError(f"{self.path} must have one sheet with a table, but has {listed(names) or 'none'}.")
        with _opened(self.path) as book:
            cells = book.get_sheet_by_name(names[0]).to_python(skip_empty_area=False)
        self._points_in_text = {
            at for row in cells for at, cell in enumerate(row) if isinstance(cell, str) and _GROUPED.search(cell)
        }
        rows: list[Row] = [[_spelled(cell) for cell in row] for row in cells]
        layout = find_layout(rows[:SAMPLE_ROWS], self._subject)
        rows = rows[layout.header_at + 1 :]
        rows = rows[: len(rows) - footer_rows(rows, layout, self._subject)]
        for position in set(range(len(layout.header))) - set(layout.columns.values()):
            for number, row in enumerate(rows, layout.header_at + 2):
                if row[position].strip():
                    raise SourceError(
                        f"{self._subject} has {row[position]!r} in row {number:,}, in a column with no name. "
                        "Name the column or empty the cell."
                    )
        numbered = ((number, row) for number, row in enumerate(rows, layout.header_at + 2) if filled(row))
        return layout, [row for _, row in without_subtotals(numbered, layout, self._subject)]


def _spelled(cell: object) -> str:
    match cell:
        case float() if cell.is_integer() and abs(cell) <= 2**53:
            return str(int(cell))
        case timedelta():
            return str(cell.total_seconds())
    return str(cell)


@contextmanager
def _opened(path: Path) -> Iterator[CalamineWorkbook]:
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            yield book
    except (CalamineError, OSError) as error:
        raise SourceError(
            f"Cannot read {path} as a workbook: {error}. Save it again as .xlsx, with no password."
        ) from error
