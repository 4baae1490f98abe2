"""One table in a CSV or TSV file.

The records between the header and the footer are copied to a temporary file, which DuckDB reads strictly and as text.
If it objects, Python's slower reader takes over: it passes what is harmless, and names the line of what is not.
"""

import csv
import glob
import io
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb
import pyarrow as pa

from reldl.connectors.fields import Field, trimmed
from reldl.connectors.layout import (
    ANY_TOTAL,
    SAMPLE_ROWS,
    Layout,
    Row,
    filled,
    find_layout,
    footer_rows,
    without_subtotals,
)
from reldl.connectors.source import Listing
from reldl.database.sql import literal
from reldl.database.store import hide_progress_bar
from reldl.errors import SourceError
from reldl.text import decode

if TYPE_CHECKING:
    from _csv import Reader

_BLOCK = 2**20
_PIECE_ROWS = 122_880
_LONGEST_RECORD = 2**24


class Delimited:
    def __init__(self, path: Path) -> None:
        self.path = path

    def describe(self) -> Listing:
        return Listing(list(self._records.layout.columns))

    def text(self, columns: Sequence[str]) -> pa.Table:
        """Some columns as they are written, less padding."""
        return pa.concat_tables(self._records.parse(columns)())

    def read(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """The last row can change a column's type, so every piece is seen before the first is converted."""
        records, fields = self._records, {name: Field() for name in columns}
        del self._records  # so that its copy goes when the reading ends
        pieces = records.parse(columns)
        for piece in pieces():
            for name, field in fields.items():
                field.see(piece[name])
        nulls = records.layout.null_words()
        for name, field in fields.items():
            field.settle(nulls, f"{self.path.name}, column {name}", point_is_decimal=records.delimiter == ",")
        for piece in pieces():
            yield pa.table({name: field.convert(piece[name]) for name, field in fields.items()})

    @cached_property
    def _records(self) -> "_Records":
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_RECORD))
        try:
            return _Records(self.path)
        except (OSError, csv.Error, pa.ArrowException) as error:
            raise SourceError(f"Cannot read {self.path}: {error}") from error


