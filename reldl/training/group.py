"""Several ranks, on torch.distributed."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta

import numpy as np
import torch
from torch import Tensor
from torch import distributed as dist

from reldl.errors import ModelError
from reldl.training.ranks import Ranks

LONGEST_WAIT = timedelta(days=1)
"""For a rank that works alone, as on the trees. A process that dies closes its sockets, which ends the wait at once."""


class Group(Ranks):
    def __init__(self) -> None:
        self.rank, self.size = dist.get_rank(), dist.get_world_size()
        self._messages = dist.new_group(backend="gloo", timeout=LONGEST_WAIT)

    def from_first(self, content: bytes) -> bytes:
        with self._contact():
            dist.broadcast(length := torch.tensor([len(content)]), 0, self._messages)
            dist.broadcast(buffer := _padded(content if self.first else b"", int(length)), 0, self._messages)
        return buffer.numpy().tobytes()

    def from_all(self, content: bytes) -> list[bytes]:
        lengths = torch.zeros(self.size, dtype=torch.int64)
        lengths[self.rank] = len(content)
        with self._contact():
            dist.all_reduce(lengths, group=self._messages)
            own = _padded(content, int(lengths.max()))
            dist.all_gather(buffers := [torch.empty_like(own) for _ in lengths], own, self._messages)
        return [buffer[:length].numpy().tobytes() for buffer, length in zip(buffers, lengths, strict=True)]

    def sum_gradients(self, weights: Sequence[Tensor]) -> None:
        """In one message. A weight that no rank's examples reached keeps no gradient, so the optimizer skips it."""
        parts = [(torch.zeros_like(weight) if weight.grad is None else weight.grad).flatten() for weight in weights]
        flat = torch.cat([*parts, parts[0].new_tensor([weight.grad is not None for weight in weights])])
        with self._contact():
            dist.all_reduce(flat)
        *sums, reached = flat.split([*map(len, parts), len(weights)])
        for weight, total, ranks in zip(weights, sums, reached.tolist(), strict=True):
            weight.grad = total.view_as(weight).clone() if ranks else None

    @contextmanager
    def _contact(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            raise ModelError(
                f"Rank {self.rank} lost contact with another rank, which failed or was killed, so the job stops. "
                "See that rank's own output for the cause."
            ) from error


@contextmanager
def connected(device: str) -> Iterator[Group]:
    if on_gpu := device != "cpu" and torch.cuda.is_available():
        if (local := int(os.environ.get("LOCAL_RANK", 0))) >= (gpus := torch.cuda.device_count()):
            raise ModelError(f"Each rank needs a GPU of its own. Use --nproc-per-node {gpus}, or --device cpu.")
        torch.cuda.set_device(local)
    try:
        dist.init_process_group("cpu:gloo,cuda:nccl" if on_gpu else "gloo")
        group = Group()
    except (RuntimeError, ValueError) as error:
        raise ModelError(
            f"The ranks cannot connect: {error} Check torchrun's --master-addr and --master-port. "
            "GLOO_SOCKET_IFNAME chooses the network interface."
        ) from error
    try:
        yield group
        # No rank reports success until the first has written the result, and once it has, nothing undoes that.
        with suppress(*([ModelError] if group.first else [])):
            group.agreed(True)
    finally:
        dist.destroy_process_group()


def _padded(content: bytes, length: int) -> Tensor:
    buffer = torch.zeros(length, dtype=torch.uint8)
    buffer.numpy()[: len(content)] = np.frombuffer(content, dtype=np.uint8)
    return buffer
