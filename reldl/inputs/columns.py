"""Encoders, one for each column type. Each is plain data, so that a model stores it as JSON.

An encoder turns a column into dense numbers, or into a sparse bag of tokens that the network embeds.
A null is all zeros and no tokens, so a value that is not known yet looks exactly like one that is missing.
"""

from collections import Counter
from typing import Annotated, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pydantic import BaseModel, Field
from scipy import sparse

from reldl.database.clock import DAY
from reldl.inputs.sentences import SentenceEncoder
from reldl.schemas.schema import ColumnType

Floats = NDArray[np.float32]

MIN_COUNT = 3
"""A token seen fewer times than this in training is treated as unseen."""
MAX_TOKENS = 2000
MAX_WORDS = 128
"""Of a longer text, only the first words are read."""


class NumberEncoder(BaseModel):
    """A number's rank, which outliers cannot upset; its size, which sums need; and that it is there."""

    kind: Literal["number"] = "number"
    quantiles: list[float]
    ranks: list[float]
    center: float
    spread: float

    @classmethod
    def fit(cls, values: pa.Array) -> Self | None:
        numbers = as_floats(values.drop_null())
        if not len(numbers) or (not values.null_count and numbers.min() == numbers.max()):
            return None
        points = np.quantile(numbers, np.linspace(0, 1, 65), method="nearest")
        quantiles, first, count = np.unique(points, return_index=True, return_counts=True)
        kept = np.clip(numbers, *np.quantile(numbers, [0.001, 0.999], method="nearest"))
        ranks = ((first + (count - 1) / 2) / 64 - 0.5) * 12**0.5
        return cls(quantiles=quantiles.tolist(), ranks=ranks.tolist(), center=kept.mean(), spread=kept.std() or 1.0)

    @property
    def width(self) -> int:
        return 3

    def dense(self, values: pa.Array) -> Floats:
        numbers = as_floats(values)
        size = np.arcsinh((numbers - self.center) / self.spread).clip(-5, 5)
        parts = [np.interp(numbers, self.quantiles, self.ranks), size, np.full(len(numbers), 0.5)]
        return np.where(np.isnan(numbers)[:, None], 0, np.stack(parts, axis=1)).astype(np.float32)


class DateEncoder(BaseModel):
    """A date's weekday, hour and month. Its distance from the cutoff is added for each example."""

    kind: Literal["date"] = "date"
    distance_center: float = 0.0
    distance_spread: float = 1.0

    @classmethod
    def fit(cls, values: pa.Array, until: int) -> Self | None:
        if values.null_count == len(values):
            return None
        distances = _distance(until, as_floats(values.drop_null()))
        return cls(distance_center=distances.mean(), distance_spread=max(distances.std(), 0.1))

    @property
    def width(self) -> int:
        return 6

    def dense(self, values: pa.Array) -> Floats:
        angles = 2 * np.pi * as_floats(values)[:, None] / (DAY * np.array([1, 7, 365.2425]))
        return np.nan_to_num(0.5 * np.concatenate([np.sin(angles), np.cos(angles)], axis=1)).astype(np.float32)

    def distances(self, dates: NDArray[np.float64], cutoffs: NDArray[np.int64], own: NDArray[np.float64]) -> Floats:
        """How long before the cutoff and how long after its row's own time a date is, and that it is there."""
        before = np.arcsinh((_distance(cutoffs, dates) - self.distance_center) / self.distance_spread)
        parts = [before, _distance(dates, own) / 3, np.sign(cutoffs - dates) * 0.5]
        return np.nan_to_num(np.stack(parts, axis=1)).astype(np.float32)


class VectorEncoder(BaseModel):
    """An embedding that the user brought, centred and scaled. Longer ones are cut, shorter ones padded."""

    kind: Literal["vector"] = "vector"
    center: list[float]
    spread: float

    @classmethod
    def fit(cls, values: pa.Array) -> Self | None:
        values = values.drop_null()
        if not (width := pc.max(pc.list_value_length(values)).as_py()):
            return None
        matrix = np.nan_to_num(_as_matrix(values, width))
        center = matrix.mean(axis=0)
        return cls(center=center.tolist(), spread=float((matrix - center).std()) or 1.0)

    @property
    def width(self) -> int:
        return len(self.center)

    def dense(self, values: pa.Array) -> Floats:
        scaled = (_as_matrix(values, self.width) - self.center) / self.spread
        return np.nan_to_num(scaled).clip(-8, 8).astype(np.float32)


