"""The charts that suit each kind of task, and the one plain figure that sums them up."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from sklearn.metrics import precision_recall_curve, roc_curve

from reldl.evaluation.answers import MODEL, Answers
from reldl.html import Html, table, tag
from reldl.report.charts import Axis, Series, figure, plot
from reldl.report.words import CONTENDERS, counted, number
from reldl.tasks.target import Target
from reldl.tasks.task import Kind

TOP_SHARE = 0.1
CLASSES_SHOWN = 6


class Curves(NamedTuple):
    headline: tuple[str, str]
    """A figure, and the words that follow it."""
    figures: list[Html]


def curves(answers: Answers, target: Target) -> Curves:
    draw = {Kind.BINARY: _binary, Kind.MULTICLASS: _multiclass, Kind.REGRESSION: _regression, Kind.RANKING: _ranking}
    return draw[answers.kind](answers, target)


def contenders(lines: Mapping[str, np.ndarray]) -> list[Series]:
    """A series for the model and for each baseline, over 0, 1, 2 and so on."""
    fixed, others = {MODEL: "c0", "constant": "guide"}, iter(("c1", "c2", "c3"))
    return [
        Series(
            CONTENDERS.get(name, name),
            np.arange(len(y)),
            y,
            fixed.get(name) or next(others),
            "line" if len(y) > 25 else "both",
        )
        for name, y in lines.items()
    ]


def gains(values: np.ndarray, predictions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The share of cases from the highest prediction down, and the share of the total that they hold.

    Equal predictions enter together, so that their order in the table earns nothing.
    """
    _, groups, sizes = np.unique(-predictions, return_inverse=True, return_counts=True)
    return np.r_[0, sizes.cumsum()] / len(values), np.r_[0, np.bincount(groups, values).cumsum()] / values.sum()


def _gains(values: np.ndarray, predictions: np.ndarray, what: str) -> tuple[str, Html]:
    taken, held = gains(values, predictions)
    top = f"{np.interp(TOP_SHARE, taken, held):.0%}"
    series = [Series("This model", taken, held), Series("Picking at random", [0, 1], [0, 1], "guide")]
    finding = f"The top {TOP_SHARE:.0%} hold {top} of {what}, and the top half {np.interp(0.5, taken, held):.0%}."
    drawn = plot("Gains", finding, Axis.shares("Cases, highest prediction first"), Axis.shares("Share reached"), series)
    return top, drawn


