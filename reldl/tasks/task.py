"""What every kind of task offers to the rest of reldl."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reldl.database.clock import Duration, Times
from reldl.database.database import Database, Rows
from reldl.database.span import Span
from reldl.errors import TaskError

MAX_EXAMPLES = 50_000_000
"""The largest training table."""


class Kind(StrEnum):
    BINARY = "binary"
    MULTICLASS = "multiclass"
    REGRESSION = "regression"
    RANKING = "ranking"


@dataclass(frozen=True)
class Examples:
    """Pairs of an entity and a cutoff, in order of cutoff, then row."""

    rows: Rows
    cutoffs: Times
    labels: NDArray[Any]
    """Binary: int64 0 or 1. Regression: float64. Multiclass: objects, the user's own values. Ranking:
    objects, each a sorted list of the user's item keys. Never null. Empty where they are not known."""

    @classmethod
    def unlabelled(cls, rows: Rows, cutoffs: Times) -> "Examples":
        return cls(rows, cutoffs, np.empty(0))

    @classmethod
    def join(cls, parts: Sequence["Examples"]) -> "Examples":
        return cls(*(np.concatenate([getattr(p, name) for p in parts]) for name in ("rows", "cutoffs", "labels")))

    def __len__(self) -> int:
        return len(self.rows)

    def sample(self, most: int) -> "Examples":
        """At most so many, drawn at random but always the same, in their order."""
        if len(self) <= most:
            return self
        return self[np.sort(np.random.default_rng(0).choice(len(self), most, replace=False))]

    def __getitem__(self, which: NDArray[Any] | slice) -> "Examples":
        return Examples(self.rows[which], self.cutoffs[which], self.labels[which] if len(self.labels) else self.labels)


@dataclass(frozen=True)
class Splits:
    train: Examples
    val: Examples
    test: Examples


class Task(ABC):
    """A question, bound to a database."""

    db: Database
    entity: str
    """The table whose rows are predicted for. It has a primary key."""
    kind: Kind
    horizon: Duration | None
    """How far past its cutoff a label looks. None for a bare column."""
    hidden: frozenset[tuple[str, str]] = frozenset()
    """Each (table, column) that models must not see."""

    @abstractmethod
    def __str__(self) -> str:
        """One line for the user."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The task as its file would hold it. `bind_task(db, task.to_dict())` gives it back."""

    @abstractmethod
    def span(self) -> Span:
        """The period that the labels' data covers. Its end is the default time to predict at."""

    @abstractmethod
    def labelled(self, cutoffs: Times) -> Examples:
        """The examples at some cutoffs, with their labels."""

    @abstractmethod
    def to_predict(self, at: int) -> Examples:
        """The entities that a prediction at one time covers. It reads nothing after that time."""

    def sampled(self, cutoffs: Times, most: int) -> Examples:
        """`labelled`, but for a sample of the entities if there would be far more examples than `most`."""
        return self.labelled(cutoffs)

    def own_cutoffs(self) -> Times | None:
        """The only cutoffs that have labels, ascending, or None where any time can be labelled."""
        return None

    def note_caveats(self) -> None:  # noqa: B027 (most tasks have none)
        """Say where the task may not mean what its author thinks."""

    def label_tables(self) -> Sequence[str]:
        """The dated tables that labels are counted from. A gap in one of them distorts the labels."""
        return ()

    def known_at(self, examples: Examples) -> Times:
        """For a bare column: when each label was filled in. Without `known_at` in the schema, that is its cutoff."""
        return examples.cutoffs

    def all_labelled(self, end: int) -> Examples:
        """For a bare column: every row up to `end` that has a value, at its own time or else at `end`."""
        raise TaskError(f"Only a bare column has labels without cutoffs, and this task is: {self}")

    def sql(self, cutoffs: Times) -> str:
        """The SQL that computes the labels at some cutoffs."""
        raise TaskError("This task's labels are read from a file, so there is no SQL to show.")
