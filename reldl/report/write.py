"""From a model and a source to a report on disk."""

from collections.abc import Iterable
from pathlib import Path

from reldl.connectors.dispatch import SourceLike
from reldl.database.clock import TimeLike
from reldl.errors import SourceError, TaskError
from reldl.files import replacing
from reldl.models import requests
from reldl.models.learner import Problem, Resources
from reldl.models.model import Model
from reldl.models.review import Review, review
from reldl.notes import note
from reldl.report import reasons
from reldl.report.page import render
from reldl.tasks.cutoffs import data_span
from reldl.tasks.splits import is_random


def write_report(
    model: Model,
    source: SourceLike,
    path: Path,
    at: TimeLike | Iterable[TimeLike] | None,
    coverage: float | None,
    data_end: TimeLike | None,
    resources: Resources,
) -> None:
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise SourceError(f"Cannot write {path}: a report is one file whose name ends in .html.")
    if coverage is not None:
        model._records.calibration_for(coverage, model._description.target.kind)
    problem = model._bind(source, resources.threads)
    reviewed = _reviewed(model, problem, at, coverage, data_end, resources)
    explained = reasons.sections(model._learner, problem, reviewed.answers if reviewed else None, resources)
    page = render(model._description, problem, reviewed, explained)
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


def _reviewed(
    model: Model,
    problem: Problem,
    at: TimeLike | Iterable[TimeLike] | None,
    coverage: float | None,
    data_end: TimeLike | None,
    resources: Resources,
) -> Review | None:
    """None where a refit has learned from every label that there is."""
    described, task = model._description, problem.task
    may_have_none = at is None and described.results.get("refit")
    data_span(task, data_end)  # so that a wrong --data-end is not taken for a lack of labels
    try:
        examples = requests.examples_to_evaluate(
            task, at, data_end, described.labels_until, described.every, described.seed
        )
    except TaskError:
        if not may_have_none:
            raise
        examples = None
    if examples is None or (may_have_none and is_random(task)):
        note("The model has learned from all of these labels, so the report has the scores stored at training.")
        return None
    found = review(described, model._learner, model._records, problem, examples, coverage, resources)
    if not len(found.answers):
        raise TaskError("No example at those cutoffs has a true item, so there is nothing to score. Change --at.")
    return found
