"""Features of one row: the entity itself, a parent of it, the latest row of a history, or a parent of that."""

from typing import Literal

import numpy as np

from reldl.aggregates.measures import Measure
from reldl.aggregates.parts import Feature, Output, Part, Request
from reldl.database import clock
from reldl.database.clock import DAY
from reldl.graph.plan import Path


class Row(Part):
    kind: Literal["row"] = "row"
    table: str
    path: Path
    measures: list[Measure]

    def compute(self, request: Request) -> Output:
        index, db = request.index, request.index.graph.db
        reached = request.follow(self.path)
        there = np.flatnonzero(reached >= 0)
        rows, cutoffs = reached[there], request.cutoffs[there]

        def output(name: str, values: np.ndarray, measure: Measure | None = None) -> tuple[Feature, np.ndarray]:
            column = np.full(len(reached), np.nan)
            column[there] = values
            categories = measure.values if measure and measure.kind == "code" else None
            return Feature(name + self.suffix, self.table, measure and measure.column, self.path, categories), column

        if db.schema.tables[self.table].dated and not (self.path and self.path[-1].down):
            yield output(f"{self.table} age in days", (cutoffs - db.times(self.table)[rows]) / DAY)
        for measure in self.measures:
            values, name = index.columns.reader(self.table, measure)(rows), measure.label(self.table)
            if measure.kind == "date":
                values, name = cutoffs / DAY - values, f"days since {name}"
            if (revealed := db.reveals(self.table, measure.column)) is not None:
                values = np.where(revealed[rows] <= cutoffs, values, 0 if measure.is_flag else np.nan)
            yield output(name, values, measure)


class Calendar(Part):
    """Where the cutoff falls in the day, week or year. Training must have seen the whole cycle more than once."""

    kind: Literal["calendar"] = "calendar"
    table: str
    fields: list[Literal["hour", "day_of_week", "day_of_year"]]

    def compute(self, request: Request) -> Output:
        local = clock.wall_clock(request.cutoffs, request.index.graph.db.schema.timezone)
        for name in self.fields:
            yield Feature(f"cutoff {name.replace('_', ' ')}", self.table), np.asarray(getattr(local, name), dtype=float)
