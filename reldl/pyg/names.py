"""Names for node and edge types. PyG makes them into attributes and source code, so most text will not do."""

import keyword
import re
from collections.abc import Hashable, Mapping
from typing import TypeVar

import torch

from reldl.graph.graph import Step, TemporalGraph

EdgeType = tuple[str, str, str]
K = TypeVar("K", bound=Hashable)

_RESERVED = {*keyword.kwlist, *dir(torch.nn.ModuleDict())}


def node_types(graph: TemporalGraph) -> dict[str, str]:
    """Each table's node type. It does not depend on which tables a task leaves out."""
    names = _safe({table: table for table in sorted(graph.db.schema.tables)}, "table")
    return {table: names[table] for table in graph.tables}


def edge_types(graph: TemporalGraph) -> dict[Step, EdgeType]:
    """Each step's edge type. Messages flow against the step, from the rows that it reaches."""
    nodes = node_types(graph)
    types: dict[Step, EdgeType] = {}
    for table in graph.tables:
        for end in graph.tables:
            steps = [step for step in graph.steps(table) if step.end == end]
            wanted = {step: "_".join(step.columns if step.down else ("rev", *step.columns)) for step in steps}
            types |= {step: (nodes[end], name, nodes[table]) for step, name in _safe(wanted, "key").items()}
    return types


def _safe(wanted: Mapping[K, str], prefix: str) -> dict[K, str]:
    """Distinct identifiers without double underscores. A name that is fine as it is keeps its spelling."""

    def clean(name: str) -> str:
        words = re.findall(r"[A-Za-z0-9]+", name)
        plain = "_".join(words)
        return plain if plain.isidentifier() and plain not in _RESERVED else "_".join([prefix, *words])

    names: dict[K, str] = {}
    for key in sorted(wanted, key=lambda key: clean(wanted[key]) != wanted[key]):
        name, number = clean(wanted[key]), 2
        while name in names.values():
            name, number = f"{clean(wanted[key])}_{number}", number + 1
        names[key] = name
    return names
