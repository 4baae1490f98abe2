"""What moved a network's predictions, by masks on its sampled rows and on its columns.

GNNExplainer (Ying et al., "GNNExplainer: Generating Explanations for Graph Neural Networks", 2019) learns the smallest
masks that keep the prediction. A sampled row has one edge, so its mask is the edge mask. A column's effect is the
gradient, integrated from a mask of 0 to the learned one. The fast mode takes one gradient, halfway from 0 to 1.
"""

import copy
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from reldl.aggregates.kernels import Doubles
from reldl.aggregates.parts import Feature
from reldl.database import rules
from reldl.database.database import Rows
from reldl.explain.effects import Effects, Method, secant
from reldl.explain.reach import Node, plan_paths
from reldl.graph.plan import Path
from reldl.inputs.batches import Batch, Layout
from reldl.inputs.columns import BagEncoder, DateEncoder
from reldl.models import aggregated
from reldl.models.gnn import GNN
from reldl.models.learner import Problem, Resources
from reldl.nn.heads import make_head
from reldl.nn.rows import MaskedBatch, tensor
from reldl.schemas.schema import Schema
from reldl.tasks.task import Examples, Kind
from reldl.training.runtime import torch_job

BATCH = 256
STEPS, LEARNING_RATE = 30, 0.25
ROW_COST, COLUMN_COST, ENTROPY_COST = 0.002, 0.002, 0.02
"""Against the squared change of the score, as a share of all that the columns moved it."""
INTEGRATION_STEPS = 8


@dataclass(frozen=True)
class _Level:
    """A level of a batch, and for each of its numbers and tokens the place of its mask in [examples, inputs]."""

    path: Path
    batch: Batch
    dense: Tensor
    tokens: Tensor | None
    below: tuple["_Level", ...]

    def masked(self, masks: Tensor, weights: Mapping[Path, Tensor]) -> MaskedBatch:
        batch, below = self.batch, tuple(level.masked(masks, weights) for level in self.below)
        tokens = None if self.tokens is None else masks.take(self.tokens)
        return MaskedBatch(
            batch.level, batch.columns, batch.positions, below, masks.take(self.dense), tokens, weights.get(self.path)
        )

    def histories(self) -> Iterator["_Level"]:
        if self.path and self.path[-1].down:
            yield self
        for level in self.below:
            yield from level.histories()


