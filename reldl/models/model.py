"""A trained model, as users hold it."""

from collections.abc import Iterable, Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

from reldl import __version__
from reldl.connectors.connect import connect_for_model
from reldl.connectors.dispatch import SourceLike
from reldl.database.clock import TimeLike
from reldl.database.database import Database
from reldl.database.implied import origins
from reldl.errors import ModelError
from reldl.evaluation.display import scorecard_html
from reldl.evaluation.scorecard import Scorecard
from reldl.models import requests, stages
from reldl.models.folder import Description, damaged, read_folder, with_id, write_folder
from reldl.models.learner import Learner, Problem, Resources
from reldl.models.recommenders import serving
from reldl.models.recommenders.base import Recommender, interactions_of, list_length
from reldl.models.records import Records
from reldl.models.registry import learner_class
from reldl.models.requests import Asked
from reldl.models.review import review
from reldl.notes import collecting, note
from reldl.ranking.lists import Wanted
from reldl.schemas.file import read_schema
from reldl.schemas.schema import Schema
from reldl.tasks.bind import bind_task
from reldl.tasks.cutoffs import show
from reldl.tasks.table import example_frame
from reldl.tasks.task import Examples, Kind

BATCH = 65_536
"""Entities are scored this many at a time."""


class Model:
    """What `reldl.fit` and `reldl.load` return. It reads any source through the schema it was trained with."""

    def __init__(
        self, description: Description, learner: Learner | Recommender, records: Records | None = None
    ) -> None:
        self._description = description if description.id else with_id(description, *learner.dump())
        self._learner = learner
        self._records = records or Records()
        self._schema = read_schema(description.database)
        self._last: tuple[Database, Problem] | None = None
        self._loading: tuple[str | None, bool] = (None, False)
        """A command's --memory and --reuse. In Python, `connect` takes them."""

    def __repr__(self) -> str:
        return f"<Model {self._description.model}: {self._description.results['task']}>"

    def _repr_html_(self) -> str:
        return scorecard_html(self.metrics, f"Model {self.id}: {self._description.target.kind}")

    @property
    def id(self) -> str:
        """Names this fit. It is the same after saving and loading, and differs for a fit that learned otherwise."""
        return self._description.id

    @property
    def metrics(self) -> dict[str, Any]:
        """Scores under "metrics" and "baselines", by split. `metrics["test"]` is short for the model's on test."""
        return Scorecard(**self._description.results)

    @property
    def schema(self) -> Schema:
        """The tables and columns that a source must have."""
        return self._schema

    def predict(
        self,
        source: SourceLike,
        at: TimeLike | None = None,
        entities: Any = None,
        *,
        coverage: float | None = None,
        reasons: int | None = None,
        exclude_seen: bool = False,
        items_where: str | None = None,
        data_end: TimeLike | None = None,
        max_staleness: str | int | None = None,
        seed: int | None = None,
        device: str = "auto",
        threads: int | None = None,
    ) -> pd.DataFrame:
        """One row for each entity: its key, `cutoff`, `prediction`, and `p_<class>` for a multiclass task.

        A ranking has a row for each place on each entity's list: its key, `cutoff`, the item, `rank` and `score`.

        Args:
            source: A `Database`, or anything that `reldl.connect` takes.
            at: The cutoff, or "now". By default, the end of the data.
            entities: Keys to predict for; tuples for a composite key. By default, all that pass the task's WHERE.
            coverage: A share such as 0.9. Adds `lower` and `upper`, or `prediction_set`, to hold that share of labels.
            reasons: Adds so many of `reason_1`, `reason_1_effect` and so on: what moved each prediction most.
            exclude_seen: For a ranking, leave out the items that the entity has had by the cutoff.
            items_where: For a ranking, a condition that items must pass, such as "products.stock > 0".
            data_end: Where the data is complete up to, if not at its last row.
            max_staleness: Fail if the data ends longer ago than this, such as "2 days".
            seed: For a model that draws random numbers as it predicts. By default, the seed that it was trained with.
        """
        asked = Asked(at, entities, data_end, max_staleness, coverage, exclude_seen, items_where, reasons)
        with collecting():
            frames = list(self._batches(source, asked, self._resources(seed, device, threads)))
        return frames[0] if len(frames) == 1 else pd.concat(frames, ignore_index=True)

    def _batches(self, source: SourceLike, asked: Asked, resources: Resources) -> Iterator[pd.DataFrame]:
        """The rows of `predict`, for a bounded number of entities at a time. There is at least one batch."""
        target = self._description.target
        if target.kind is not Kind.RANKING and (asked.exclude_seen or asked.items_where is not None):
            raise ModelError(f"--exclude-seen and --items-where are for rankings, and this task is {target.kind}.")
        if asked.coverage is not None:
            self._records.calibration_for(asked.coverage, target.kind)
        problem = self._bind(source, resources.threads)
        task = problem.task
        time = requests.prediction_time(task, asked.at, asked.data_end, asked.max_staleness)
        time = stages.agreed_time(self.id, task, time)
        examples = (
            task.to_predict(time) if asked.entities is None else requests.chosen_entities(task, asked.entities, time)
        )
        if not len(examples):
            cause = "passes the task's WHERE" if task.horizon else "lacks the value and passes the task's WHERE"
            note(f"There is nothing to predict: no row of {task.entity} {cause} at {show(task, time)}.")
        elif task.horizon and time < self._description.labels_until:
            note(f"The model has learned from later labels, up to {show(task, self._description.labels_until)}.")
        if target.kind is Kind.REGRESSION:
            note(f"Each prediction is a {target.meaning}.")
        allowed = serving.allowed_items(problem, source, asked.items_where, time)

        # Which of the source's columns each key column holds, so that a table of predictions can take its type.
        table = origin.table if (origin := origins(task.db).get(task.entity)) else task.entity
        key = task.db.schema.tables[task.entity].primary_key
        for start in range(0, max(len(examples), 1), BATCH):
            some = examples[start : start + BATCH]
            if isinstance(self._learner, Recommender):
                wanted = Wanted(list_length(problem), asked.exclude_seen, allowed)
                frame = serving.ranking_frame(stages.ranking_in_shares(self._learner), problem, some, wanted, resources)
            else:
                frame = self._frame(self._learner, problem, some, asked.coverage, resources)
            if asked.reasons is not None:
                frame = _explaining().with_reasons(self._learner, problem, resources, some, frame, asked.reasons)
            entity_keys = {name: (table, column) for name, column in zip(frame.columns, key, strict=False)}
            frame.attrs.update(keys=entity_keys | frame.attrs.get("keys", {}), prediction=target.meaning)
            yield frame

    def explain(
        self,
        source: SourceLike,
        entity: Any = None,
        at: TimeLike | None = None,
        *,
        item: Any = None,
        top: int = 5,
        fast: bool = False,
        seed: int | None = None,
        device: str = "auto",
        threads: int | None = None,
    ) -> Any:
        """The `top` rows and the columns behind an entity's prediction, or with no entity their overall importance.

        For a ranking, it explains `item`, by default the first on the list. `fast` uses gradients and decision paths.
        The result prints as text, shows in a notebook, and has `to_dict()`.
        """
        with collecting():
            problem, resources = self._bind(source, threads), self._resources(seed, device, threads)
            return _explaining().explain(self._learner, problem, resources, entity, at, item, top, fast)

    def what_if(
        self,
        source: SourceLike,
        entity: Any,
        at: TimeLike | None = None,
        *,
        remove: str | Iterable[str] = (),
        change: Mapping[str, Any] | None = None,
        seed: int | None = None,
        device: str = "auto",
        threads: int | None = None,
    ) -> Any:
        """An entity's prediction `before` and `after` some changes to the data. This is not causal.

        Args:
            remove: Rows as an explanation names them, such as "orders:1001". Their details go with them.
            change: New values, such as {"plan": "pro", "orders:1001.total": 20}. A bare name is the entity's column.
        """
        with collecting():
            problem, resources = self._bind(source, threads), self._resources(seed, device, threads)
            return _explaining().what_if(self._learner, problem, resources, entity, at, remove, change or {})

    def evaluate(
        self,
        source: SourceLike,
        at: TimeLike | Iterable[TimeLike] | None = None,
        *,
        coverage: float | None = None,
        data_end: TimeLike | None = None,
        seed: int | None = None,
        device: str = "auto",
        threads: int | None = None,
    ) -> dict[str, Any]:
        """Scores beside the baselines', as in `metrics`, under "test".

        By default it takes every cutoff that comes after the labels the model learned from. The result also has
        "by_cutoff", a verdict under "staleness", the input columns under "drift" with the most changed first, and under
        "uncertainty" what intervals or sets reached at `coverage`, which is 0.9 by default.
        """
        described = self._description
        resources = self._resources(seed, device, threads)
        if coverage is not None:
            self._records.calibration_for(coverage, described.target.kind)
        with collecting():
            problem = self._bind(source, resources.threads)
            task = problem.task
            examples = requests.examples_to_evaluate(
                task, at, data_end, described.labels_until, described.every, described.seed
            )
            return review(described, self._learner, self._records, problem, examples, coverage, resources).card

    def report(
        self,
        source: SourceLike,
        path: str | Path = "report.html",
        at: TimeLike | Iterable[TimeLike] | None = None,
        *,
        coverage: float | None = None,
        data_end: TimeLike | None = None,
        seed: int | None = None,
        device: str = "auto",
        threads: int | None = None,
    ) -> None:
        """Write one HTML file on what the model predicts, how well, and why. It scores what `evaluate` would."""
        from reldl.report.write import write_report

        resources = self._resources(seed, device, threads)
        with collecting():
            write_report(self, source, Path(path).expanduser(), at, coverage, data_end, resources)

    def similar_items(
        self,
        source: SourceLike,
        items: Any,
        at: TimeLike | None = None,
        *,
        top: int | None = None,
        items_where: str | None = None,
        device: str = "auto",
        threads: int | None = None,
    ) -> pd.DataFrame:
        """For a ranking model, the items most like each given one: its key, `cutoff`, the other, `rank` and `score`.

        The score is the cosine of the two items' `embeddings`. `top` is the task's own k by default.
        """
        model = serving.with_vectors(self._learner, self._description.model)
        if top is not None and top < 1:
            raise ModelError(f"`top` is how many items to list, so it cannot be {top}.")
        with collecting():
            problem, resources = self._bind(source, threads), self._resources(None, device, threads)
            time = requests.prediction_time(problem.task, at, None, None)
            asked = requests.chosen_rows(problem.task, interactions_of(problem).items, items, time)
            wanted = Wanted(
                top or list_length(problem), allowed=serving.allowed_items(problem, source, items_where, time)
            )
            return serving.similar_frame(model, problem, asked, time, wanted, resources)

    def embeddings(
        self,
        source: SourceLike,
        of: str = "items",
        at: TimeLike | None = None,
        *,
        device: str = "auto",
        threads: int | None = None,
    ) -> pd.DataFrame:
        """A ranking model's vectors of its "items" or its "entities": the key, `cutoff`, `embedding_0` and so on."""
        model = serving.with_vectors(self._learner, self._description.model)
        if of not in ("items", "entities"):
            raise ModelError(f"There are embeddings of items and of entities, and none of {of!r}.")
        with collecting():
            problem, resources = self._bind(source, threads), self._resources(None, device, threads)
            time = requests.prediction_time(problem.task, at, None, None)
            if of == "items":
                return serving.item_vector_frame(model, problem, time, resources)
            examples = problem.task.to_predict(time)
            vectors = model.embed_entities(problem, examples, resources)
            return example_frame(problem.task, examples, serving.vector_columns(vectors))

    def save(self, path: str | Path) -> None:
        """Write the model as a folder, whole or not at all. An earlier model there is replaced."""
        state, files = self._learner.dump()
        write_folder(path, self._description, state, files | self._records.dump(), writer=f"reldl {__version__}")

    def _frame(
        self, learner: Learner, problem: Problem, examples: Examples, coverage: float | None, resources: Resources
    ) -> pd.DataFrame:
        """The output rows for one batch of examples."""
        target = problem.target
        predictions = target.bound(learner.predict(problem, examples, resources))
        columns = target.columns(predictions)
        if coverage is not None:
            calibration = self._records.calibration_for(coverage, target.kind)
            columns |= calibration.columns(learner, problem, examples, predictions, coverage, resources)
        return example_frame(problem.task, examples, columns)

    def _resources(self, seed: int | None, device: str, threads: int | None) -> Resources:
        return Resources(self._description.seed if seed is None else seed, device, threads)

    def _bind(self, source: SourceLike, threads: int | None) -> Problem:
        """A `Database` never changes, so the graph of the last one is kept for the next call."""
        if self._last and self._last[0] is source:
            return self._last[1]
        task = bind_task(connect_for_model(source, self._schema, threads, *self._loading), self._description.task)
        problem = Problem.of(task, self._description.target)
        left_out, tables = self._description.results.get("left_out", ()), self._schema.tables
        problem.graph.hidden |= {(t, c) for t in tables for c in tables[t].columns if f"{t}.{c}" in left_out}
        self._last = (source, problem) if isinstance(source, Database) else None
        return problem


def _explaining() -> Any:
    """Explanations are built on models, so they are loaded by name, as learners are."""
    return import_module("reldl.explain.requests")


def load_model(path: str | Path) -> Model:
    description, state, files = read_folder(path)
    learner = learner_class(description.model, description.target.kind)
    try:
        if issubclass(learner, Recommender):
            return Model(description, learner.restore(state, files), Records.restore(files))
        return Model(description, learner.restore(description.target, state, files), Records.restore(files))
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise damaged(path, "its manifest does not fit its weights") from error
