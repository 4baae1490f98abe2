"""The sections that say why: importance, and a few predictions explained."""

from dataclasses import replace

import numpy as np

from reldl.evaluation.answers import MODEL, Answers
from reldl.explain import display, ranking
from reldl.explain import entity as learners
from reldl.html import Html, join, tag
from reldl.models.learner import Learner, Problem, Resources
from reldl.models.recommenders.base import Recommender, list_length
from reldl.ranking.lists import Wanted
from reldl.report import charts
from reldl.report.words import counted, number
from reldl.tasks.cutoffs import show
from reldl.tasks.task import Examples, Kind

SAMPLE = 300
ROWS, BARS = 3, 8
CAVEAT = "These are the model's reasons, which need not be causes."


def sections(
    learner: Learner | Recommender, problem: Problem, answers: Answers | None, resources: Resources
) -> list[tuple[str, Html]]:
    """On the scored examples, or else on those that a prediction at the end of the data covers."""
    task = problem.task
    if answers is None:
        end = task.span().end
        found = task.to_predict(end) if task.horizon else task.all_labelled(end)
        examples = Examples.unlabelled(found.rows, found.cutoffs).sample(SAMPLE)
    else:
        answers = answers[answers.cutoffs == answers.cutoffs.max()] if task.horizon else answers
        examples = Examples.unlabelled(answers.rows, answers.cutoffs)
    if not len(examples):
        return []
    if isinstance(learner, Recommender):
        return _lists(learner, problem, examples, answers, resources)
    given = answers.given[MODEL] if answers else learner.predict(problem, examples, resources)
    order = np.argsort(given.max(axis=1) if given.ndim > 1 else given, kind="stable")
    titles = ("A sure prediction", "An unsure one") if given.ndim > 1 else ("A high prediction", "A low prediction")
    cases = [
        tag("p", "The past rows that moved a prediction most. On its timeline, orange raised it and blue lowered it.")
    ]
    for title, place in zip(titles, order[[len(order) * 19 // 20, len(order) // 20]], strict=True):
        explained = learners.explain(learner, problem, examples[place : place + 1], ROWS, True, resources)
        explained = replace(explained, columns=explained.columns[:ROWS])
        outcome = f" (in fact: {_outcome(problem, answers.truth[place])})" if answers else ""
        cases.append(join(tag("h3", title, outcome), display.html(explained.to_dict())))
    return [("What drives it", _importance(learner, problem, examples, resources)), ("Sample cases", join(cases))]


def _importance(learner: Learner, problem: Problem, examples: Examples, resources: Resources) -> Html:
    cutoff = show(problem.task, examples.cutoffs.max())
    found = learners.importance(learner, problem, examples.sample(SAMPLE), cutoff, True, resources)
    figures = [
        tag("div", tag("h3", title), charts.bars([(e["name"], e["share"]) for e in lines[:BARS]], "{:.0%}".format))
        for title, lines in (("By column", found.columns), ("By table", found.tables))
    ]
    lead = f"Each input's share of what moves the predictions, over {counted(found.entities, 'case')}. {CAVEAT}"
    return join(tag("p", lead), tag("div", figures, class_="figures"))


def _lists(
    learner: Recommender, problem: Problem, examples: Examples, answers: Answers | None, resources: Resources
) -> list[tuple[str, Html]]:
    """A recommender has no importance by column, so this adds up the evidence behind the first item of each list."""
    places = np.sort(np.random.default_rng(0).permutation(len(examples))[:SAMPLE])
    firsts = learner.recommend(problem, examples[places], Wanted(list_length(problem)), resources).items[:, 0]
    places, firsts = places[firsts >= 0], firsts[firsts >= 0]
    if not len(places):
        return []
    _, shares, kinds = ranking.evidence(
        problem, int(examples.cutoffs[0]), examples.rows[places], firsts, ranking.EVENTS
    )
    totals = np.bincount(kinds.ravel(), shares.ravel(), len(ranking.KINDS)) / len(places)
    rows = [(f"Past rows: {kind}", float(total)) for kind, total in zip(ranking.KINDS, totals, strict=True)]
    rows.append(("No related past row", max(1 - float(totals.sum()), 0)))
    lead = (
        f"What links the first item of a list to the entity's own past, over {counted(len(places), 'list')}. "
        "It is read from the items' likeness in the data, and not from inside the model."
    )
    cases = []
    for place in np.unique(places[[len(places) // 3, 2 * len(places) // 3]]):
        explained = ranking.explain(learner, problem, examples[place : place + 1], None, ROWS, True, resources)
        outcome = f" (in fact: {'right' if answers.given[MODEL][place, 0] else 'wrong'})" if answers else ""
        cases.append(join(tag("h3", "The first item of a list", outcome), display.html(explained.to_dict())))
    return [("What drives it", join(tag("p", lead), charts.bars(rows, "{:.0%}".format))), ("Sample cases", join(cases))]


def _outcome(problem: Problem, label: float) -> str:
    if problem.task.kind is Kind.MULTICLASS:
        return str(problem.target.classes[int(label)]) if label >= 0 else "a new class"
    return number(label) if problem.task.kind is Kind.REGRESSION else "yes" if label else "no"
