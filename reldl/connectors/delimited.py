"""One table in a CSV or TSV file.

Nothing is guessed from a sample. Every field is read as text, strictly, and a column becomes numbers or booleans only
if all of its values are plainly that.
"""

import csv
import glob
import io
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from reldl.connectors.source import Listing
from reldl.errors import SourceError

_NULL_WORDS = pa.array(["", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "None"])
"""Null among numbers, booleans and dates. Among text they are text: NA is also Namibia."""
_INTEGER = r"-?(0|[1-9]\d*)"
_NUMBER = r"-?((0|[1-9]\d{0,14})(\.\d*([eE][-+]?\d+)?|[eE][-+]\d+)?|\.\d+|inf|Inf|Infinity)"
"""Not 007, 12e3 or more digits than a float keeps: those are usually ids."""
_DATE = r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d.*)?"


def describe(path: Path) -> Listing:
    return Listing(_header(path)[0])


def read(path: Path, columns: Sequence[str]) -> pa.Table:
    names, delimiter = _header(path)
    selected = ", ".join(f"c{names.index(name)}" for name in columns)
    fields = {f"c{position}": "VARCHAR" for position in range(len(names))}
    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
            connection.execute("SET enable_progress_bar = false")
            text = connection.sql(
                rf"""SELECT {selected} FROM read_csv(?, columns = ?, delim = ?, header = true, auto_detect = false,
                quote = '"', escape = '"', nullstr = ['', '\N'], strict_mode = true, hive_partitioning = false)""",
                params=[glob.escape(str(path.resolve())), fields, delimiter],
            ).to_arrow_table()
    except duckdb.Error as error:
        # DuckDB's advice names its own options, which the user cannot set.
        cause = " ".join(str(error).partition("Possible")[0].removeprefix("Invalid Input Error: ").split())
        raise SourceError(f"Cannot read {path}: {cause[:500]} Correct the file.") from error
    return pa.table([_typed(column) for column in text.columns], names=list(columns))


def _header(path: Path) -> tuple[list[str], str]:
    """The column names, and the delimiter: the usual one for the extension, unless only another splits the header."""
    for delimiter in "\t" if ".tsv" in path.name.lower() else ",;\t|":
        if len(names := _first_row(path, delimiter)) > 1:
            break
    else:
        delimiter = "\t" if ".tsv" in path.name.lower() else ","
    if not names:
        raise SourceError(f"{path} has no header: its first line must name the columns.")
    return [name or f"column{position}" for position, name in enumerate(names, 1)], delimiter


def _first_row(path: Path, delimiter: str) -> list[str]:
    try:
        with io.TextIOWrapper(pa.input_stream(path), encoding="utf-8-sig", newline="") as lines:
            return next(csv.reader(lines, delimiter=delimiter), [])
    except UnicodeDecodeError as error:
        raise SourceError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (OSError, csv.Error) as error:
        raise SourceError(f"Cannot read {path}: {error}") from error


def _typed(text: pa.ChunkedArray) -> pa.ChunkedArray:
    trimmed = pc.utf8_trim_whitespace(text)
    values = pc.if_else(pc.is_in(trimmed, _NULL_WORDS), None, trimmed)
    distinct = pc.unique(values).drop_null()

    def all_match(pattern: str) -> bool:
        parts = (distinct[:100], distinct)  # The first few settle most text columns.
        return all(pc.all(pc.match_substring_regex(part, f"^({pattern})$")).as_py() for part in parts)

    if all_match(_INTEGER):
        for kind in (pa.int64(), pa.uint64()):
            with suppress(pa.ArrowInvalid):
                return values.cast(kind)
    elif all_match(_NUMBER):
        return values.cast(pa.float64())
    elif all_match("(?i:true|false)"):
        return values.cast(pa.bool_())
    return values if all_match(_DATE) else text