class NetworkAttribution:
    def __init__(self, gnn: GNN, problem: Problem, method: Method, resources: Resources) -> None:
        self._gnn, self._problem, self._method, self._resources = gnn, problem, method, resources
        self._network = copy.deepcopy(gnn.network).double().eval().requires_grad_(False)
        self._inputs = gnn.features.describe(aggregated.index_of(problem)) if gnn.features else []
        self._of_aggregates = np.repeat(np.array(gnn.scaler.columns if gnn.scaler else [], dtype=np.int64), 2)
        self._places: dict[Path, list[Rows]] = {}
        for path in [(), *plan_paths(gnn.layout.plan)]:
            table = path[-1].end if path else gnn.layout.entity
            owners = input_columns(problem.task.db.schema, gnn.layout, table)
            places = {name: len(self._inputs) + i for i, name in enumerate(dict.fromkeys(owners[0] + owners[1]))}
            self._inputs += [
                Feature(f"{table}.{name}" if name else f"times of {table}", table, name, path) for name in places
            ]
            self._places[path] = [np.array([places[name] for name in names], dtype=np.int64) for names in owners]

    def __call__(self, examples: Examples, classes: Rows) -> Effects:
        gnn, resources, rows = self._gnn, self._resources, dict[Node, float]()
        none = np.empty((len(examples), 0), dtype=np.float32)
        x = aggregated.matrix(self._problem, gnn.features, examples) if gnn.features else none
        scaled = gnn.scaler(x) if gnn.scaler else x
        effects, scores = np.empty((len(examples), len(self._inputs))), np.empty(len(examples))
        with torch_job(resources.device, resources.threads, resources.seed) as device, torch.enable_grad():
            like = next(self._network.to(device).parameters())
            for some in (slice(start, start + BATCH) for start in range(0, len(examples), BATCH)):
                score, top = self._scorer(examples[some], scaled[some], classes[some], like)
                whole = like.new_ones(len(scores[some]), len(self._inputs))
                scores[some] = score(whole, {}).cpu().numpy()
                if self._method == "masks":
                    kept, rows = self._learn_masks(score, top, whole)
                    same = np.zeros(INTEGRATION_STEPS, dtype=np.int64)
                    along, _ = self._scorer(examples[same], scaled[same], classes[same], like)
                    points = tensor((np.arange(INTEGRATION_STEPS)[:, None] + 0.5) / INTEGRATION_STEPS, like)
                    found = _gradient(along, kept * points).mean(dim=0) * kept
                else:
                    found = _gradient(score, whole / 2)
                    rows = _row_gradients(score, top, whole) if len(examples) == 1 else {}
                effects[some] = found.cpu().numpy()
        effects *= secant(self._link, scores, effects.sum(axis=1))[:, None]
        return Effects(self._inputs, effects, x, self._link(scores), rows)

    def _link(self, scores: Doubles) -> Doubles:
        if (target := self._problem.target).kind is not Kind.REGRESSION:
            return expit(scores)
        return make_head(target).predict(torch.from_numpy(scores)[:, None]).numpy()

    def _scorer(self, examples: Examples, scaled: np.ndarray, classes: Rows, like: Tensor) -> tuple["_Score", _Level]:
        """The score is the log-odds of the class, or a regression's output, as a function of the masks."""
        batch = self._gnn._batcher(self._problem)(examples.rows, examples.cutoffs)
        top, aggregates = self._level(batch, (), np.arange(len(examples)), like), tensor(scaled, like)
        of_aggregates, chosen = tensor(self._of_aggregates, like), tensor(classes, like)[:, None]

        def score(masks: Tensor, weights: Mapping[Path, Tensor]) -> Tensor:
            outputs = self._network(top.masked(masks, weights), aggregates * masks[:, of_aggregates])
            if outputs.shape[1] == 1:
                return outputs[:, 0]
            return outputs.gather(1, chosen)[:, 0] - outputs.scatter(1, chosen, -torch.inf).logsumexp(dim=1)

        return score, top

    def _level(self, batch: Batch, path: Path, owners: Rows, like: Tensor) -> _Level:
        (dense, tokens), starts, columns, of_tokens = (
            self._places[path],
            owners * len(self._inputs),
            batch.columns,
            None,
        )
        if columns.bags is not None:  # rows that share a bag may belong to different examples
            bags = columns.bags[columns.bag_of_row]
            of_tokens = tensor(np.repeat(starts, np.diff(bags.indptr)) + tokens[bags.indices], like)
            batch = replace(batch, columns=replace(columns, bags=bags, bag_of_row=np.arange(len(owners))))
        paths = [found for found in self._places if found and found[:-1] == path]
        below = (
            self._level(level, found, owners[level.level.sources], like)
            for level, found in zip(batch.below, paths, strict=True)
        )
        return _Level(path, batch, tensor(starts[:, None] + dense, like), of_tokens, tuple(below))

    def _learn_masks(self, score: "_Score", top: _Level, whole: Tensor) -> tuple[Tensor, dict[Node, float]]:
        """A column has one mask, over its sampled values and its aggregates alike."""
        places: dict[tuple[str, str | None], int] = {}
        of_input = [places.setdefault((found.table, found.column), len(places)) for found in self._inputs]
        sizes = {level.path: len(level.batch.level.rows) for level in top.histories()}
        logits = whole.new_ones(len(places) + sum(sizes.values())).requires_grad_()
        wanted, momentum, scale = score(whole, {}), torch.zeros_like(logits), torch.zeros_like(logits)
        unit = (wanted - score(0 * whole, {})).abs().clamp_min(0.5)

        def split(masks: Tensor) -> tuple[Tensor, dict[Path, Tensor]]:
            columns, *rows = masks.split([len(places), *sizes.values()])
            return columns[of_input][None], dict(zip(sizes, rows, strict=True))

        for step in range(1, STEPS + 1):  # Adam, written out since loading torch.optim takes longer than all of this
            masks = logits.sigmoid()
            size = COLUMN_COST * masks[: len(places)].sum() + ROW_COST * masks[len(places) :].sum()
            entropy = (torch.special.entr(masks) + torch.special.entr(1 - masks)).mean()
            loss = ((score(*split(masks)) - wanted) / unit).square().sum() + size + ENTROPY_COST * entropy
            (gradient,) = torch.autograd.grad(loss, logits)
            momentum, scale = momentum.lerp(gradient, 0.3), scale.lerp(gradient.square(), 0.1)
            logits.data -= LEARNING_RATE * momentum / (1 - 0.7**step) / ((scale / (1 - 0.9**step)).sqrt() + 1e-9)
        columns, rows = split(logits.detach().sigmoid())
        return columns, _by_node(top, rows)


_Score = Callable[[Tensor, Mapping[Path, Tensor]], Tensor]


def input_columns(schema: Schema, layout: Layout, table: str) -> tuple[list[str | None], list[str | None]]:
    """The column behind each of a row's dense numbers, and behind each token. None stands for its age and rank."""
    encoders = layout.tables[table].columns
    dense: dict[str | None, list[str | None]] = {}
    tokens: dict[str | None, list[str | None]] = {}
    for name, encoder in encoders.items():  # columns that become known together stand together
        side = tokens if isinstance(encoder, BagEncoder) else dense
        side.setdefault(rules.gate(schema, table, name), []).extend([name] * encoder.width)
    dates = [name for name, encoder in encoders.items() if isinstance(encoder, DateEncoder) for _ in range(3)]
    numbers = [*(name for names in dense.values() for name in names), *dates, *[None] * layout.position_width(table)]
    return numbers, [name for names in tokens.values() for name in names]


def _gradient(score: _Score, masks: Tensor) -> Tensor:
    total = score(masks.requires_grad_(), {}).sum()
    return torch.autograd.grad(total, masks, materialize_grads=True)[0]


def _row_gradients(score: _Score, top: _Level, whole: Tensor) -> dict[Node, float]:
    weights = {level.path: whole.new_ones(len(level.batch.level.rows)).requires_grad_() for level in top.histories()}
    if not weights:
        return {}
    found = torch.autograd.grad(score(whole, weights).sum(), list(weights.values()), materialize_grads=True)
    largest = torch.cat([*found, whole.new_full((1,), 1e-12)]).abs().max()
    return _by_node(top, {path: gradient.abs() / largest for path, gradient in zip(weights, found, strict=True)})


def _by_node(top: _Level, weights: Mapping[Path, Tensor]) -> dict[Node, float]:
    found: dict[Node, float] = {}
    for level in top.histories():
        for row, weight in zip(level.batch.level.rows.tolist(), weights[level.path].tolist(), strict=True):
            node = (level.batch.level.table, row)
            found[node] = max(found.get(node, 0.0), weight)
    return found
