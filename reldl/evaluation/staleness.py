"""Whether a model still does what it did when it was tested."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from reldl.database.clock import Times
from reldl.evaluation.answers import MODEL, Answers
from reldl.evaluation.metrics import LOWER_IS_BETTER, beats
from reldl.tasks.cutoffs import show
from reldl.tasks.splits import is_random
from reldl.tasks.task import Task

MAX_PERIODS = 24
PERIOD_EXAMPLES = 30
ENOUGH_LATEST = 500
TOLERATED = 0.15
"""The share of its lead over a constant guess that a model may lose."""
STANDARD_ERRORS = 2.33
"""A fall of this many comes by chance once in a hundred times."""


def periods(task: Task, cutoffs: Times) -> list[np.ndarray]:
    """The positions at each cutoff, in order. Where cutoffs are many, or are single rows, neighbours are pooled."""
    if is_random(task) or not len(cutoffs):
        return []
    distinct, places = np.unique(cutoffs, return_inverse=True)
    most = MAX_PERIODS if task.horizon else int(np.clip(len(cutoffs) // PERIOD_EXAMPLES, 1, MAX_PERIODS // 2))
    groups = places * min(most, len(distinct)) // len(distinct)
    return [np.flatnonzero(groups == group) for group in np.unique(groups)]


def by_cutoff(task: Task, answers: Answers) -> list[dict[str, Any]]:
    """For each period, the model's scores and the baselines' main one."""
    return [
        {
            "cutoff": show(task, part.cutoffs.min()),
            "last_cutoff": show(task, part.cutoffs.max()),
            "examples": len(part),
            "metrics": part.scores(),
            "baselines": {name: {part.metric: _plain(part.main(name))} for name in part.baselines},
        }
        for part in (answers[places] for places in periods(task, answers.cutoffs))
    ]


def latest(answers: Answers, since: int) -> Answers:
    """The last cutoffs from `since` on, as few as have enough examples."""
    cutoffs = np.sort(answers.cutoffs[answers.cutoffs >= since])
    return answers[answers.cutoffs >= (cutoffs[-ENOUGH_LATEST:][0] if len(cutoffs) else since)]


def verdict(task: Task, now: Answers, trained: Mapping[str, Any], is_newer: bool) -> dict[str, Any]:
    """Compare some answers with the scorecard from training. `status` is "stale", "holds" or "unknown"."""
    metric, split = now.metric, "test" if "test" in trained["metrics"] else "val"
    then, score = trained["metrics"][split][metric], now.main()
    baselines = {name: scores[split][metric] for name, scores in trained["baselines"].items()}

    def answer(status: str, text: str) -> dict[str, Any]:
        return {"status": status, "verdict": text, "metric": metric, "score": _plain(score), "at_training": then}

    if not len(now):
        return answer("unknown", "Cannot tell if the model is stale: no example here is later than its own labels.")
    if then is None or np.isnan(score):
        return answer("unknown", f"Cannot tell if the model is stale: {metric} is undefined on labels of one class.")
    first, last = show(task, now.cutoffs.min()), show(task, now.cutoffs.max())
    when = "on these rows" if is_random(task) else f"at {last}" if first == last else f"from {first} to {last}"
    facts = f"{metric} is {score:.4g} {when}, against {then:.4g} when it was tested"

    draws = now.resampled()
    lead_then = _lead(metric, then, baselines.get("constant", 0))
    fall = lead_then - _lead(metric, score, now.main("constant") if "constant" in draws else 0)
    noise = STANDARD_ERRORS * np.std(_lead(metric, draws[MODEL], draws.get("constant", 0)))
    noise *= np.sqrt(1 + len(now) / trained["splits"][split]["examples"])  # the score from training is a sample's too
    if fall > max(noise, TOLERATED * lead_then, 1e-9):
        if metric in LOWER_IS_BETTER:
            facts += f" (a constant guess has {now.main('constant'):.4g}, and had {baselines['constant']:.4g})"
        return answer("stale", f"The model is stale: {facts}. Train it again.")
    for name in now.baselines:
        behind = beats(metric, now.main(name), score) and beats(metric, then, baselines.get(name))
        if behind and abs(now.main(name) - score) > STANDARD_ERRORS * np.std(draws[name] - draws[MODEL]):
            rival = f"the baseline {name} now beats it with {now.main(name):.4g}"
            return answer("stale", f"The model is stale: {facts}, and {rival}. Train it again.")
    if not is_newer:
        return answer("unknown", "Too early to tell if the model is stale: no labels are newer than its test.")
    if noise > lead_then:
        return answer("unknown", f"Too few examples to tell if the model is stale: {facts}.")
    chance = ", a fall that chance can explain" if fall > TOLERATED * lead_then else ""
    return answer("holds", f"The model holds up: {facts}{chance}.")


def _lead(metric: str, score: Any, constant: Any) -> Any:
    """Over a constant guess. Errors are taken as a ratio, so that a busy season alone does not look like decay."""
    return 1 - score / np.maximum(constant, 1e-12) if metric in LOWER_IS_BETTER else score - constant


def _plain(value: float) -> float | None:
    return None if np.isnan(value) else value
