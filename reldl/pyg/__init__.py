"""Train your own PyTorch Geometric model on reldl's graph. docs/pyg.md has an example."""

from reldl.pyg.data import node_keys, to_hetero_data
from reldl.pyg.loaders import task_loaders
from reldl.pyg.sampler import TemporalSampler

__all__ = ["TemporalSampler", "node_keys", "task_loaders", "to_hetero_data"]