class CategoryEncoder(BaseModel):
    """A token for each frequent value or list item. Token 0 stands for all the rare and unseen ones."""

    kind: Literal["category"] = "category"
    vocabulary: list[str]

    @classmethod
    def fit(cls, values: pa.Array) -> Self | None:
        counts = pc.value_counts(_items(values)[0].drop_null())
        seen = dict(zip(counts.field(0).to_pylist(), counts.field(1).to_pylist(), strict=True))
        frequent = [value for value in sorted(seen, key=lambda v: (-seen[v], v)) if seen[value] >= MIN_COUNT]
        return cls(vocabulary=frequent[:MAX_TOKENS]) if frequent else None

    @property
    def width(self) -> int:
        return len(self.vocabulary) + 1

    def bag(self, values: pa.Array) -> sparse.csr_array:
        items, rows = _items(values)
        there = np.asarray(items.is_valid())
        tokens = np.asarray(pc.index_in(items, pa.array(self.vocabulary, items.type)).fill_null(-1)) + 1
        bag = sparse.csr_array((np.ones(there.sum()), (rows[there], tokens[there])), shape=(len(values), self.width))
        return _unit_rows(bag)


class TextEncoder(BaseModel):
    """Words and word pairs, hashed, so that it needs no download. Only frequent hashes get a token."""

    kind: Literal["text"] = "text"
    hashes: list[int]

    @classmethod
    def fit(cls, values: pa.Array) -> Self | None:
        texts = Counter(values.drop_null().to_pylist())
        if not texts:
            return None
        counts = _hashed(list(texts)).T @ np.array(list(texts.values()))
        frequent = np.argsort(-counts, kind="stable")[: min(2 * MAX_TOKENS, (counts >= MIN_COUNT).sum())]
        return cls(hashes=frequent.tolist()) if len(frequent) else None

    @property
    def width(self) -> int:
        return len(self.hashes)

    def bag(self, values: pa.Array) -> sparse.csr_array:
        distinct = values.dictionary_encode()
        bags = _unit_rows(_hashed([*distinct.dictionary.to_pylist(), ""])[:, self.hashes])
        return bags[np.asarray(distinct.indices.fill_null(len(distinct.dictionary)))]


DenseEncoder = NumberEncoder | DateEncoder | VectorEncoder | SentenceEncoder
BagEncoder = CategoryEncoder | TextEncoder
Encoder = Annotated[DenseEncoder | BagEncoder, Field(discriminator="kind")]


def fit_encoder(
    kind: ColumnType | None, values: pa.Array, until: int, text_model: str | None = None
) -> DenseEncoder | BagEncoder | None:
    """An encoder for the values seen in training, or None if they hold nothing to learn from."""
    match kind:
        case ColumnType.NUMBER | ColumnType.BOOLEAN:
            return NumberEncoder.fit(values)
        case ColumnType.DATE:
            return DateEncoder.fit(values, until)
        case ColumnType.VECTOR:
            return VectorEncoder.fit(values)
        case ColumnType.TEXT:
            return SentenceEncoder.fit(values, text_model) if text_model else TextEncoder.fit(values)
    return CategoryEncoder.fit(values)


def as_floats(values: pa.Array) -> NDArray[np.float64]:
    return np.asarray(values.to_numpy(zero_copy_only=False), dtype=np.float64)


def _distance(later: NDArray[np.generic] | int, earlier: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.arcsinh(np.subtract(later, earlier) / DAY)


def _as_matrix(values: pa.Array, width: int) -> NDArray[np.float64]:
    rows, numbers = np.asarray(pc.list_parent_indices(values)), as_floats(values.flatten())
    places = np.arange(len(rows)) - np.searchsorted(rows, rows)
    kept = (places < width) & np.isfinite(numbers)
    matrix = np.full((len(values), width), np.nan)
    matrix[rows[kept], places[kept]] = numbers[kept]
    return matrix


def _items(values: pa.Array) -> tuple[pa.Array, NDArray[np.int64]]:
    """Every value or list item, and the row it is in."""
    if pa.types.is_list(values.type) or pa.types.is_large_list(values.type):
        return values.flatten(), np.asarray(pc.list_parent_indices(values))
    return values, np.arange(len(values))


def _hashed(texts: list[str]) -> sparse.csr_array:
    import re

    from sklearn.feature_extraction.text import HashingVectorizer

    word = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]|\w+")  # scripts without spaces go by character
    hasher = HashingVectorizer(
        tokenizer=lambda text: word.findall(text)[:MAX_WORDS],
        token_pattern=None,
        ngram_range=(1, 2),
        binary=True,
        norm=None,
        alternate_sign=False,
    )
    return sparse.csr_array(hasher.transform(texts))


def _unit_rows(bag: sparse.csr_array) -> sparse.csr_array:
    """Weights that give each row's tokens a total length of 1."""
    sizes = np.diff(bag.indptr)
    weights = np.repeat(1 / np.sqrt(np.maximum(sizes, 1)), sizes).astype(np.float32)
    return sparse.csr_array((weights, bag.indices, bag.indptr), shape=bag.shape)
