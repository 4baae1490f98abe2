import numpy as np
import pytest
import torch

from reldl.explain.network import NetworkAttribution
from reldl.graph.plan import make_plan
from reldl.inputs.batches import Layout
from reldl.models.gnn import GNN
from reldl.models.learner import Problem, Resources
from reldl.nn.config import NetworkConfig
from reldl.nn.network import Network
from reldl.tasks.bind import bind_task
from reldl.tasks.target import Target
from reldl.tasks.task import Examples, Kind
from tests.explain import alarms
from tests.support import micros

EXAMPLE = Examples.unlabelled(np.array([3]), np.array([micros(alarms.AT)]))


def problem_of(frames):
    return Problem.of(bind_task(alarms.connect(frames), alarms.REPAIRS), Target(kind=Kind.REGRESSION))


def scorer(gnn, problem):
    attribution = NetworkAttribution(gnn, problem, "fast", Resources())
    masks = torch.ones(1, len(attribution._inputs), dtype=torch.float64)
    return attribution._inputs, masks, *attribution._scorer(EXAMPLE, np.empty((1, 0)), np.array([0]), masks)


@pytest.mark.parametrize("layer", ["pool", "transformer"])
def test_a_masked_column_reads_as_null_and_a_masked_row_is_not_read(layer):
    frames, config = alarms.tables(machines=10), NetworkConfig(layer=layer)
    problem = problem_of(frames)
    plan = make_plan(problem.graph, "machines", EXAMPLE.rows, EXAMPLE.cutoffs, 2, 16)
    layout = Layout.fit(problem.graph, "machines", plan, int(EXAMPLE.cutoffs[0]), 30 * 86400 * 10**6)
    torch.manual_seed(0)
    gnn = GNN(config, layout, Network(layout, config, 1))
    inputs, masks, score, top = scorer(gnn, problem)
    own, hidden = frames["readings"]["machine_id"] == 3, masks.clone()
    frames["readings"].loc[own, ["volts", "verdict"]] = None
    hidden[0, [found.column in ("volts", "verdict") for found in inputs]] = 0
    _, _, edited, _ = scorer(gnn, problem_of(frames))
    assert score(hidden, {}).item() == pytest.approx(edited(masks, {}).item())
    assert score(masks, {}).item() != pytest.approx(edited(masks, {}).item())
    none = {level.path: masks.new_zeros(len(level.batch.level.rows)) for level in top.histories()}
    assert score(masks, none).item() == pytest.approx(edited(masks, none).item())
