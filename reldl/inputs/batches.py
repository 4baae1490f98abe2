"""Turns examples into what the network reads: a sampled tree of encoded rows."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import BaseModel

from reldl.database.clock import Times
from reldl.database.database import Rows
from reldl.graph.graph import TemporalGraph
from reldl.graph.sampler import Branch, Level, Sampler, Strategy
from reldl.inputs.ages import AGE_WIDTH, RANK_WIDTH, encode_ages, encode_ranks
from reldl.inputs.columns import Floats
from reldl.inputs.rows import RowInputs, TableEncoder, encoded_table
from reldl.notes import note


class Layout(BaseModel):
    """Everything that fixes the shape of a batch. A saved model holds one."""

    entity: str
    plan: tuple[Branch, ...]
    tables: dict[str, TableEncoder]
    dated: list[str]
    time_unit: int
    sampling: Strategy = "latest"
    lookback: int | None = None

    @classmethod
    def fit(
        cls,
        graph: TemporalGraph,
        entity: str,
        plan: tuple[Branch, ...],
        until: int,
        time_unit: int,
        sampling: Strategy = "latest",
        lookback: int | None = None,
        text_model: str | None = None,
    ) -> "Layout":
        names = sorted({entity, *_tables(plan)})
        tables = {name: TableEncoder.fit(graph, name, until, text_model) for name in names}
        if text_model and not any(c.kind == "sentence" for t in tables.values() for c in t.columns.values()):
            note(f"The network reads no column of type text, so {text_model} is not used. `reldl inspect` shows types.")
        dated = [name for name in names if graph.db.schema.tables[name].dated]
        return cls(
            entity=entity,
            plan=plan,
            tables=tables,
            dated=dated,
            time_unit=time_unit,
            sampling=sampling,
            lookback=lookback,
        )

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()

    def position_width(self, table: str) -> int:
        return RANK_WIDTH + AGE_WIDTH if table in self.dated else 0


@dataclass(frozen=True)
class Batch:
    """One level of the tree, with the levels below it."""

    level: Level
    columns: RowInputs
    positions: Floats
    """[rows, position_width]: age and rank. Rows without a time have neither."""
    below: tuple["Batch", ...]


class Batcher:
    def __init__(self, graph: TemporalGraph, layout: Layout) -> None:
        self._sampler, self._layout, db = Sampler(graph, layout.sampling, layout.lookback), layout, graph.db
        self._tables = {name: encoded_table(db, name, encoder) for name, encoder in layout.tables.items()}

    def __call__(self, rows: Rows, cutoffs: Times) -> Batch:
        return self._encode(self._sampler.sample(self._layout.entity, rows, cutoffs, self._layout.plan))

    def _encode(self, level: Level) -> Batch:
        positions = np.empty((len(level.rows), 0), dtype=np.float32)
        if level.table in self._layout.dated:
            times = self._sampler.graph.db.times(level.table)[level.rows]
            ages = encode_ages(np.minimum(times, level.cutoffs), level.cutoffs, self._layout.time_unit)
            positions = np.concatenate([ages, encode_ranks(level.ranks)], axis=1)
        columns = self._tables[level.table].at(level.rows, level.cutoffs)
        return Batch(level, columns, positions, tuple(map(self._encode, level.below)))


def _tables(plan: Sequence[Branch]) -> Iterator[str]:
    for branch in plan:
        yield branch.step.end
        yield from _tables(branch.branches)
