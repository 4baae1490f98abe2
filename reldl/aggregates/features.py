"""A task's features: chosen once on training examples, then computed for any examples of any such database."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Annotated, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from reldl.aggregates.activity import Activity
from reldl.aggregates.derive import derive_parts
from reldl.aggregates.histories import History
from reldl.aggregates.labels import EarlierLabels
from reldl.aggregates.parts import Feature, Index, Output, Request
from reldl.aggregates.rows import Calendar, Row
from reldl.database.clock import DAY, Times
from reldl.database.database import Rows
from reldl.notes import note
from reldl.tasks.task import Examples

MAX_FEATURES = 1000
SAMPLE = 4096
"""Features are chosen on this many examples."""
CHUNK = 2048
MAX_THREADS = 4
"""More would wait for the GIL."""

AnyPart = Annotated[Row | Calendar | EarlierLabels | Activity | History, Field(discriminator="kind")]


class FeatureSet(BaseModel):
    unit: int
    parts: list[AnyPart]
    names: list[str]
    """The features that are kept, of all that the parts give."""
    categorical: list[int]
    """The positions of those that are categories."""

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()

    @classmethod
    def fit(cls, index: Index, examples: Examples, most: int = MAX_FEATURES) -> "FeatureSet":
        """Those that are constant on a sample of the examples, or repeat a nearer one, are dropped."""
        unit = index.task.horizon.micros if index.task.horizon else 30 * DAY
        sample = examples.sample(SAMPLE)
        request = Request(index, sample.rows, sample.cutoffs, unit)
        parts: list[Any] = []
        kept: dict[str, Feature] = {}
        seen: set[int] = set()
        for part in derive_parts(request, examples):
            if len(kept) >= most:
                note(f"The schema gives more than {most:,} aggregates. Those nearest to {index.task.entity} are kept.")
                break
            before = len(kept)
            for feature, values in part.compute(request):
                values = _narrowed(values, np.float32)
                if len(pd.unique(values)) > 1 and (content := hash(values.tobytes())) not in seen:
                    seen.add(content)
                    kept[feature.name] = feature
            parts += [part] * (len(kept) > before)
        names = list(kept)[:most]
        categorical = [i for i, name in enumerate(names) if kept[name].categories is not None]
        return cls(unit=unit, parts=parts, names=names, categorical=categorical)

    def describe(self, index: Index) -> list[Feature]:
        """Where each feature comes from, in the order of `names`."""
        none = np.empty(0, dtype=np.int64)
        found = {
            feature.name: feature for feature, _ in self._outputs(Request(index, none, none, self.unit), self.parts)
        }
        return [found[name] for name in self.names]

    def compute(self, index: Index, rows: Rows, cutoffs: Times, dtype: type[np.floating] = np.float32) -> NDArray[Any]:
        """[examples, features], with NaN for null. A category is its code."""
        matrix, places = np.empty((len(rows), len(self.names)), dtype), {name: j for j, name in enumerate(self.names)}
        # Labels come from one query for all examples. The rest goes by entity, so that each history is read once.
        whole = [part for part in self.parts if isinstance(part, EarlierLabels)]
        chunked = [part for part in self.parts if not isinstance(part, EarlierLabels)]
        order = np.lexsort((cutoffs, rows))

        def fill(start: int) -> None:
            some = order[start : start + CHUNK]
            block = np.zeros((len(self.names), len(some)))
            for feature, values in self._outputs(Request(index, rows[some], cutoffs[some], self.unit), chunked):
                if feature.name in places:
                    block[places[feature.name]] = values
            matrix[some] = _narrowed(block, dtype).T

        if len(rows):
            fill(0)  # builds whatever the parts keep, so that the other chunks only read
        with ThreadPoolExecutor(min(index.graph.db.store.threads, MAX_THREADS)) as pool:
            list(pool.map(fill, range(CHUNK, len(rows), CHUNK)))
        for feature, values in self._outputs(Request(index, rows, cutoffs, self.unit), whole):
            if feature.name in places:
                matrix[:, places[feature.name]] = _narrowed(values, dtype)
        return matrix

    def frame(self, index: Index, examples: Examples) -> dict[str, Any]:
        """The features as columns for a data frame."""
        matrix = self.compute(index, examples.rows, examples.cutoffs, np.float64)
        return {
            feature.name: values
            if feature.categories is None
            else pd.Categorical.from_codes(np.nan_to_num(values, nan=-1).astype(int), list(feature.categories))
            for feature, values in zip(self.describe(index), matrix.T, strict=True)
        }

    @staticmethod
    def _outputs(request: Request, parts: list[Any]) -> Output:
        for part in parts:
            yield from part.compute(request)


def _narrowed(values: NDArray[np.float64], dtype: type[np.floating]) -> NDArray[Any]:
    largest = np.finfo(dtype).max
    return values.clip(-largest, largest).astype(dtype)
