"""Edges from a path of tables, as a product of one sparse matrix for each foreign key."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy import sparse

from reldl.analytics.views.moment import Moment, matching, table_named
from reldl.analytics.views.nodes import Nodes, table_nodes
from reldl.analytics.views.weights import COUNT, row_weights
from reldl.database.database import Database
from reldl.errors import TaskError, listed
from reldl.graph.graph import Step, TemporalGraph

MOST_PATHS = 50_000_000
"""A step of a path, or a projection, that would join more pairs than this is refused before it is computed."""
_SMALLER = "Use the bipartite view, which stays small, or an earlier --at."


def path_tables(db: Database, text: str) -> list[str]:
    """The tables in `a-b-c`. A name may itself hold hyphens: the longest that fits is taken."""
    words, tables = text.split("-"), []
    while words:
        fitting = [n for n in range(1, len(words) + 1) if matching("-".join(words[:n]), db.schema.tables)]
        length = max(fitting, default=1)
        tables.append(table_named(db, "-".join(words[:length])))
        words = words[length:]
    return tables


def path_matrix(
    moment: Moment, tables: Sequence[str], through: Sequence[str], weight: str | None
) -> tuple[tuple[Nodes, ...], sparse.csr_array, bool]:
    """The nodes, the paths from each of the first table to each of the last, and whether it reads the same backward."""
    db, steps = moment.db, _steps(moment.db, tables, through)
    first, last = table_nodes(moment, tables[0]), table_nodes(moment, tables[-1])
    weighed = _weighed(db, steps, weight)
    matrices = []
    for step in steps:
        keys = db.schema.tables[step.child].foreign_keys
        parents = moment.parents(
            step.child, next(k for k in keys if (k.columns, k.table) == (step.columns, step.parent))
        )
        rows = np.flatnonzero(parents >= 0)
        shape = (len(parents), db.size(step.parent))
        up = sparse.csr_array((np.ones(len(rows)), (rows, parents[rows])), shape=shape)
        matrices.append(sparse.csr_array(up.T) if step.down else up)
    for place, table in enumerate([tables[0], *(step.end for step in steps)]):
        if weight and table == weighed:
            rows, scale = np.flatnonzero(moment.visible(table)), np.zeros(db.size(table))
            scale[rows] = row_weights(moment, table, weight, rows)
            at = max(place - 1, 0)
            matrices[at] = sparse.csr_array(matrices[at].multiply(scale if place else scale[:, None]))
    paths = _chain(matrices, "-".join(tables))[first.rows][:, last.rows]
    mirrored = steps == [step.back for step in reversed(steps)]
    return ((first,) if tables[0] == tables[-1] else (first, last)), paths, mirrored


def product(left: sparse.csr_array, right: sparse.csr_array, subject: str, fix: str = _SMALLER) -> sparse.csr_array:
    if (pairs := _pairs(left, right)) > MOST_PATHS:
        raise TaskError(f"{subject} would join {pairs:,} pairs, and the limit is {MOST_PATHS:,}. {fix}")
    return sparse.csr_array(left @ right)


def _pairs(left: sparse.csr_array, right: sparse.csr_array) -> int:
    return int(np.diff(right.indptr)[left.indices].sum(dtype=np.int64))


def _chain(matrices: list[sparse.csr_array], subject: str) -> sparse.csr_array:
    """The cheapest neighbours first, so that duplicates merge before a busy table multiplies them."""
    while len(matrices) > 1:
        at = int(np.argmin([_pairs(left, right) for left, right in pairwise(matrices)]))
        matrices[at : at + 2] = [product(matrices[at], matrices[at + 1], subject)]
    return matrices[0]


def _weighed(db: Database, steps: Sequence[Step], weight: str | None) -> str | None:
    """The table on the path that holds the weight."""
    if weight is None or weight.lower() == COUNT:
        return None
    names = {
        table: [name for column in db.schema.tables[table].columns for name in (column, f"{table}.{column}")]
        for step in steps
        for table in (step.start, step.end)
    }
    holders = [table for table in names if matching(weight, names[table])]
    if len(holders) != 1:
        raise TaskError(f"Write --weight as TABLE.COLUMN, with a column of one of {listed(names, most=12)}.")
    return holders[0]


def _steps(db: Database, tables: Sequence[str], through: Sequence[str]) -> list[Step]:
    """Tables that are left out between two names are filled in by the shortest way."""
    graph, unused = TemporalGraph(db, undated=True), list(through)
    steps: list[Step] = []
    for start, end in pairwise(tables):
        routes = _shortest(graph, start, end)
        onward = [route for route in routes if not steps or route[0] != steps[-1].back]
        if len(routes) > 1 and (named := [route for route in routes if _passes(route, unused[:1])]):
            routes, unused = named, unused[1:]
        else:
            routes = onward or routes
        if len(routes) > 1:
            ways = listed(" and ".join(f"{s.child}.{'+'.join(s.columns)}" for s in route) for route in routes)
            raise TaskError(
                f"There are several ways from {start} to {end}: {ways}. Name the tables in between, or give the key "
                "columns to follow, in order, with --ends."
            )
        steps += routes[0]
    if stray := [name for name in unused if not _passes(steps, [name])]:
        raise TaskError(f"The path {'-'.join(tables)} follows no key {stray[0]!r}. Correct --ends, or leave it out.")
    return steps


def _passes(route: Sequence[Step], names: Sequence[str]) -> bool:
    keys = {prefix + "+".join(step.columns) for step in route for prefix in ("", f"{step.child}.")}
    return any(matching(name, keys) for name in names)


def _shortest(graph: TemporalGraph, start: str, end: str) -> list[list[Step]]:
    if start == end:
        raise TaskError(f"A path cannot name {start} twice in a row. For a key to its own table, use --edges {start}.")
    routes: list[list[Step]] = [[step] for step in graph.steps(start) if step.end != start]
    seen = {start}
    while routes:
        if arrived := [route for route in routes if route[-1].end == end]:
            return arrived
        seen |= {route[-1].end for route in routes}
        routes = [[*route, step] for route in routes for step in graph.steps(route[-1].end) if step.end not in seen]
    raise TaskError(f"No foreign keys lead from {start} to {end}. `reldl inspect` shows the keys that were found.")
