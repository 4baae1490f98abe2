"""Explains a learner: one entity's prediction, the reasons for many, and importance."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import pandas as pd

from reldl.aggregates.parts import Feature
from reldl.explain import rows
from reldl.explain.attribution import Attributor, focus
from reldl.explain.display import column_name, reason
from reldl.explain.effects import Effects
from reldl.explain.reach import is_own, relation
from reldl.explain.rescoring import Rescorer
from reldl.explain.results import ColumnEffect, Explanation, Fidelity, Importance
from reldl.explain.shown import Shown, feature_value
from reldl.models.learner import Learner, Problem, Resources
from reldl.tasks.target import Predictions
from reldl.tasks.task import Examples, Kind

NEGLIGIBLE = 0.05
"""A row is not listed if its effect is below this share of the largest."""
BLOCK = 4096

Ranking = list[dict[str, Any]]


def explain(
    learner: Learner, problem: Problem, example: Examples, top: int, fast: bool, resources: Resources
) -> Explanation:
    rescore = Rescorer(learner, problem, example, resources)
    attribute = Attributor(learner, problem, "fast" if fast else "masks", resources)
    effects, reach = attribute(example, rescore.prediction[None]), rescore.reach
    shown, chosen_class, prediction = Shown(reach), int(np.argmax(rescore.prediction)), float(effects.predictions[0])
    sources, _, sums = effects.grouped(lambda found: (found.path, found.column))
    weights = dict(zip(sources, np.abs(sums[0]).tolist(), strict=True))

    def score(removed: Any) -> np.ndarray:
        return focus(rescore(removed), chosen_class)

    listed, fidelity = {}, None
    if nodes := rows.shortlist(reach, shown, weights, effects.rows, top):
        found = rows.shapley_values(reach, nodes, score, prediction, fast)
        least = max(NEGLIGIBLE * np.abs(found).max(), 1e-9)
        listed = {nodes[i]: float(found[i]) for i in np.argsort(-np.abs(found))[:top] if abs(found[i]) > least}
    if listed:
        own = [node for node, (path, _) in reach.removable.items() if is_own(path)]
        rivals = own if listed.keys() <= set(own) else list(reach.removable)  # others' rows would be too easy to beat
        only, without, *drawn = score(rows.trials(reach, list(listed), rivals)).tolist()
        fidelity = Fidelity(only, without, float(np.abs(np.array(drawn) - prediction).mean()), rescore.is_exact)
    target = problem.target
    return Explanation(
        **shown.heading(),
        meaning=f"probability of {target.classes[chosen_class]}" if target.kind is Kind.MULTICLASS else target.meaning,
        prediction=prediction,
        methods=attribute.methods,
        rows=[shown.row(node, weights, effect, effects.rows.get(node)) for node, effect in listed.items()],
        columns=_columns(effects, shown, (reach.entity, reach.row)),
        fidelity=fidelity,
        history=shown.history(),
    )


def reasons(
    learner: Learner, problem: Problem, examples: Examples, predictions: Predictions, count: int, resources: Resources
) -> dict[str, np.ndarray]:
    """`reason_1`, `reason_1_effect` and so on: the columns that moved each prediction most, by their leading input."""
    texts, sizes = np.full((len(examples), count), None, dtype=object), np.full((len(examples), count), np.nan)
    attribute = Attributor(learner, problem, "fast", resources)
    for start in range(0, len(examples), BLOCK):
        effects = attribute(examples[start : start + BLOCK], predictions[start : start + BLOCK])
        _, of_input, sums = effects.grouped(_column)
        best = np.argsort(-np.abs(sums), axis=1, kind="stable")[:, :count]
        for group in np.unique(best):
            who, places = np.nonzero((best == group) & (np.abs(sums[:, [group]]) > 1e-12))
            leaders = effects.leading(of_input, group, who, np.sign(sums[who, group]))
            texts[start + who, places] = [
                reason(*_input(effects, int(i), j)) for i, j in zip(who, leaders, strict=True)
            ]
            sizes[start + who, places] = sums[who, group]
    return reason_columns(texts, sizes.round(9), "effect")


def reason_columns(texts: np.ndarray, sizes: np.ndarray, name: str) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for i in range(texts.shape[1]):
        columns |= {f"reason_{i + 1}": pd.array(texts[:, i], dtype="str"), f"reason_{i + 1}_{name}": sizes[:, i]}
    return columns


def importance(
    learner: Learner, problem: Problem, examples: Examples, cutoff: str, fast: bool, resources: Resources
) -> Importance:
    attribute = Attributor(learner, problem, "fast" if fast else "sample", resources)
    effects = attribute(examples, learner.predict(problem, examples, resources))
    return Importance(cutoff, len(examples), attribute.methods, *grouped_importance(effects, problem.task.entity))


def grouped_importance(effects: Effects, entity: str) -> tuple[Ranking, Ranking, Ranking]:
    """By table, by column and by relation."""

    def by(name: Callable[[Feature], Hashable]) -> Ranking:
        names, _, sums = effects.grouped(name)
        return _ranked(dict(zip(names, np.abs(sums).mean(axis=0).tolist(), strict=True)))

    return (
        by(lambda found: found.table),
        by(lambda found: column_name(*_column(found))),
        by(lambda found: relation(entity, found.path) if found.path or found.table == entity else "earlier labels"),
    )


def _ranked(sizes: dict[str, float]) -> Ranking:
    total, names = sum(sizes.values()) or 1.0, sorted(sizes, key=lambda name: -sizes[name])
    return [{"name": name, "importance": sizes[name], "share": sizes[name] / total} for name in names]


def _columns(effects: Effects, shown: Shown, entity: tuple[str, int]) -> list[ColumnEffect]:
    (columns, of_input, sums), found = effects.grouped(_column), []
    for group in np.argsort(-np.abs(sums[0]), kind="stable")[: np.count_nonzero(sums[0])]:
        (leader,) = effects.leading(of_input, group, np.array([0]), np.sign(sums[:, group]))
        (name, value), (table, column) = _input(effects, 0, leader), columns[group]
        if not effects.inputs[leader].path and table == entity[0] and column in shown.values(table).column_names:
            name, value = f"{table}.{column}", shown.value(entity, column)
        found.append(ColumnEffect(table, column, float(sums[0, group]), name, value))
    return found


def _column(found: Feature) -> tuple[str, str | None]:
    return found.table, found.column


def _input(effects: Effects, example: int, place: int) -> tuple[str, Any]:
    found = effects.inputs[place]
    return found.name, feature_value(found, effects.values[example, place]) if place < effects.values.shape[1] else None
