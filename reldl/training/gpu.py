"""What training on a GPU adds: resident columns, pinned copies and bfloat16. All of it also runs on a CPU."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from reldl.database.clock import Times
from reldl.database.database import Rows
from reldl.inputs.batches import Batch, Batcher
from reldl.inputs.rows import EncodedTable
from reldl.nn.rows import RowEmbedding

MEMORY_SHARE = 0.5
"""Of a GPU's free memory, the most that columns take."""


@contextmanager
def accelerated(network: nn.Module, batcher: Batcher) -> Iterator[Callable[[Rows, Times], Batch]]:
    """Yields what makes batches for the network inside the block. On a CPU, nothing changes."""
    device = next(network.parameters()).device
    if device.type != "cuda":
        yield batcher
        return
    with adapted(network, half=torch.cuda.is_bf16_supported(including_emulation=False)):
        yield DeviceBatcher(batcher, device, room=MEMORY_SHARE * torch.cuda.mem_get_info(device)[0])


@dataclass(frozen=True)
class DeviceBatch(Batch):
    dense: Tensor
    """Columns, then positions."""
    bags: tuple[Tensor, ...]
    """Tokens, offsets, weights and each row's bag, or nothing."""


class DeviceBatcher:
    """Keeps dense columns on the device, from the smallest table up, within `room` bytes. It sends all else."""

    def __init__(self, batcher: Batcher, device: torch.device, room: float) -> None:
        self._device, self._host = device, copy.copy(batcher)
        tables = {name: copy.copy(table) for name, table in batcher._tables.items() if isinstance(table, EncodedTable)}
        self._host._tables = {**batcher._tables, **tables}  # a large table is never encoded whole, so it stays
        self.resident: dict[str, list[tuple[Tensor, Times | None]]] = {}
        for size, name in sorted((sum(m.nbytes for m, _ in table._dense), name) for name, table in tables.items()):
            if (room := room - size) >= 0:
                self.resident[name] = [(torch.tensor(m, device=device), known) for m, known in tables[name]._dense]
                tables[name]._dense = []

    def __call__(self, rows: Rows, cutoffs: Times) -> DeviceBatch:
        with torch.accelerator.device_index(self._device.index):  # a new thread starts on the first GPU
            return self._moved(self._host(rows, cutoffs))

    def _moved(self, batch: Batch) -> DeviceBatch:
        level, columns, parts = batch.level, batch.columns, []
        for matrix, revealed in self.resident.get(level.table, ()):
            parts.append(matrix.index_select(0, self._sent(level.rows)).float())
            if revealed is not None:
                parts[-1].masked_fill_(self._sent(revealed[level.rows] > level.cutoffs)[:, None], 0)
        dense = torch.cat([*parts, self._sent(np.concatenate([columns.dense, batch.positions], axis=1))], dim=1)
        bags = columns.bags
        arrays = () if bags is None else (bags.indices, bags.indptr, bags.data, np.asarray(columns.bag_of_row))
        below = tuple(map(self._moved, batch.below))
        return DeviceBatch(level, columns, batch.positions, below, dense, tuple(map(self._sent, arrays)))

    def _sent(self, array: np.ndarray) -> Tensor:
        dtype = {"f": torch.float32, "b": torch.bool}.get(array.dtype.kind, torch.int64)
        host = torch.from_numpy(array).to(dtype)
        return (host.pin_memory() if self._device.type == "cuda" else host).to(self._device, non_blocking=True)


@contextmanager
def adapted(network: nn.Module, half: bool) -> Iterator[None]:
    """Inside the block, the network reads a `DeviceBatch`, and with `half` its dense layers multiply in bfloat16.

    Their results go on in float32, because a sum over a long history in bfloat16 would drop its later rows.
    """
    forwards: dict[nn.Module, Callable[..., Tensor]] = {
        module: partial(_embed, module) for module in network.modules() if isinstance(module, RowEmbedding)
    }
    if half:
        forwards |= {module: partial(_in_half, module) for module in network.modules() if type(module) is nn.Linear}
    for module, forward in forwards.items():
        vars(module)["forward"] = forward
    try:
        yield
    finally:
        for module in forwards:
            del vars(module)["forward"]


def _embed(module: RowEmbedding, batch: DeviceBatch) -> Tensor:
    embedded = torch.addmm(module.bias, batch.dense, module.weight)
    if not batch.bags:
        return embedded
    tokens, offsets, weights, bag_of_row = batch.bags
    bags = nn.functional.embedding_bag(
        tokens, module.tokens, offsets, mode="sum", per_sample_weights=weights, include_last_offset=True
    )
    return embedded + bags.index_select(0, bag_of_row)


def _in_half(module: nn.Linear, x: Tensor) -> Tensor:
    with torch.autocast(x.device.type, torch.bfloat16):
        return nn.functional.linear(x, module.weight, module.bias).float()
