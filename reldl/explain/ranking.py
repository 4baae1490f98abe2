"""The past rows behind a recommended item, for any recommender.

A row counts for an item if it has that item, one that often comes with it, or one that the same entities have. That
is evidence from the data. Scoring the item again without the rows then measures whether the model relied on them.
"""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from reldl.aggregates.kernels import Doubles
from reldl.aggregates.parts import Feature
from reldl.database.database import Rows
from reldl.errors import ModelError
from reldl.explain.copies import Change, copied_whole
from reldl.explain.effects import Effects
from reldl.explain.entity import grouped_importance, reason_columns
from reldl.explain.reach import Node, Reach
from reldl.explain.results import Explanation, Fidelity, Importance
from reldl.explain.rows import trials
from reldl.explain.shown import Shown, times
from reldl.explain.trees import Contributions
from reldl.graph.plan import find_paths
from reldl.models.learner import Problem, Resources
from reldl.models.recommenders.base import Recommender, interactions_of, list_length
from reldl.models.recommenders.pairs import indexes, propose
from reldl.models.recommenders.serving import item_column, item_keys
from reldl.models.recommenders.two_stage import TwoStage
from reldl.notes import note
from reldl.ranking.lists import Ranked, Wanted, blocks
from reldl.ranking.signals import Signals
from reldl.tasks.cutoffs import show
from reldl.tasks.task import Examples

KINDS = ("the same item", "often comes with it", "a similar item")
EVENTS, EVENTS_FOR_REASONS = 512, 48
MOST_ROWS = 1_000_000
"""An item's score depends on everyone's rows, so scoring again copies the database. It is done up to this size."""


def evidence(problem: Problem, cutoff: int, entities: Rows, items: Rows, most: int) -> tuple[Rows, Doubles, Rows]:
    """For each pair's latest events [pairs, most]: their positions in `by_entity`, their shares, and their `KINDS`."""
    interactions = interactions_of(problem).unfiltered
    signals = problem.cache.get("signals")
    if signals is None or signals.cutoff != cutoff:
        signals = problem.cache["signals"] = Signals(interactions_of(problem), cutoff)
    stream, vectors = interactions.by_entity, signals.vectors[1][:, 1:]  # the first direction is mostly popularity
    places = stream.after(entities, np.full((len(entities), 1), cutoff)) - 1 - np.arange(most)
    pairs, at = np.nonzero(places >= stream.starts[entities][:, None])
    strengths, had, wanted = np.zeros((*places.shape, len(KINDS))), stream.rows[places[pairs, at]], items[pairs]
    if len(pairs):
        one, other, near = vectors[had], vectors[wanted], signals.neighbors[had, wanted]
        cosines = (one * other).sum(axis=1) / (np.linalg.norm(one, axis=1) * np.linalg.norm(other, axis=1) + 1e-30)
        freshness = (1 + (cutoff - stream.times[places[pairs, at]]) / (2 * interactions.horizon)) ** -0.5
        found = np.stack([8.0 * (had == wanted), near / (near + 0.05), cosines.clip(0) ** 2], axis=1)
        strengths[pairs, at] = found * freshness[:, None]
    sums = strengths.sum(axis=2)
    return places, sums / sums.sum(axis=1, keepdims=True).clip(1e-30), strengths.argmax(axis=2)


def reach_of(problem: Problem, example: Examples) -> Reach:
    graph, cutoff = problem.graph, int(example.cutoffs[0])
    paths = problem.cache.get(("paths", cutoff)) or find_paths(graph, problem.task.entity, 2, cutoff)
    problem.cache["paths", cutoff] = paths
    own = [path for path in paths if (downs := [step.down for step in path]) == sorted(downs, reverse=True)]
    return Reach(problem, [interactions_of(problem).path, *own], int(example.rows[0]), cutoff)


def explain(
    model: Recommender,
    problem: Problem,
    example: Examples,
    item: int | None,
    top: int,
    fast: bool,
    resources: Resources,
) -> Explanation:
    interactions, reach = interactions_of(problem).unfiltered, reach_of(problem, example)
    allowed = None if item is None else np.arange(interactions.item_count) == item
    best = model.recommend(problem, example, Wanted(list_length(problem), allowed=allowed), resources)
    if (item := int(best.items[0, 0])) < 0:
        raise ModelError("The model ranks no such item for this entity, so there is nothing to explain.")
    (places,), (shares,), (kinds,) = evidence(problem, reach.cutoff, example.rows, np.array([item]), EVENTS)
    shown, table, score, listed = Shown(reach), interactions.event_table, float(best.scores[0, 0]), {}
    for at in np.argsort(-shares, kind="stable")[: min(top, np.count_nonzero(shares))]:
        if (node := (table, int(interactions.event_rows[places[at]]))) in reach.removable:
            listed[node] = shown.row(node, {(interactions.path, None): 1}, None, float(shares[at]), KINDS[kinds[at]])
    fidelity = None
    if listed and not fast and _size(problem) > MOST_ROWS:
        note(f"The item is not scored again without its rows, since the database has over {MOST_ROWS:,} rows.")
    elif listed and not fast:
        events = [node for node in reach.removable if node[0] == table]
        found = (again(model, reach, gone, (), resources, item) for gone in trials(reach, list(listed), events, 1))
        only, without, drawn = (float(one.scores[0, 0]) if one.items[0, 0] >= 0 else None for one in found)
        fidelity = Fidelity(only, without, None if drawn is None else abs(drawn - score), True)
    return Explanation(
        **shown.heading(),
        meaning="score",
        prediction=score,
        methods=["the items' likeness in everyone's past rows"],
        rows=list(listed.values()),
        columns=[],
        fidelity=fidelity,
        history=shown.history(),
        item={item_column(problem): next(iter(shown.keys(interactions.items, np.array([item]))[0].values()))},
    )


