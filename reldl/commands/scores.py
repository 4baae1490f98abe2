"""A scorecard as text, for the commands that print one."""

from collections.abc import Mapping
from typing import Any

from reldl.commands.output import grid


def scores_text(card: Mapping[str, Any]) -> str:
    """The task, its splits, and the model's scores above the baselines' in each split."""
    from reldl.tasks.summary import splits_text

    rows = []
    for split, scores in card["metrics"].items():
        rows.append([split, card.get("model", "model"), *scores.values()])
        rows += [["", f"  {name}", *theirs[split].values()] for name, theirs in card["baselines"].items()]
    names = next(iter(card["metrics"].values()))
    return f"{card['task']}\n\n{splits_text(card['splits'])}\n\n{grid(['split', 'model', *names], rows)}"
