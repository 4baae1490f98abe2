"""The one place where a SOURCE becomes a graph."""

from pathlib import Path

from reldl.kg.graph import Graph
from reldl.kg.triples import read_triples


def read(source: Graph | str | Path) -> Graph:
    """Read a folder of train, valid and test triples."""
    if isinstance(source, Graph):
        return source
    return read_triples(Path(source).expanduser())