class _Records:
    """A file's records, in UTF-8 on disk, so that its text is not in memory while its columns are."""

    def __init__(self, path: Path) -> None:
        self.path = path
        text = file_text(path)
        head = list(islice(io.StringIO(text[:_BLOCK], newline=""), 4 * SAMPLE_ROWS))
        if head and "\0" in head[0]:
            raise SourceError(f"{path} holds zero bytes, so it is not plain text. Save it as CSV in UTF-8.")
        stated = re.fullmatch(r'(?i)"?sep=([^"\r\n])"?[,;\t]*\s*', head[0]) if head else None
        self.delimiter = stated[1] if stated else _delimiter(head, path)
        reader = self._reader(["\n", *head[1:]] if stated else head)
        numbered = [(row, reader.line_num) for row in islice(reader, SAMPLE_ROWS)]
        self.layout: Layout = find_layout([row for row, _ in numbered], path.name)
        self.lines_above = numbered[self.layout.header_at][1]
        start = sum(map(len, head[: self.lines_above]))
        end = self._end(text, start)
        self._folder = tempfile.TemporaryDirectory(prefix="reldl-")
        self.copy = Path(self._folder.name) / "records.csv"
        with self.copy.open("w", encoding="utf-8", newline="") as copy:
            copy.writelines(text[at : min(at + _BLOCK, end)] for at in range(start, end, _BLOCK))

    def parse(self, columns: Sequence[str]) -> Callable[[], Iterator[pa.Table]]:
        """Parse the records once. Returns a function that goes through them, as one or more pieces of trimmed text."""
        positions = [self.layout.columns[name] for name in columns]
        schema = pa.schema([(name, pa.string()) for name in columns])
        spool = str(self.copy.with_suffix(".arrow"))

        def write(batches: Iterator[Sequence[pa.Array]]) -> None:
            with pa.OSFile(spool, "wb") as file, pa.ipc.new_stream(file, schema) as writer:
                for batch in batches:
                    writer.write_batch(pa.record_batch(list(map(trimmed, batch)), schema=schema))

        def pieces() -> Iterator[pa.Table]:
            yield schema.empty_table()
            with pa.OSFile(spool) as file:
                yield from (pa.Table.from_batches([batch]) for batch in pa.ipc.open_stream(file))

        try:
            write(self._read_strictly(positions))
        except (duckdb.Error, OSError, pa.ArrowInvalid):  # Arrow passes on DuckDB's later objections as its own.
            write(self._read_slowly(positions))
        return pieces

    def _reader(self, lines: Iterable[str], strict: bool = False) -> "Reader":
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=strict)

    def _end(self, text: str, start: int) -> int:
        """Where the footer begins. Read from the end, a line is a whole record until one has an unpaired quote."""
        begin = max(start, len(text) - _BLOCK // 16)
        lines = list(io.StringIO(text[begin:], newline=""))[begin > start :]
        whole = next((n for n, line in enumerate(reversed(lines)) if line.count('"') % 2), len(lines))
        lines = lines[len(lines) - whole :]
        count = footer_rows([next(self._reader([line])) for line in lines], self.layout, self.path.name)
        return len(text) - sum(map(len, lines[len(lines) - count :]))

    def _read_strictly(self, positions: Sequence[int]) -> Iterator[Sequence[pa.Array]]:
        header, named = self.layout.header, self.layout.columns.values()
        stray = " OR ".join([f"trim(c{i}) <> ''" for i in range(len(header)) if i not in named] or ["false"])
        has_value = " OR ".join(f"ltrim(c{i}, ' \t\r\n') <> ''" for i in named)
        is_header = " AND ".join(f"coalesce(c{i}, '') = ?" for i in named) if len(named) > 1 else "false"
        first = f"coalesce({', '.join(f'c{i}' for i in named)})"
        is_total = f"regexp_full_match({first}, {literal(f' *(?:{ANY_TOTAL.pattern}) *')})"
        with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as connection:
            hide_progress_bar(connection)
            found = connection.sql(
                f"""SELECT {", ".join(f"c{i}" for i in positions)}
                FROM read_csv(?, columns = ?, delim = ?, header = false, auto_detect = false, quote = '"',
                              escape = '"', strict_mode = true, hive_partitioning = false)
                WHERE CASE WHEN {stray} THEN error('a value under no name') WHEN {is_header} THEN false
                           WHEN {is_total} THEN error('perhaps a subtotal')
                           WHEN c{min(named)} >= '!' THEN true ELSE {has_value} END""",
                params=[
                    glob.escape(str(self.copy)),
                    {f"c{i}": "VARCHAR" for i in range(len(header))},
                    self.delimiter,
                    *(header[i] for i in named if len(named) > 1),
                ],
            )
            yield from (batch.columns for batch in found.to_arrow_reader(_PIECE_ROWS))

    def _read_slowly(self, positions: Sequence[int]) -> Iterator[Sequence[pa.Array]]:
        rows = self._checked_rows()
        while batch := list(islice(rows, _PIECE_ROWS // 8)):
            yield [pa.array([row[position] for row in batch], pa.string()) for position in positions]

    def _checked_rows(self) -> Iterator[Row]:
        named = set(self.layout.columns.values())
        needed = max(named) + 1
        for line, row in without_subtotals(self._numbered_rows(), self.layout, self.path.name):
            if len(row) < needed or any(cell.strip() for i, cell in enumerate(row) if i not in named):
                raise SourceError(
                    f"Cannot read {self.path}: line {line:,} has {len(row)} field(s) where the header "
                    f"names {len(named)}: {self.delimiter.join(row)[:200]!r}. Correct or remove the line. "
                    f"A value that holds {self.delimiter!r} needs double quotes around it."
                )
            yield row

    def _numbered_rows(self) -> Iterator[tuple[int, Row]]:
        line, header = self.lines_above + 1, filled(self.layout.header)
        with self.copy.open(encoding="utf-8", newline="") as lines:
            reader = self._reader(lines, strict=True)
            try:
                for row in reader:
                    if filled(row) not in ([], header):
                        yield line, row
                    line = self.lines_above + reader.line_num + 1
            except csv.Error as error:
                raise SourceError(
                    f"Cannot read {self.path}: line {line:,} has a quote that is not closed where its field ends "
                    f'({error}). Close it, and write a quote inside a value as "".'
                ) from error


def file_text(path: Path) -> str:
    """The file is mapped, not copied, so only its text takes memory."""
    with pa.memory_map(str(path)) as file:
        data = pa.input_stream(file, "gzip" if path.suffix.lower() == ".gz" else None).read_buffer()
        return decode(memoryview(data).cast("B") if data.size else b"", path.name)


def _delimiter(lines: Sequence[str], path: Path) -> str:
    """The one that splits the most rows alike. A comma loses a tie, since values hold commas more often."""

    def agreement(delimiter: str) -> int:
        rows = [row for row in csv.reader(lines[:200], delimiter=delimiter, skipinitialspace=True) if filled(row)]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        most = max(widths.values(), default=0)
        return most if rows and (len(rows[0]) > 1 or 2 * most >= len(rows) or most > 1) else 0

    best = max("\t;|,", key=agreement)
    return best if agreement(best) else "\t" if ".tsv" in path.name.lower() else ","