def again(
    model: Recommender,
    reach: Reach,
    removed: Collection[Node],
    changes: Sequence[Change],
    resources: Resources,
    item: int | None = None,
) -> Ranked:
    """The entity's list, or one item's score, from a changed copy of the database."""
    if _size(reach.problem) > MOST_ROWS:
        raise ModelError(f"A ranking is scored again on a copy of the database, and the limit is {MOST_ROWS:,} rows.")
    with copied_whole(reach, removed, changes) as (problem, example, origins):
        items = origins[interactions_of(reach.problem).items]
        wanted = Wanted(min(list_length(problem), len(items)), allowed=None if item is None else items == item)
        found = model.recommend(problem, example, wanted, resources)
    return Ranked(np.append(items, -1)[found.items], found.scores)


def reasons(problem: Problem, cutoff: int, entities: Rows, items: Rows, count: int) -> dict[str, Any]:
    """`reason_1`, `reason_1_share` and so on, for each pair of an entity and an item."""
    interactions, name = interactions_of(problem).unfiltered, item_column(problem)
    texts, sizes = np.full((len(items), count), None, dtype=object), np.full((len(items), count), np.nan)
    for some in blocks(np.arange(len(items)), 4096):
        places, shares, kinds = evidence(problem, cutoff, entities[some], items[some], EVENTS_FOR_REASONS)
        best = np.argsort(-shares, axis=1, kind="stable")[:, :count]
        who, ranks = np.nonzero(np.take_along_axis(shares, best, axis=1) > 0)
        at = (who, best[who, ranks])
        keys = item_keys(problem, interactions.by_entity.rows[places[at]])
        when = times(problem.task.db, interactions.event_table, interactions.event_rows[places[at]])
        lines = zip(keys, when, kinds[at], strict=True)
        texts[some[who], ranks] = [f"{name} {key} on {(time or '')[:10]}: {KINDS[kind]}" for key, time, kind in lines]
        sizes[some[who], ranks] = shares[at]
    return reason_columns(texts, sizes, "share")


def importance(
    model: Recommender, problem: Problem, examples: Examples, cutoff: int, resources: Resources
) -> Importance:
    """The ranker's Shapley values on the log-odds of the listed items. Other models have no inputs by column."""
    advice = "Explain one list with --entity."
    if not isinstance(model, TwoStage):
        raise ModelError(f"Of the models for rankings, only the default has importance by column. {advice}")
    if model.design.fallback:
        raise ModelError(f"This model gives the lists of `{model.design.fallback}`, which reads no columns. {advice}")
    if not len(examples):
        raise ModelError(f"No entity passes the task's WHERE at {show(problem.task, cutoff)}. Choose another --at.")
    design, interactions, wanted, found = model.design, interactions_of(problem), Wanted(list_length(problem)), []
    lists = model.recommend(problem, examples, wanted, resources).items
    for some, candidates in propose(problem, design.traits, examples.rows, cutoff, wanted):
        owners, items = some[candidates.items.owners], candidates.items.items
        kept = (lists[owners] == items[:, None]).any(axis=1)
        asked = zip(
            (design.aggregates.of_entities, design.aggregates.of_items),
            indexes(problem),
            (examples.rows[owners[kept]], items[kept]),
            strict=True,
        )
        aggregates = [features.compute(index, rows, np.full(len(rows), cutoff)) for features, index, rows in asked]
        x = np.hstack([candidates.features[kept], *aggregates])
        found.append(Contributions(model.booster, "sample", resources.threads)(x)[:, 0, :-1])
    described = [
        *design.aggregates.of_entities.describe(indexes(problem)[0]),
        *(
            one._replace(path=interactions.path + one.path)
            for one in design.aggregates.of_items.describe(indexes(problem)[1])
        ),
    ]
    effects, events = (
        np.concatenate(found),
        Feature("", interactions.event_table, interactions.path[-1].columns[0], interactions.path),
    )
    inputs = [events] * (effects.shape[1] - len(described)) + described
    groups = grouped_importance(Effects(inputs, effects, effects, effects.sum(axis=1)), problem.task.entity)
    return Importance(show(problem.task, cutoff), len(examples), ["Shapley values of the ranker, in log-odds"], *groups)


def _size(problem: Problem) -> int:
    return sum(map(problem.task.db.size, problem.graph.tables))
