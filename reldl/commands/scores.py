"""A scorecard as text, for the commands that print one."""

from collections.abc import Mapping
from typing import Any

from reldl.commands.output import grid

STATISTICS = {
    "median": "Predictions are medians, which have the least absolute error. For totals, use --statistic mean.",
    "mean": "Predictions are means, so they add up to the expected total.",
}
PARTS = ("repeat_", "first_time_")


def scores_text(card: Mapping[str, Any]) -> str:
    """The task, its splits, and the model's scores above the baselines' in each split."""
    from reldl.tasks.summary import splits_text

    # Of the scores on repeats and on first-time items, only MAP is printed.
    names = [
        name for name in next(iter(card["metrics"].values())) if not name.startswith(PARTS) or name.endswith("map")
    ]
    rows = []
    for split, scores in card["metrics"].items():
        rows.append([split, card.get("model", "model"), *map(scores.get, names)])
        rows += [["", f"  {name}", *map(theirs[split].get, names)] for name, theirs in card["baselines"].items()]
    parts = [card["task"], splits_text(card["splits"]), grid(["split", "model", *names], rows)]
    if blend := card.get("blend"):
        parts.append("Blend: " + ", ".join(f"{share:.0%} {name}" for name, share in blend.items()) + ".")
    if found := card.get("candidates"):
        parts.append(
            f"On val, {found['per_entity']:,.0f} candidates an entity hold {found['recall']:.1%} of the true items. "
            f"In the best order, they would reach a map of {found['best_map']:.4f}."
        )
    if reached := card.get("uncertainty"):
        parts.append(coverage_text(reached))
    if (meaning := card.get("prediction")) in STATISTICS:
        parts.append(STATISTICS[meaning])
    return "\n\n".join(parts)


def coverage_text(reached: Mapping[str, Any]) -> str:
    asked, held = f"At --coverage {reached['coverage']:g}", f"held {reached['covered']:.1%} of the test labels"
    if "mean_set_size" in reached:
        return f"{asked}, prediction sets {held}, with {reached['mean_set_size']:.2f} classes on average."
    return (
        f"{asked}, intervals {held}, and were {reached['mean_width']:,.5g} wide on average. "
        f"One width for all would take {reached['constant_width']:,.5g}."
    )
