"""What a model and its baselines answered for some labelled examples, kept so that any part can be scored."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from reldl.database.clock import Times
from reldl.database.database import Rows
from reldl.evaluation.metrics import Labels, Scores, score
from reldl.evaluation.ranking import score_lists
from reldl.tasks.task import Kind

MODEL = "model"
RESAMPLES = 300


@dataclass(frozen=True)
class Answers:
    kind: Kind
    metric: str
    """The one that counts most."""
    rows: Rows
    cutoffs: Times
    truth: np.ndarray
    """Labels from `Target.encode`. For a ranking, how many true items each example has, which is at least one."""
    given: dict[str, np.ndarray]
    """The predictions of `MODEL` and of each baseline. For a ranking, whether each place holds a true item."""

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: np.ndarray) -> "Answers":
        given = {name: values[which] for name, values in self.given.items()}
        return replace(self, rows=self.rows[which], cutoffs=self.cutoffs[which], truth=self.truth[which], given=given)

    @property
    def baselines(self) -> list[str]:
        return [name for name in self.given if name != MODEL]

    def scores(self, name: str = MODEL) -> Scores:
        if self.kind is Kind.RANKING:
            return score_lists(self.given[name], self.truth)
        return score(self.kind, self.truth, self.given[name])

    def main(self, name: str = MODEL) -> float:
        """The main metric, and NaN where it is undefined."""
        return self._weighted(self._terms(name), np.ones(len(self)))

    def resampled(self) -> dict[str, Labels]:
        """Everyone's main metric on the same bootstrap samples, less those where it is undefined.

        Whole entities are drawn, since one entity's examples at several cutoffs are far from independent.
        """
        entities, of_example = np.unique(self.rows, return_inverse=True)
        rng, terms, found = np.random.default_rng(0), [self._terms(name) for name in self.given], []
        for _ in range(RESAMPLES if len(self) < 200_000 else RESAMPLES // 3):
            drawn = np.bincount(rng.integers(len(entities), size=len(entities)), minlength=len(entities))[of_example]
            found.append([self._weighted(own, drawn) for own in terms])
        values = np.array(found)
        return dict(zip(self.given, values[~np.isnan(values).any(axis=1)].T, strict=True))

    def _terms(self, name: str) -> np.ndarray:
        """What each example adds to the metric. For AUROC, its place among the distinct predictions."""
        given = self.given[name]
        match self.kind:
            case Kind.BINARY:
                return np.unique(given, return_inverse=True)[1]
            case Kind.MULTICLASS:
                return given.argmax(axis=1) == self.truth
            case Kind.REGRESSION:
                return np.abs(given - self.truth) ** (2 if self.metric == "rmse" else 1)
        precisions = given.cumsum(axis=1) / np.arange(1, given.shape[1] + 1)
        return (precisions * given).sum(axis=1) / np.minimum(self.truth, given.shape[1])

    def _weighted(self, terms: np.ndarray, weights: NDArray[np.number]) -> float:
        if not len(terms):
            return np.nan
        if self.kind is not Kind.BINARY:
            return float(np.average(terms, weights=weights)) ** (0.5 if self.metric == "rmse" else 1)
        yes, no = (np.bincount(terms, weights * (self.truth == label)) for label in (1, 0))
        pairs = yes.sum() * no.sum()
        return float(yes @ (no.cumsum() - no / 2) / pairs) if pairs else np.nan


def interval(resampled: Labels) -> tuple[float, float]:
    """The middle 95% of bootstrap scores."""
    low, high = np.quantile(resampled, [0.025, 0.975]) if len(resampled) else (np.nan, np.nan)
    return float(low), float(high)
