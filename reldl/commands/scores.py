"""A scorecard as text, for the commands that print one."""

from collections.abc import Mapping
from typing import Any

from reldl.commands.output import grid

STATISTICS = {
    "median": "Predictions are medians, which have the least absolute error. For totals, use --statistic mean.",
    "mean": "Predictions are means, so they add up to the expected total.",
}


def scores_text(card: Mapping[str, Any]) -> str:
    """The task, its splits, and the model's scores above the baselines' in each split."""
    from reldl.tasks.summary import splits_text

    rows = []
    for split, scores in card["metrics"].items():
        rows.append([split, card.get("model", "model"), *scores.values()])
        rows += [["", f"  {name}", *theirs[split].values()] for name, theirs in card["baselines"].items()]
    names = next(iter(card["metrics"].values()))
    parts = [card["task"], splits_text(card["splits"]), grid(["split", "model", *names], rows)]
    if blend := card.get("blend"):
        parts.append("Blend: " + ", ".join(f"{share:.0%} {name}" for name, share in blend.items()) + ".")
    if (meaning := card.get("prediction")) in STATISTICS:
        parts.append(STATISTICS[meaning])
    return "\n\n".join(parts)
