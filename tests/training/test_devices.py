"""Prefetching, and the GPU's path. All but the last test take that path on a CPU or on torch's `meta` device."""

import copy
import math
import threading
from contextlib import closing

import numpy as np
import pytest
import torch

import reldl
from reldl.graph.graph import TemporalGraph
from reldl.graph.plan import make_plan
from reldl.inputs.batches import Batcher, Layout
from reldl.inputs.rows import LargeTable
from reldl.models import gnn
from reldl.nn.config import NetworkConfig
from reldl.nn.conv import LAYERS
from reldl.nn.network import Network
from reldl.training import gpu
from reldl.training.prefetch import prefetched
from tests.models import clubs
from tests.support import micros

CPU = torch.device("cpu")
ROWS, CUTOFFS = np.arange(40), np.full(40, micros("2023-05-31"))


@pytest.fixture(autouse=True)
def _short_training(monkeypatch):
    monkeypatch.setattr(gnn, "MAX_ROUNDS", 3)


@pytest.fixture(scope="module")
def batcher():
    """Reads dense columns, a date that is revealed late, and text."""
    frames = clubs.tables(members=40)
    frames["venues"]["about"] = [f"a friendly place number {i} with room for all" for i in range(40)]
    graph = TemporalGraph(clubs.connect(frames))
    layout = Layout.fit(graph, "members", make_plan(graph, "members", ROWS, CUTOFFS, 2, 4), CUTOFFS[0], 86_400_000_000)
    assert any(table.tokens for table in layout.tables.values())
    return Batcher(graph, layout)


def network_for(batcher, layer="pool"):
    torch.manual_seed(0)
    return Network(batcher._layout, NetworkConfig(layer=layer, channels=16, dropout=0), 1)


def test_the_next_item_is_prepared_while_the_caller_has_this_one():
    done = [threading.Event() for _ in range(4)]

    def prepare(item):
        done[item].set()
        return item

    with closing(prefetched(prepare, range(4), threads=2)) as items:
        assert next(items) == 0
        assert done[1].wait(60)
        assert not done[2].is_set()
    assert not any(thread.name.startswith("reldl-prefetch") for thread in threading.enumerate())
    assert set(prefetched(lambda _: threading.current_thread(), range(3), threads=1)) == {threading.current_thread()}
    assert [list(prefetched(str, range(count), None)) for count in (0, 1, 3)] == [[], ["0"], ["0", "1", "2"]]
    with pytest.raises(ZeroDivisionError):
        list(prefetched(lambda item: 1 / item, [1, 0], None))


def test_prefetching_does_not_change_the_model(monkeypatch):
    options = {"model": "gnn-plain", "config": {"sampling": "uniform", "fanout": 2, "channels": 8}, "device": "cpu"}
    expected = clubs.fit(clubs.tables(members=60), **options)
    monkeypatch.setattr(gnn, "prefetched", lambda prepare, items, _: prefetched(prepare, items, 2))
    assert clubs.fit(clubs.tables(members=60), **options).id == expected.id


@pytest.mark.parametrize(("room", "resident"), [(-1, 0), (2000, 2), (math.inf, 4)])
def test_resident_columns_give_the_same_outputs(batcher, room, resident):
    network, moving = network_for(batcher), gpu.DeviceBatcher(batcher, CPU, room)
    assert len(moving.resident) == resident
    with gpu.adapted(network, half=False):
        found = network(moving(ROWS, CUTOFFS))
    assert torch.equal(found, network(batcher(ROWS, CUTOFFS)))


def test_a_large_table_stays_on_the_host(batcher):
    large, db = copy.copy(batcher), batcher._sampler.graph.db
    large._tables = {**batcher._tables, "visits": LargeTable(db, "visits", batcher._layout.tables["visits"])}
    network, moving = network_for(batcher), gpu.DeviceBatcher(large, CPU, math.inf)
    assert set(moving.resident) == {"members", "payments", "venues"}
    with gpu.adapted(network, half=False):
        found = network(moving(ROWS, CUTOFFS))
    torch.testing.assert_close(found, network(batcher(ROWS, CUTOFFS)))


def test_no_tensor_is_left_on_the_host(batcher):
    network = network_for(batcher).to("meta")
    with gpu.adapted(network, half=False):
        outputs = network(gpu.DeviceBatcher(batcher, torch.device("meta"), math.inf)(ROWS, CUTOFFS))
    assert (outputs.device.type, outputs.shape) == ("meta", (40, 1))


@pytest.mark.parametrize("layer", LAYERS)
def test_bfloat16_gradients_are_close_to_float32s(batcher, layer):
    exact = network_for(batcher, layer)
    rounded = copy.deepcopy(exact)
    exact(batcher(ROWS, CUTOFFS)).sum().backward()
    with gpu.adapted(rounded, half=True):
        rounded(gpu.DeviceBatcher(batcher, CPU, math.inf)(ROWS, CUTOFFS)).sum().backward()
    ours, theirs = (
        torch.cat([w.grad.flatten() for w in n.parameters() if w.grad is not None]) for n in (rounded, exact)
    )
    assert 0 < (ours - theirs).norm() / theirs.norm() < 0.15


@pytest.mark.skipif(not torch.cuda.is_available(), reason="torch finds no GPU")
@pytest.mark.parametrize("share", [0.5, 0])
def test_a_model_from_a_gpu_predicts_the_same_on_a_cpu(share, tmp_path, monkeypatch):
    monkeypatch.setattr(gpu, "MEMORY_SHARE", share)
    frames = clubs.tables()
    clubs.fit(frames, device="cuda", threads=2).save(tmp_path / "model")
    model = reldl.load(tmp_path / "model")
    assert model.metrics["test"]["roc_auc"] > 0.95
    on_cpu, on_gpu = (model.predict(frames, at="2023-06-30", device=name)["prediction"] for name in ("cpu", "cuda"))
    np.testing.assert_allclose(on_gpu, on_cpu, atol=1e-6)
