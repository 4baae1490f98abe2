"""For the commands that share their work when torchrun starts them."""

from collections.abc import Iterator
from contextlib import contextmanager

from reldl.commands.output import Output, running


@contextmanager
def running_together(as_json: bool, quiet: bool, device: str) -> Iterator[Output | None]:
    """`running`, on every rank. Only the first gets an `Output`: the others write nothing, and print only errors."""
    from reldl.training.ranks import joined, launched

    first = launched()[0] == 0
    with running(as_json and first, quiet or not first) as out, joined(device):
        yield out if first else None
