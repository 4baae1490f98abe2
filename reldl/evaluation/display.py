"""A scorecard as a notebook shows it: the model's scores above the baselines', for each split."""

from collections.abc import Iterator, Mapping
from typing import Any

from reldl.html import Html, cell_output, table, tag

Card = Mapping[str, Any]


def scorecard_html(card: Card, heading: str | None = None) -> Html:
    """Without a heading it stands for the dict itself, so it names the keys."""
    return cell_output(
        tag("p", tag("b", heading)) if heading else None,
        tag("p", tag("code", card["task"])) if "task" in card else None,
        _scores(card),
        (tag("p", remark) for remark in _remarks(card)),
        None if heading else tag("p", tag("small", f"Keys: {', '.join(card)}.")),
    )


def _scores(card: Card) -> Html:
    names = list(dict.fromkeys(name for scores in card["metrics"].values() for name in scores))
    rows: list[list[object]] = []
    for split, ours in card["metrics"].items():
        examples = card.get("splits", {}).get(split, {}).get("examples")
        label = split if examples is None else f"{split} ({examples:,} examples)"
        rows.append([label, *(tag("b", text) for text in (card.get("model", "model"), *_cells(ours, names)))])
        rows += [["", name, *_cells(theirs.get(split, {}), names)] for name, theirs in card["baselines"].items()]
    return table(["split", "model or baseline", *names], rows, numbers=range(2, 2 + len(names)))


def _cells(scores: Card, names: list[str]) -> list[str]:
    values = map(scores.get, names)
    return ["" if value is None else f"{value:,.{4 if abs(value) < 100 else 2}f}" for value in values]


def _remarks(card: Card) -> Iterator[str]:
    if blend := card.get("blend"):
        yield "Blend: " + ", ".join(f"{share:.0%} {name}" for name, share in blend.items()) + "."
    if reached := card.get("uncertainty"):
        what = "prediction sets" if "mean_set_size" in reached else "intervals"
        yield f"At coverage={reached['coverage']:g}, {what} held {reached['covered']:.1%} of the test labels."
    if left_out := card.get("left_out"):
        yield f"Left out, since they may leak the future: {', '.join(left_out)}."
    if card.get("refit"):
        yield "The model went on to learn from the test labels. The scores describe the fit before that."
    if staleness := card.get("staleness"):
        yield staleness["verdict"]
