"""A file's text fields to a typed column.

Nothing is guessed from a sample: a column becomes numbers or booleans only if all of its values are plainly that.
Dates, and numbers such as 1.234,50, stay text here. Their spelling is inferred later, and recorded in the schema.
"""

from collections.abc import Collection
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from reldl.errors import listed
from reldl.notes import note

_SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")
NULL_WORDS = frozenset(
    ["NA", "N/A", "n/a", "NULL", "null", "NaN", "nan", "NaT", "<NA>", "None", "-", *_SPREADSHEET_ERRORS]
)
"""Null among numbers, booleans, dates and ids. Among words they may be words: NA is also Namibia."""

_PADDING = " \t\r\n\0\xa0\u2009\u200b\u202f\u3000\ufeff"
_INTEGER = r"-?(0|[1-9]\d*)"
_NUMBER = r"-?((0|[1-9]\d{0,14})(\.\d*([eE][-+]?\d+)?|[eE][-+]\d+)?|\.\d+|inf|Inf|Infinity)"
"""Not 007, 12e3 or more digits than a float keeps: those are usually ids."""
_MAYBE_THOUSANDS = r"-?(0|[1-9]\d{0,2}(\.\d{3})?)"
_BOOLEAN = "(?i:true|false)"
_WITH_DIGIT = r".*\d.*"
_CODE = "[A-Z]{2,5}"
"""Such as DE or EMEA, among which NA is one more."""


def trimmed(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without padding, and null where nothing is left."""
    return without(pc.utf8_trim(text, _PADDING), ["", r"\N"])


class Field:
    """One column's type. It is shown all of the trimmed text, in pieces, and then converts each piece."""

    def __init__(self) -> None:
        self._patterns = {_INTEGER, _NUMBER, _MAYBE_THOUSANDS, _BOOLEAN, _WITH_DIGIT, _CODE}
        self._integers = [pa.int64(), pa.uint64()]
        self._words: set[str] = set()
        self._has_others = False
        self._type, self._nulls = pa.string(), list[str]()

    def see(self, text: pa.ChunkedArray) -> None:
        repeats = len(pc.unique(text[:1000])) < 500
        values = (pc.unique(text) if repeats else text).drop_null()
        is_word = pc.is_in(values, pa.array(sorted(NULL_WORDS)))
        self._words.update(pc.unique(values.filter(is_word)).to_pylist())
        if not len(others := values.filter(pc.invert(is_word)) if self._words else values):
            return
        self._has_others = True
        for part in (others[:100], others):  # The first few rule out most patterns.
            self._patterns -= {pattern for pattern in self._unproven(part) if not _all_match(part, pattern)}
        if _INTEGER in self._patterns:
            self._integers = [kind for kind in self._integers if _fits(others, kind)]

    def _unproven(self, texts: pa.Array) -> set[str]:
        """The patterns left to try, after tests that are far quicker and settle them for ids and dates."""
        first = pc.binary_slice(texts.cast(pa.binary()), 0, 1)
        lowest, highest = (bound.as_py() for bound in pc.min_max(first).values())
        if lowest < b"0" or highest > b"9":
            return self._patterns
        if (
            lowest > b"0"
            and pc.all(pc.ascii_is_decimal(texts)).as_py()
            and pc.max(pc.binary_length(texts)).as_py() < 16
        ):
            return self._patterns - {_WITH_DIGIT, _INTEGER, _NUMBER}
        return self._patterns - {_WITH_DIGIT}

    def settle(self, null_words: Collection[str], subject: str, *, point_is_decimal: bool) -> None:
        """`null_words` are those that the file is known to use for a missing value."""
        fits, self._nulls = self._patterns if self._has_others else set(), sorted(self._words)
        if _INTEGER in fits:
            self._type = next(iter(self._integers), pa.string())
        elif _NUMBER in fits and (point_is_decimal or _MAYBE_THOUSANDS not in fits):
            self._type = pa.float64()
        elif _BOOLEAN in fits:
            self._type = pa.bool_()
        elif _WITH_DIGIT not in fits:
            words = self._words - ({"NA"} if _CODE in fits else set())
            self._nulls = sorted(word for word in words if word in null_words)
            if kept := sorted(words - {*self._nulls, "None", "-"}):
                note(f"{subject}: kept {listed(map(repr, kept))} as text. If it means missing, empty those cells.")

    def convert(self, text: pa.ChunkedArray) -> pa.ChunkedArray:
        return without(text, self._nulls).cast(self._type)


def _all_match(texts: pa.Array, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(texts, f"^({pattern})$")).as_py())


def _fits(texts: pa.Array, kind: pa.DataType) -> bool:
    with suppress(pa.ArrowInvalid):
        texts.cast(kind)
        return True
    return False


def without(text: pa.ChunkedArray, words: list[str]) -> pa.ChunkedArray:
    if not words:
        return text
    found = pc.is_in(text, pa.array(words))
    return pc.if_else(found, None, text) if pc.any(found).as_py() else text
