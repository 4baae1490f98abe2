"""Finds the table among the rows of a text file or a sheet: its header below any title, its end above any footer."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from reldl.connectors.fields import NULL_WORDS
from reldl.errors import SourceError, listed
from reldl.notes import note

Row = Sequence[str]

SAMPLE_ROWS = 1000
MOST_AROUND = 30
"""The most rows that a title or a footer may have."""

_VALUE = re.compile(r"[-+(]?[$€£]?\d[\d\s.,:/T+Z-]*[%€)]?")
_TOTAL = re.compile(r"(?i)((grand |sub[- ]?)?totals?|sum|(zwischen)?summe|gesamt|totaal|totale)( \(.*\)| for .*)?:?")
ANY_TOTAL = re.compile(rf"{_TOTAL.pattern}|(?P<group>.+) (sub)?total:?")
"""Also `North Total`, as a spreadsheet names the sum of a group."""


@dataclass(frozen=True)
class Layout:
    header_at: int
    header: Row
    columns: dict[str, int]
    """Each column's name and position. One with neither a name nor values is not listed."""
    body: Sequence[Row]
    """The first rows below the header that are not empty."""

    def values(self, position: int) -> list[str]:
        return [cell for row in self.body for cell in filled(row[position : position + 1])]

    def null_words(self) -> set[str]:
        """The words that stand among numbers or dates, and so are how this file spells a missing value."""
        found: set[str] = set()
        for position in self.columns.values():
            values = set(self.values(position))
            if (others := values - NULL_WORDS) and all(map(_VALUE.fullmatch, others)):
                found |= values & NULL_WORDS
        return found


def filled(row: Row) -> list[str]:
    return [text for cell in row if (text := cell.strip())]


