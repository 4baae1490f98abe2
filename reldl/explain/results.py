"""Explanations as plain data. Each prints as text, shows as HTML in a notebook, and has `to_dict()` for JSON."""

from dataclasses import asdict, dataclass, field
from typing import Any

from reldl.explain import display

NOT_CAUSAL = (
    "This is not causal. It shows how the model answers to other data, not what would happen if someone acted on it."
)


class _Result:
    def to_dict(self) -> dict[str, Any]:
        return asdict(self)  # type: ignore[call-overload]

    def __repr__(self) -> str:
        return display.text(self.to_dict())

    def _repr_html_(self) -> str:
        return display.html(self.to_dict())


@dataclass(frozen=True)
class SourceRow:
    table: str
    key: dict[str, Any]
    time: str | None
    ref: str
    """What a what-if calls it."""
    relation: str
    effect: float | None
    """How much it moved the prediction, by scoring again. None behind a recommendation, which has `weight`."""
    weight: float | None
    """From 0 to 1: the network's mask on it, or its share of the evidence for a recommended item."""
    values: dict[str, Any]
    """Its columns as known at the cutoff, the most telling first. A parent's are `table.column`, or
    `table (key).column` where several keys lead to that table."""
    why: str | None = None


@dataclass(frozen=True)
class ColumnEffect:
    table: str
    column: str | None
    """None for how many rows there are, and when they came."""
    effect: float
    feature: str
    """The input from this column that counted most."""
    value: Any


@dataclass(frozen=True)
class Fidelity:
    """The prediction, scored again with other histories."""

    only_these_rows: float | None
    without_these_rows: float | None
    random_change: float | None
    """The mean size of the change when as many rows are removed at random."""
    exact: bool


@dataclass(frozen=True, repr=False)
class Explanation(_Result):
    table: str
    entity: dict[str, Any]
    cutoff: str
    meaning: str
    """What `prediction` is, such as "probability"."""
    prediction: float
    methods: list[str]
    rows: list[SourceRow]
    columns: list[ColumnEffect]
    fidelity: Fidelity | None
    history: dict[str, list[str]]
    """The times of the latest rows of each table."""
    item: dict[str, Any] | None = None
    kind: str = "explanation"


@dataclass(frozen=True, repr=False)
class Importance(_Result):
    """Each list holds `name`, `importance` (the mean size of its effect) and `share`, the largest first."""

    cutoff: str
    entities: int
    methods: list[str]
    tables: list[dict[str, Any]]
    columns: list[dict[str, Any]]
    relations: list[dict[str, Any]]
    kind: str = "importance"


@dataclass(frozen=True, repr=False)
class WhatIf(_Result):
    """`before` and `after` hold the columns that `predict` gives, or for a ranking the list."""

    table: str
    entity: dict[str, Any]
    cutoff: str
    changes: list[str]
    before: dict[str, Any]
    after: dict[str, Any]
    exact: bool
    caveat: str = field(default=NOT_CAUSAL)
    kind: str = "what_if"
