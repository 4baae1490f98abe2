"""A knowledge-graph model's scores as text."""

from collections.abc import Mapping
from typing import Any

from reldl.commands.output import grid

NAMES = ("mrr", "hits_at_1", "hits_at_3", "hits_at_10")


def scores_text(card: Mapping[str, Any], by_relation: bool = False) -> str:
    sizes = (
        "{entities:,} entities and {relations:,} relations. "
        "Facts: {train:,} to train on, {valid:,} to validate, {test:,} to test."
    )
    rows = []
    for split, scores in card["metrics"].items():
        rows.append([split, card["model"], *map(scores.get, NAMES)])
        rows += [["", f"  {name}", *map(theirs[split].get, NAMES)] for name, theirs in card["baselines"].items()]
    parts = [sizes.format(**card["graph"]), grid(["split", "model", *NAMES], rows)]
    if by_relation and (relations := card["by_relation"].get("test")):
        columns = ["facts", *NAMES, "frequency_mrr"]
        largest_first = sorted(relations, key=lambda name: -relations[name]["facts"])
        parts.append(
            grid(["relation", *columns], [[name, *map(relations[name].get, columns)] for name in largest_first])
        )
    return "\n\n".join(parts)