def _roc(labels: np.ndarray, chances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return roc_curve(labels, chances)[:2]


def _tenths(order_by: np.ndarray, *values: np.ndarray) -> list[np.ndarray]:
    """Means in groups of equal size."""
    groups = np.array_split(np.argsort(order_by, kind="stable"), int(np.clip(len(order_by) // 20, 1, 10)))
    return [np.array([column[group].mean() for group in groups]) for column in (order_by, *values)]


def _calibration(chances: np.ndarray, happened: np.ndarray, x_title: str, y_title: str) -> Html:
    said, found = _tenths(chances, happened)
    most = max(said.max(), found.max())
    finding = (
        f"The stated chance and the real rate differ by {100 * np.abs(said - found).mean():.1f} points on average."
    )
    x, y = Axis.shares(x_title, most), Axis.shares(y_title, most)
    series = [Series("This model", said, found, marks="both"), Series("Perfect", [0, x.high], [0, x.high], "guide")]
    return plot("Calibration", finding, x, y, series)


def _binary(answers: Answers, _: Target) -> Curves:
    labels, chances = answers.truth, answers.given[MODEL]
    calibration = _calibration(chances, labels, "Predicted chance", "Share that were a yes")
    if labels.min() == labels.max():
        return Curves((f"{labels.mean():.0%}", "of the cases were a yes, so there is nothing to rank"), [calibration])
    top, gained = _gains(labels, chances, "the yes cases")
    false, true = _roc(labels, chances)
    roc = plot(
        "ROC curve",
        f"Flagging 10% of the no cases by mistake catches {np.interp(0.1, false, true):.0%} of the yes cases.",
        Axis.shares("No cases flagged"),
        Axis.shares("Yes cases caught"),
        [Series("This model", false, true), Series("Picking at random", [0, 1], [0, 1], "guide")],
    )
    precision, recall = (values[-2::-1] for values in precision_recall_curve(labels, chances)[:2])
    trade = plot(
        "Precision and recall",
        f"To catch half of the yes cases, {precision[np.searchsorted(recall, 0.5)]:.0%} of those flagged are right. "
        f"At random it is {labels.mean():.0%}.",
        Axis.shares("Yes cases caught"),
        Axis.shares("Flagged rightly"),
        [Series("This model", recall, precision), Series("Picking at random", [0, 1], [labels.mean()] * 2, "guide")],
    )
    hit = np.interp(TOP_SHARE, *gains(labels, chances)) * labels.mean() / TOP_SHARE
    headline = (
        top,
        f"of the yes cases are in the model's top {TOP_SHARE:.0%}, where {hit:.0%} are a yes, "
        f"against {labels.mean():.0%} of all",
    )
    return Curves(headline, [gained, calibration, roc, trade])


def _multiclass(answers: Answers, target: Target) -> Curves:
    truth, chances = answers.truth.astype(int), answers.given[MODEL]
    chosen = chances.argmax(axis=1)
    counts = np.bincount(truth[truth >= 0], minlength=len(target.classes))
    shown = [int(k) for k in np.argsort(-counts, kind="stable")[:CLASSES_SHOWN] if counts[k]]
    names, other = [str(target.classes[k]) for k in shown], [~np.isin(chosen, shown)] * (len(shown) < len(counts))
    rows = []
    for k, name in zip(shown, names, strict=True):
        shares = [picked[truth == k].mean() for picked in [*(chosen == j for j in shown), *other]]
        cells = [tag("span", f"{s:.0%}", class_="heat", style=f"--share:{s:.2f}") for s in shares]
        rows.append([name, f"{counts[k]:,}", *cells])
    header = ["Real class", "Cases", *names, *["other"] * len(other)]
    matrix = tag("div", table(header, rows, range(1, len(header))), class_="scroll")
    figures = [
        figure("What is taken for what", "Each row shows how the cases of one real class were predicted.", matrix),
        _calibration(chances.max(axis=1), chosen == truth, "Chance given to the chosen class", "Share that were right"),
    ]
    if apart := [(k, f"c{i}") for i, k in enumerate(shown) if counts[k] < len(truth)]:
        rocs = [Series(str(target.classes[k]), *_roc(truth == k, chances[:, k]), c) for k, c in apart]
        gained = [Series(str(target.classes[k]), *gains(truth == k, chances[:, k]), c) for k, c in apart]
        chance = Series("Picking at random", [0, 1], [0, 1], "guide")
        axes = Axis.shares("Cases, likeliest first"), Axis.shares("Share of the class reached")
        figures.append(
            plot("Gains by class", "How soon a class is found, from its likeliest case.", *axes, [*gained, chance])
        )
        axes = Axis.shares("Other cases flagged"), Axis.shares("Share of the class caught")
        figures.append(plot("ROC curve by class", "Nearer the top left corner is better.", *axes, [*rocs, chance]))
    in_two = (np.argsort(-chances, axis=1)[:, :2] == truth[:, None]).any(axis=1).mean()
    return Curves((f"{in_two:.0%}", "of cases have their real class among the model's first two choices"), figures)


def _regression(answers: Answers, target: Target) -> Curves:
    labels, predictions = answers.truth, answers.given[MODEL]
    errors, middle = labels - predictions, np.mean if target.meaning == "mean" else np.median
    groups = np.array_split(np.argsort(predictions, kind="stable"), int(np.clip(len(labels) // 20, 1, 10)))
    said, found = (np.array([middle(values[group]) for group in groups]) for values in (predictions, labels))
    low, high = np.array([np.quantile(errors[group], [0.1, 0.9]) for group in groups]).T
    x, y = (Axis.over(title, np.r_[said, found]) for title in ("Predicted", f"Real {target.meaning}"))
    level = [
        Series("This model", said, found, marks="both"),
        Series("Perfect", [x.low, x.high], [x.low, x.high], "guide"),
    ]
    spread = [
        Series("Middle", said, [np.median(errors[group]) for group in groups], marks="both"),
        Series("8 in 10 cases lie between", said, high, "c1"),
        Series("", said, low, "c1"),
    ]
    reach = float(np.quantile(np.abs(errors), 0.97)) or 1.0
    counts, edges = np.histogram(errors.clip(-reach, reach), 21, (-reach, reach))
    typical = number(float(np.median(np.abs(errors))))
    figures = [
        plot("Predicted and real", "Each point is a group of cases with similar predictions.", x, y, level),
        plot(
            "Residuals",
            f"Half of the predictions miss by {typical} or less. The outer bars hold all larger misses.",
            Axis.over("Real minus predicted", edges),
            Axis.shares("Cases", counts.max() / len(errors)),
            [Series("", (edges[1:] + edges[:-1]) / 2, counts / len(errors), marks="bars")],
        ),
        plot(
            "Residuals by prediction",
            "Above zero, the real value was higher than predicted.",
            Axis.over("Predicted", said),
            Axis.over("Real minus predicted", np.r_[low, high]),
            spread,
        ),
    ]
    if labels.min() < 0 or not labels.any():
        return Curves((typical, "or less is how far half of the predictions are from the real value"), figures)
    top, gained = _gains(labels, predictions, "the real total")
    headline = (top, f"of the real total comes from the {TOP_SHARE:.0%} of cases that the model ranks highest")
    return Curves(headline, [gained, *figures])


def _ranking(answers: Answers, _: Target) -> Curves:
    length = answers.given[MODEL].shape[1]
    places, figures = np.arange(length), []
    x = Axis.steps("Length of the list", [str(place + 1) for place in places], most=10)
    measures: list[tuple[str, str, Callable[[np.ndarray], np.ndarray]]] = [
        ("Lists with a hit", "of lists hold at least one right item", lambda found: found > 0),
        ("Recall", "of a case's real items are on its list, on average", lambda found: found / answers.truth[:, None]),
        ("Precision", "of the listed items are right", lambda found: found / (places + 1)),
    ]
    for title, meaning, measure in measures:
        lines = {name: measure(hits.cumsum(axis=1)).mean(axis=0) for name, hits in answers.given.items()}
        y = Axis.shares(title, max(line.max() for line in lines.values()))
        series = contenders(lines)
        figures.append(plot(title, f"With {counted(length, 'item')}, {lines[MODEL][-1]:.0%} {meaning}.", x, y, series))
    share = answers.given[MODEL].any(axis=1).mean()
    return Curves((f"{share:.0%}", f"of lists of {length} hold a right item, among cases that had any"), figures)