def find_layout(rows: Sequence[Row], subject: str) -> Layout:
    """`rows` are the first rows, empty ones included."""
    used = [at for at, row in enumerate(rows) if filled(row)]
    if not used:
        raise SourceError(f"{subject} is empty, so it has no header. Its first row must name the columns.")
    counts = sorted(len(filled(rows[at])) for at in used)
    width = counts[len(counts) * 9 // 10]
    at = next((at for at in used[:MOST_AROUND] if not _is_title(rows, at, width)), used[0])
    if _is_data(rows[at]):
        at = used[0]
    header = [" ".join(cell.split()) if "\n" in cell else cell.strip() for cell in rows[at]]
    if _is_data(header) and header != [str(number) for number in range(len(header))]:
        if _VALUE.fullmatch(header[0]):
            raise SourceError(
                f"{subject} has no header: its first row holds values ({listed(header)}). Add a row of column names."
            )
        note(f"{subject}: took {listed(header)} as the column names. If they are values, add a row of names above.")
    if at != used[0]:
        note(f"{subject}: skipped {used.index(at)} row(s) above the header, starting {_shown(rows[used[0]])}.")
    body = [rows[below] for below in used if below > at]
    return Layout(at, header, _columns(header, body, subject), body)


def footer_rows(last: Sequence[Row], layout: Layout, subject: str) -> int:
    """How many of the last rows, which lie below the header, are empty or a footer."""
    end = len(last)
    while end and (not filled(last[end - 1]) or _is_footer(last, end - 1, layout)):
        end -= 1
    if footer := [_shown(row) for row in last[end:] if filled(row)]:
        note(f"{subject}: skipped {len(footer)} footer row(s): {listed(footer)}.")
    return len(last) - end


def without_subtotals(rows: Iterable[tuple[int, Row]], layout: Layout, subject: str) -> Iterator[tuple[int, Row]]:
    """Of numbered rows that are not empty, the records. A total that looks just like a record stays, with a note."""
    records = [row for row in layout.body if not ANY_TOTAL.fullmatch(filled(row)[0])]
    cells = {at: [cell for row in records for cell in filled(row[at : at + 1])] for at in layout.columns.values()}
    always = [at for at, found in cells.items() if len(found) == len(records) > 0]
    plain = {at for at, found in cells.items() if found and all(map(_VALUE.fullmatch, found))}
    skipped: list[int] = []
    kept: list[int] = []
    previous: Row = ()
    for number, row in rows:
        first, *others = filled(row)
        if (total := ANY_TOTAL.fullmatch(first)) and total["group"] in (None, *previous) and others:
            has_gaps = any(not filled(row[at : at + 1]) for at in always)
            out_of_place = [cell.strip() for cell in row].index(first) in plain
            is_sum = all(map(_VALUE.fullmatch, others)) and (has_gaps or out_of_place)
            (skipped if is_sum else kept).append(number)
            if is_sum:
                continue
        previous = row
        yield number, row
    if skipped:
        note(f"{subject}: skipped {len(skipped):,} subtotal row(s), on line(s) {listed(skipped)}.")
    if kept:
        note(f"{subject}: line(s) {listed(kept)} are named like totals, but were read as rows. Remove any that are.")


def _is_title(rows: Sequence[Row], at: int, width: int) -> bool:
    cells = filled(rows[at])
    if cells[0].startswith("# ") and len(rows[at][0].strip()) > 1 and width > 1 and len(cells) != width:
        return True
    below = [filled(row) for row in rows[at + 1 : at + 3]]
    if (len(cells) < width or cells[0].endswith(":")) and len(below) == 2 and len(below[0]) >= width:
        names, first = ([cell for cell in row if _VALUE.fullmatch(cell) or cell in NULL_WORDS] for row in below)
        if not names and len(first) > 1:  # such as a row of group names, above the names and their values
            return True
    if len(cells) >= width or (len(cells) == width - 1 and not rows[at][0].strip()):  # an index column has no name
        return False
    set_apart = below[:1] == [[]]
    return 2 * len(cells) <= width or set_apart or cells[0].endswith(":") or bool(_VALUE.fullmatch(cells[-1]))


def _is_data(row: Row) -> bool:
    cells = filled(row)
    values = [cell for cell in cells if _VALUE.fullmatch(cell) and not re.fullmatch(r"(19|20)\d\d(-\d\d)?", cell)]
    return 2 * len(values) >= len(cells)


def _is_footer(rows: Sequence[Row], at: int, layout: Layout) -> bool:
    """Only what cannot be a record: a total, or a remark where the column holds ids, numbers or dates."""
    row = rows[at]
    cells = filled(row)
    if not re.search(r"[^\W\d_]{2}|^[-=_*`]{3}", cells[0]):
        return False
    if len(cells) == 1 and len(row) == 1 < len(layout.columns):
        return True
    above = layout.values([cell.strip() for cell in row].index(cells[0]))
    plain = [bool(_VALUE.fullmatch(value) or re.fullmatch(r"\S*\d\S*", value)) for value in above]
    out_of_place = 2 * sum(plain) > len(plain)
    if _TOTAL.fullmatch(cells[0]):
        return above.count(cells[0]) <= 1 and (out_of_place or len(cells) < len(layout.columns))
    set_apart = at > 0 and not filled(rows[at - 1])
    remark = len(cells) == 1 < len(layout.columns) or len(row) < max(layout.columns.values()) + 1
    return remark and " " in cells[0] and (out_of_place or (set_apart and len(cells) == 1))


def _columns(header: Row, body: Sequence[Row], subject: str) -> dict[str, int]:
    columns: dict[str, int] = {}
    written, taken = {name.lower() for name in header}, set()
    for position, given in enumerate(header):
        if not given and not any(filled(row[position : position + 1]) for row in body):
            continue
        name = stem = given or f"column{position + 1}"
        copy = 1
        while name.lower() in taken or (name != given and name.lower() in written):
            copy += 1
            name = f"{stem}_{copy}"
        if given and name != given:
            note(f"{subject} has several columns called {given!r}. Column {position + 1} is read as {name!r}.")
        taken.add(name.lower())
        columns[name] = position
    return columns


def _shown(row: Row) -> str:
    return repr(" ".join(filled(row))[:60])
