"""What the splits hold, as plain data and as text."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from reldl.tasks.cutoffs import show
from reldl.tasks.splits import is_random
from reldl.tasks.task import Examples, Kind, Splits, Task

MOST_CLASSES = 20


def describe_splits(task: Task, splits: Splits) -> dict[str, dict[str, Any]]:
    """For each of train, val and test, ready for JSON."""
    return {name: describe_examples(task, getattr(splits, name)) for name in ("train", "val", "test")}


def describe_examples(task: Task, examples: Examples) -> dict[str, Any]:
    """`first` and `last` are None where the examples have no time."""
    cutoffs = np.unique(examples.cutoffs[: 0 if is_random(task) else None])
    return {
        "examples": len(examples),
        "cutoffs": len(cutoffs),
        "first": show(task, cutoffs[0]) if len(cutoffs) else None,
        "last": show(task, cutoffs[-1]) if len(cutoffs) else None,
        "balance": _balance(task.kind, examples),
    }


def splits_text(described: Mapping[str, Mapping[str, Any]]) -> str:
    """`describe_splits` as a small table."""
    cells = [["split", "examples", "cutoffs", "first", "last", "labels"]]
    for name, part in described.items():
        counts = [f"{part['examples']:,}", f"{part['cutoffs']:,}"]
        cells.append([name, *counts, part["first"] or "", part["last"] or "", _balance_text(part["balance"])])
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(row, "<>><<<", widths, strict=True)).rstrip()
        for row in cells
    )


def _balance(kind: Kind, examples: Examples) -> dict[str, Any]:
    labels = examples.labels
    if not len(labels):
        return {}
    match kind:
        case Kind.BINARY:
            return {"positive": float(labels.mean())}
        case Kind.REGRESSION:
            measures = {"mean": labels.mean(), "median": np.median(labels), "min": labels.min(), "max": labels.max()}
            return {name: float(value) for name, value in measures.items()}
        case Kind.RANKING:
            return {"mean_items": float(np.mean([len(items) for items in labels]))}
    shares = pd.Series(labels).value_counts(normalize=True)
    return {"classes": len(shares), "shares": {str(k): float(v) for k, v in shares.head(MOST_CLASSES).items()}}


def _balance_text(balance: Mapping[str, Any]) -> str:
    if "positive" in balance:
        return f"{balance['positive']:.1%} positive"
    if "mean_items" in balance:
        return f"{balance['mean_items']:,.1f} items on average"
    if "shares" in balance:
        largest = ", ".join(f"{name} {share:.0%}" for name, share in list(balance["shares"].items())[:3])
        return f"{balance['classes']:,} class(es): {largest}"
    return ", ".join(f"{name} {value:,.{0 if abs(value) >= 1000 else 2}f}" for name, value in balance.items())
