"""Puts examples to a fitted model of any kind, and scores its answers beside the baselines'."""

from functools import partial

from reldl.evaluation.baselines import baselines
from reldl.evaluation.scorecard import Scorecard
from reldl.models.learner import Learner, Problem, Resources
from reldl.models.recommenders.base import Recommender, interactions_of, list_length
from reldl.ranking.baselines import BASELINES
from reldl.ranking.judge import Judge
from reldl.ranking.lists import Ranked, Wanted
from reldl.tasks.target import Predictions
from reldl.tasks.task import Examples


def answer(
    learner: Learner | Recommender, problem: Problem, examples: Examples, resources: Resources
) -> Predictions | Ranked:
    if isinstance(learner, Recommender):
        return learner.recommend(problem, examples, Wanted(list_length(problem)), resources)
    return problem.target.bound(learner.predict(problem, examples, resources))


def score_split(
    card: Scorecard,
    split: str,
    learner: Learner | Recommender,
    problem: Problem,
    examples: Examples,
    resources: Resources,
    *,
    guess: Predictions,
    history: Examples,
) -> Predictions | Ranked:
    """Returns the answers, scored if the examples have labels. `guess` and `history` are for a learner's baselines."""
    answers, task, target = answer(learner, problem, examples, resources), problem.task, problem.target
    if not len(examples.labels):
        return answers
    if not isinstance(answers, Ranked):
        card.add(split, target, examples, answers, baselines(task, target, guess, history, examples))
        return answers
    assert isinstance(learner, Recommender)
    judge = Judge(interactions := interactions_of(problem), examples, list_length(problem))
    ours = judge.scores(partial(learner.recommend, problem, examples, resources=resources), answers)
    theirs = {name: judge.scores(partial(lists, interactions, examples)) for name, lists in BASELINES.items()}
    card.record(split, "map", ours, theirs)
    return answers
