"""Sets torch up for one job, and puts its global state back afterwards."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from reldl.errors import ModelError


@contextmanager
def torch_job(device: str, threads: int | None, seed: int) -> Iterator[torch.device]:
    if device == "cuda" and not torch.cuda.is_available():
        raise ModelError("--device cuda was asked for, but torch finds no GPU. Use --device cpu or auto.")
    on_gpu = device != "cpu" and torch.cuda.is_available()
    before = torch.get_num_threads()
    torch.set_num_threads(threads or before)
    try:
        with torch.random.fork_rng(devices=[torch.cuda.current_device()] if on_gpu else []):
            torch.manual_seed(seed)
            yield torch.device("cuda" if on_gpu else "cpu")
    finally:
        torch.set_num_threads(before)
