"""A model's scores beside its baselines', for each split."""

from collections.abc import Mapping
from typing import Any

from reldl.evaluation.display import scorecard_html
from reldl.evaluation.metrics import MAIN_METRIC, Scores, beats, score
from reldl.notes import note
from reldl.tasks.target import Predictions, Target
from reldl.tasks.task import Examples


class Scorecard(dict[str, Any]):
    """`{"metrics": {split: scores}, "baselines": {name: {split: scores}}}`.

    `card["test"]` is short for `card["metrics"]["test"]`.
    """

    def __init__(self, **content: Any) -> None:
        super().__init__({"metrics": {}, "baselines": {}, **content})

    def __missing__(self, split: str) -> Any:
        return self["metrics"][split]

    def _repr_html_(self) -> str:
        return scorecard_html(self)

    def add(
        self, split: str, target: Target, examples: Examples, ours: Predictions, baselines: Mapping[str, Predictions]
    ) -> None:
        """Score one split."""
        labels, metric = (
            target.encode(examples.labels),
            "rmse" if target.meaning == "mean" else MAIN_METRIC[target.kind],
        )
        theirs = {name: score(target.kind, labels, predictions) for name, predictions in baselines.items()}
        self.record(split, metric, score(target.kind, labels, ours), theirs)

    def record(self, split: str, metric: str, scores: Scores, baselines: Mapping[str, Scores]) -> None:
        """Keep one split's scores, and say so if a baseline does as well on `metric`."""
        self["metrics"][split], unbeaten = scores, []
        for name, theirs in baselines.items():
            self["baselines"].setdefault(name, {})[split] = theirs
            if name != self.get("model") and not beats(metric, scores[metric], theirs[metric]):
                unbeaten.append(f"{name} ({theirs[metric]:.4g})")
        if unbeaten:
            note(f"On {split}, the model's {metric} of {scores[metric]:.4g} does not beat: {', '.join(unbeaten)}.")
