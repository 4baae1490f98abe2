"""What a ranker reads from the tables' own columns: the kinds of an item, an event's numbers, and exact aggregates."""

import copy
from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from reldl.aggregates.features import FeatureSet
from reldl.aggregates.parts import Index, Request
from reldl.database import rules
from reldl.database.database import Rows
from reldl.graph.graph import Step
from reldl.inputs.columns import Floats, as_floats
from reldl.inputs.values import column_values
from reldl.ranking.interactions import Interactions
from reldl.schemas.schema import ColumnType

MAX_GROUPINGS, MAX_NUMBERS = 5, 3


class Traits(BaseModel):
    """Chosen from the schema and from the events up to a cutoff. Columns that are filled in later are passed over."""

    groupings: list[str | Step]
    """Columns and parents that several items share, the finest first."""
    numbers: list[str]
    """Columns of the events."""

    @classmethod
    def choose(cls, interactions: Interactions, cutoff: int) -> Self:
        graph, items, schema = interactions.graph, interactions.items, interactions.graph.db.schema

        def columns(table: str, kind: ColumnType) -> list[str]:
            described = schema.tables[table].columns
            return [c for c in graph.columns(table) if described[c].type is kind and not rules.gate(schema, table, c)]

        parents = [step for step in graph.steps(items) if not step.down and not schema.tables[step.parent].dated]
        parents = [step for step in parents if not any(rules.gate(schema, items, c) for c in step.columns)]
        met = np.unique(interactions.unfiltered.until(cutoff)[1])
        options: list[str | Step] = [*columns(items, ColumnType.CATEGORY), *columns(items, ColumnType.TEXT), *parents]
        sizes = {option: len(np.unique(_codes(interactions, option)[met])) for option in options}
        groupings = sorted((o for o in options if 1 < sizes[o] <= len(met) / 2), key=lambda o: -sizes[o])
        numbers = columns(interactions.event_table, ColumnType.NUMBER)
        return cls(groupings=groupings[:MAX_GROUPINGS], numbers=numbers[:MAX_NUMBERS])

    def read(self, interactions: Interactions) -> tuple[list[Rows], Floats]:
        """The groups as `Signals` takes them, and the numbers as `Habits` does."""
        numbers = np.empty((len(interactions.event_rows), len(self.numbers)), dtype=np.float32)
        for j, column in enumerate(self.numbers):
            values = as_floats(column_values(interactions.graph.db, interactions.event_table, column))
            numbers[:, j] = np.nan_to_num(values[interactions.event_rows]).clip(-1e30, 1e30)
        return [_codes(interactions, grouping) for grouping in self.groupings], numbers


def item_index(index: Index, items: str) -> Index:
    """For the aggregates of the items, with the same graph and horizon."""

    def make() -> Index:
        task = copy.copy(index.task)
        task.entity = items
        return Index(index.graph, task, {"columns": index.columns})

    return index.keep("items", make)


def only(features: FeatureSet, index: Index, kept: Sequence[int]) -> FeatureSet:
    """Some of the features, without the parts that give none of them."""
    names, none = [features.names[i] for i in kept], np.empty(0, dtype=np.int64)
    request = Request(index, none, none, features.unit)
    parts = [part for part in features.parts if any(feature.name in names for feature, _ in part.compute(request))]
    categorical = [place for place, i in enumerate(kept) if i in features.categorical]
    return FeatureSet(unit=features.unit, parts=parts, names=names, categorical=categorical)


def _codes(interactions: Interactions, grouping: str | Step) -> Rows:
    if isinstance(grouping, Step):
        return interactions.graph.link(grouping).parents.astype(np.int64)
    values = column_values(interactions.graph.db, interactions.items, grouping)
    return pd.factorize(values.to_pandas(), sort=True)[0].astype(np.int64)
