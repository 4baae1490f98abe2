"""What is measured on one row: numbers to add up, flags to count, and categories."""

import re
from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reldl.aggregates.kernels import Doubles
from reldl.database.clock import DAY
from reldl.database.database import Database, Rows
from reldl.inputs.columns import as_floats
from reldl.inputs.values import column_values, stored_column
from reldl.schemas.schema import ColumnType

MIN_SHARE = 0.02
"""A value or word gets a flag if this share of rows has it."""
MAX_CATEGORIES = 200
MAX_ENTRIES = 64
"""Of a longer vector, only the first entries are measured."""
MOST_CODES = 200_000
"""With no more different texts than this, each is measured once."""

Reader = Callable[[Rows | slice], Doubles]


class Measure(NamedTuple):
    column: str
    kind: Literal["value", "date", "delay", "length", "entry", "code", "null", "is", "has", "word"]
    """A date is in days since 1970, and a delay in days since its row's own time. A code is a place in `values`."""
    values: tuple[str, ...] = ()

    @property
    def is_flag(self) -> bool:
        return self.kind in ("null", "is", "has", "word")

    def label(self, table: str) -> str:
        value = self.values[0] if self.values else ""
        endings = {"delay": " delay in days", "length": " length", "entry": f"[{value}]", "null": " is null"}
        endings |= {"is": f" = {value!r}", "has": f" has {value!r}", "word": f" has {value!r}"}
        return f"{table}.{self.column}{endings.get(self.kind, '')}"


class Columns:
    """Reads measures from a database. Nothing is masked here."""

    def __init__(self, db: Database) -> None:
        self.db = db
        self.reader = cache(self._reader)

    def propose(self, table: str, column: str, rows: Rows, flags: int, single: bool) -> list[Measure]:
        """Measures that suit a column, judged on some rows. `single` ones are for one row, not for adding up."""
        values, described = column_values(self.db, table, column, rows), self.db.schema.tables[table]
        nulls = [Measure(column, "null")] * (not single and MIN_SHARE <= values.null_count / max(len(rows), 1) < 1)
        present = values.drop_null()
        if not len(present):
            return []
        match described.columns[column].type:
            case ColumnType.NUMBER | ColumnType.BOOLEAN:
                return [Measure(column, "value"), *nulls]
            case ColumnType.DATE:
                delay = [Measure(column, "delay")] * described.dated
                return [*[Measure(column, "date")] * single, *delay, *nulls]
            case ColumnType.VECTOR:
                width = min(pc.max(pc.list_value_length(present)).as_py(), MAX_ENTRIES if single else flags)
                return [Measure(column, "entry", (str(i),)) for i in range(width)]
            case ColumnType.TEXT:
                words = Counter(word for text in present[-2000:].to_pylist() for word in _words(text or ""))
                found = _frequent(words, MIN_SHARE * min(len(rows), 2000), 0.8 * min(len(present), 2000))
                return [Measure(column, "length"), *(Measure(column, "word", (w,)) for w in found[:flags]), *nulls]
            case ColumnType.LIST:
                found = _frequent(_counts(present.flatten().drop_null()), MIN_SHARE * len(rows), np.inf)
                return [Measure(column, "length"), *(Measure(column, "has", (item,)) for item in found[:flags])]
        if single:
            return [Measure(column, "code", tuple(_frequent(_counts(present), 5, np.inf)[:MAX_CATEGORIES]))]
        counts = _counts(present)
        found = _frequent(counts, MIN_SHARE * len(rows), len(rows) - 1)[: 1 if len(counts) == 2 else flags]
        return [*(Measure(column, "is", (value,)) for value in found), *nulls]

    def _reader(self, table: str, measure: Measure) -> Reader:
        values, times = stored_column(self.db, table, measure.column), self.db.times(table)

        def part(rows: Rows | slice) -> pa.Array:
            return values[rows] if isinstance(rows, slice) else values.take(rows)

        if isinstance(values, pa.DictionaryArray) and len(values.dictionary) <= MOST_CODES:
            of_code = _measure(pa.concat_arrays([values.dictionary, pa.nulls(1, values.dictionary.type)]), measure)
            return lambda rows: of_code[np.asarray(part(rows).indices.fill_null(-1))]
        if isinstance(values, pa.DictionaryArray):
            return lambda rows: _measure(part(rows).dictionary_decode(), measure)
        if measure.kind == "delay":
            return lambda rows: (as_floats(part(rows)) - times[rows]) / DAY
        if not self.db.is_large(table):
            return _measure(values, measure).__getitem__
        return lambda rows: _measure(part(rows), measure)


def _measure(values: pa.Array, measure: Measure) -> Doubles:
    value = measure.values[0] if measure.values else ""
    match measure.kind:
        case "date":
            return as_floats(values) / DAY
        case "length":
            is_text = pa.types.is_large_string(values.type)
            return as_floats(pc.utf8_length(values) if is_text else pc.list_value_length(values))
        case "entry":
            padded = pc.list_slice(values, int(value), int(value) + 1, return_fixed_size_list=True)
            return as_floats(pc.list_element(padded, 0))
        case "code":
            return as_floats(pc.index_in(values, pa.array(measure.values, values.type)))
        case "null":
            return as_floats(values.is_null())
        case "is":
            return as_floats(pc.equal(values, value).fill_null(False))
        case "word":
            pattern = rf"(^|\PL){value}($|\PL)"
            return as_floats(pc.match_substring_regex(values, pattern, ignore_case=True).fill_null(False))
        case "has":
            holders = pc.list_parent_indices(values).filter(pc.equal(values.flatten(), value))
            return np.isin(np.arange(len(values)), np.asarray(holders)).astype(np.float64)
    return as_floats(values)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]{3,}", text[:2000].lower()))


def _counts(values: pa.Array) -> dict[str, int]:
    counts = pc.value_counts(values)
    return dict(zip(counts.field(0).to_pylist(), counts.field(1).to_pylist(), strict=True))


def _frequent(counts: dict[str, int], least: float, most: float) -> list[str]:
    return sorted((value for value, n in counts.items() if max(least, 3) <= n <= most), key=lambda v: (-counts[v], v))
