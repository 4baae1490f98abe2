"""The sections that say how good a model is."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from reldl.evaluation.answers import MODEL, Answers, interval
from reldl.evaluation.metrics import LOWER_IS_BETTER
from reldl.evaluation.staleness import periods
from reldl.graph.graph import TemporalGraph
from reldl.html import Html, join, table, tag
from reldl.report import charts
from reldl.report.charts import Axis
from reldl.report.curves import contenders
from reldl.report.words import CONTENDERS, METRICS, counted, number
from reldl.tasks.cutoffs import show
from reldl.tasks.task import Task

HISTORY_GROUPS = 5


def comparison(answers: Answers) -> tuple[str, Html]:
    """A sentence on the model against the best baseline, and everyone's score with its interval."""
    draws, sign = answers.resampled(), -1 if answers.metric in LOWER_IS_BETTER else 1
    rows = [(CONTENDERS.get(name, name), answers.main(name), *interval(draws[name])) for name in answers.given]
    best = max(answers.baselines, key=lambda name: sign * answers.main(name))
    low, high = interval(sign * (draws[MODEL] - draws[best]))
    rival = f"the best simple rule, “{CONTENDERS.get(best, best).lower()}”, which scores {number(answers.main(best))}"
    if np.isnan(low):
        return "These cases all have one class, so the model cannot be compared with simple rules.", charts.ranges(rows)
    if low > 0:
        sentence = f"The model beats {rival}. Allowing for chance, its lead is {number(low)} to {number(high)}."
    elif high < 0:
        sentence = f"The model does worse than {rival}."
    else:
        sentence = f"The model cannot be told apart from {rival}: the difference may be chance."
    return sentence, charts.ranges(rows)


def all_scores(card: Mapping[str, Any], split: str) -> Html:
    names = [name for name in card["metrics"][split] if name in METRICS]
    scores = {MODEL: card["metrics"][split]} | {name: theirs[split] for name, theirs in card["baselines"].items()}
    rows = [[CONTENDERS.get(who, who), *(number(own[name]) for name in names)] for who, own in scores.items()]
    return tag("div", table(["", *(METRICS[name][0] for name in names)], rows, range(1, 9)), class_="scroll")


def coverage(reached: Mapping[str, Any]) -> tuple[str, str]:
    """A figure, and the words that follow it."""
    if "mean_width" in reached:
        where, size = "values fell in the model's", f"ranges, which were {number(reached['mean_width'])} wide"
    else:
        where, size = "answers were in the model's", f"shortlists, of {reached['mean_set_size']:.1f} answers"
    return f"{reached['covered']:.0%}", f"of real {where} {100 * reached['coverage']:g}% {size} on average"


def by_cutoff(task: Task, answers: Answers, trained: Mapping[str, Any]) -> Html | None:
    """The validation score from training leads in, so that even one cutoff has something to stand beside."""
    parts = [answers[places] for places in periods(task, answers.cutoffs)]
    if not parts:
        return None
    names = ["validation", *(show(task, part.cutoffs.min())[:10] for part in parts)]
    earlier = {MODEL: trained["metrics"]} | trained["baselines"]
    scores = {
        name: [earlier.get(name, {}).get("val", {}).get(answers.metric), *(part.main(name) for part in parts)]
        for name in answers.given
    }
    finding = "The first point is from the period on which the model's settings were chosen."
    return _scores_plot("Score by cutoff", finding, answers, Axis.steps("Cutoff", names), scores)


def by_history(graph: TemporalGraph, entity: str, answers: Answers) -> Html | None:
    sizes = history_sizes(graph, entity, answers)
    starts = np.unique(np.quantile(sizes, np.arange(HISTORY_GROUPS) / HISTORY_GROUPS, method="lower"))
    if len(starts) < 2:
        return None
    groups = [np.flatnonzero(np.searchsorted(starts, sizes, side="right") == i + 1) for i in range(len(starts))]
    names = ["\N{EN DASH}".join(dict.fromkeys([f"{sizes[g].min():,}", f"{sizes[g].max():,}"])) for g in groups]
    scores: dict[str, list[Any]] = {name: [answers[group].main(name) for group in groups] for name in answers.given}
    finding = (
        f"The model scores {number(scores[MODEL][0])} where it knows least, "
        f"and {number(scores[MODEL][-1])} where it knows most."
    )
    axis = Axis.steps("Linked rows by the cutoff", names, HISTORY_GROUPS)
    return _scores_plot("Score by amount of history", finding, answers, axis, scores)


def history_sizes(graph: TemporalGraph, entity: str, answers: Answers) -> np.ndarray:
    """For each example, the rows that referred to its entity by its cutoff."""
    sizes = np.zeros(len(answers), dtype=np.int64)
    for link in (graph.link(step) for step in graph.steps(entity) if step.down):
        first = link.starts[answers.rows]
        low, high = first, link.starts[answers.rows + 1]
        while (open_ := low < high).any():  # a binary search in every history at once
            middle = (low + high) // 2
            known = open_ & (link.times[np.minimum(middle, len(link.times) - 1)] <= answers.cutoffs)
            low, high = np.where(known, middle + 1, low), np.where(known, high, np.minimum(middle, high))
        sizes += low - first
    return sizes


def drift(entries: list[dict[str, Any]]) -> Html | None:
    if not entries:
        return None
    if not (drifted := [entry for entry in entries if entry["drifted"]]):
        return tag("p", f"No input has drifted since training ({counted(len(entries), 'column')} checked).")
    rows = [[".".join(filter(None, [entry["table"], entry["column"]])), entry["change"]] for entry in drifted[:8]]
    lead = tag("p", f"Drift since training shows in {counted(len(drifted), 'input')}, and most here:")
    return join(lead, tag("div", table(["Input", "At training, and now"], rows), class_="scroll"))


def _scores_plot(title: str, finding: str, answers: Answers, x: Axis, scores: Mapping[str, list[Any]]) -> Html:
    lines = {name: np.array(values, dtype=float) for name, values in scores.items()}
    series = contenders(lines)
    return charts.plot(title, finding, x, Axis.over(METRICS[answers.metric][0], list(lines.values())), series)
