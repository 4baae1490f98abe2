"""The tables in an Excel workbook, one a sheet. Cells are spelled as a clean CSV would, and then read like one."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import cached_property
from pathlib import Path

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from reldl.connectors.fields import Field, trimmed
from reldl.connectors.layout import SAMPLE_ROWS, Layout, Row, filled, find_layout, footer_rows
from reldl.connectors.source import Listing
from reldl.errors import SourceError, listed
from reldl.notes import note


def sheets_in(path: Path) -> list[str]:
    """The visible sheets that hold anything."""
    with _opened(path) as book:
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        if hidden := [sheet.name for sheet in sheets if sheet.visible != SheetVisibleEnum.Visible]:
            note(f"Did not read the hidden sheet(s) {listed(hidden)} of {path.name}.")
        names = [sheet.name for sheet in sheets if sheet.name not in hidden]
        return names if len(names) == 1 else [name for name in names if book.get_sheet_by_name(name).start]


class Sheet:
    def __init__(self, path: Path, name: str | None = None) -> None:
        """Without a name, the workbook's only sheet."""
        self.path, self._name = path, name
        self._subject = f"{path.name} (sheet {name})" if name else path.name

    def describe(self) -> Listing:
        return Listing(list(self._content[0].columns))

    def text(self, columns: Sequence[str]) -> pa.Table:
        """Some columns as they are written, less padding."""
        layout, rows = self._content
        cells = ([row[layout.columns[name]] for row in rows] for name in columns)
        return pa.table([trimmed(pa.chunked_array([column], pa.string())) for column in cells], names=list(columns))

    def read(self, columns: Sequence[str]) -> pa.Table:
        typed, nulls = {}, self._content[0].null_words()
        for name, text in zip(columns, self.text(columns).columns, strict=True):
            field = Field()
            field.see(text)
            field.settle(nulls, f"{self._subject}, column {name}", point_is_decimal=True)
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
        return layout, [row for row in rows if filled(row)]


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
