"""From a source and what the user typed to a `View`."""

from collections.abc import Sequence
from dataclasses import replace

from scipy import sparse

from reldl.analytics.views.moment import Moment, matching
from reldl.analytics.views.nodes import Nodes
from reldl.analytics.views.path import path_matrix, path_tables, product
from reldl.analytics.views.table import table_edges
from reldl.analytics.views.view import Edges, View, clean, pattern
from reldl.analytics.views.weights import COUNT, counts_rows
from reldl.connectors.connect import connect
from reldl.connectors.dispatch import SourceLike
from reldl.database.clock import TimeLike
from reldl.errors import TaskError, suggest
from reldl.notes import note


def view(
    source: SourceLike,
    edges: str,
    *,
    ends: str | Sequence[str] | None = None,
    directed: bool = False,
    weight: str | None = None,
    bipartite: bool = False,
    project: str | None = None,
    at: TimeLike | None = None,
) -> View:
    """A database seen as one graph. Self-loops are dropped and duplicate edges merged, with a note.

    Args:
        source: Whatever `reldl.connect` takes or returns.
        edges: A table with two foreign keys, a key to itself or two columns of ids; or a path of tables, such as
            "customers-orders-products".
        ends: The source and target columns, as a list or as "A,B", where the table leaves a choice.
        directed: Whether an edge goes only from its source to its target.
        weight: A column of numbers, summed over duplicate edges, or "count" for the number of duplicates.
        bipartite: Whether columns that are no foreign keys hold two different kinds of id.
        project: Keep one kind of node of a bipartite view, and link those that share a neighbour.
        at: The time at which to see the database. By default, now.
    """
    moment = Moment(connect(source), at)
    names = ends.split(",") if isinstance(ends, str) else list(ends or ())
    tables = path_tables(moment.db, edges)
    if len(tables) == 1:
        sides, found = table_edges(moment, tables[0], names, weight, bipartite)
    else:
        sides, paths, mirrored = path_matrix(moment, tables, names, weight)
        found = _entries(paths, weight is not None, symmetric=mirrored and not directed, loops=not mirrored)
    if moment.past and not moment.dated:
        note(f"--at may change nothing: {edges} has no time.")
    if project is not None:
        if directed:
            raise TaskError("Sharing a neighbour has no direction, so --project cannot go with --directed.")
        sides, found = _projected(moment, sides, found, project, weight)
    elif len(sides) == 2:
        found = replace(found, targets=found.targets + len(sides[0]))
    size = sum(map(len, sides))
    if not size:
        if moment.past:
            raise TaskError(f"{edges} has no edges and no nodes at {at}. Give a later --at.")
        raise TaskError(f"{edges} is empty and no foreign key leads to any nodes, so there is no graph to analyse.")
    adjacency = clean(found, size, directed=directed)
    graph = View(moment, sides, adjacency, found, directed, weight is not None, frozenset(moment.read))
    _report(graph, edges)
    return graph


def _entries(matrix: sparse.csr_array, weighted: bool, *, symmetric: bool, loops: bool) -> Edges:
    pairs = sparse.triu(matrix, k=1, format="coo") if symmetric else matrix.tocoo()
    kept = (pairs.data > 0) & (loops | (pairs.row != pairs.col))
    return Edges(pairs.row[kept], pairs.col[kept], pairs.data[kept] if weighted else None)


def _projected(
    moment: Moment, sides: Sequence[Nodes], edges: Edges, onto: str, weight: str | None
) -> tuple[tuple[Nodes], Edges]:
    names = [side.name for side in sides]
    if len(sides) == 1:
        raise TaskError("--project needs a view with two kinds of node, and this has one.")
    if (name := matching(onto, names)) is None:
        raise TaskError(f"--project takes one of the view's two kinds of node. {suggest(onto, names)}")
    values = edges.weights if edges.weights is not None else edges.sources * 0 + 1.0
    links = sparse.csr_array((values, (edges.sources, edges.targets)), shape=(len(sides[0]), len(sides[1])))
    links.eliminate_zeros()
    if weight is None or counts_rows(moment, edges.table, weight):
        links = pattern(links)
    if names.index(name):
        links = sparse.csr_array(links.T)
    shared = product(links, sparse.csr_array(links.T), f"The projection on {name}")
    return (sides[names.index(name)],), _entries(shared, weight is not None, symmetric=True, loops=False)


def _report(graph: View, name: str) -> None:
    edges = graph.edges
    if loops := (edges.sources == edges.targets).sum():
        note(f"Left out {loops:,} self-loop(s) of {name}.")
    repeats = len(edges.sources) - loops - graph.edge_count
    if repeats and not graph.weighted:
        either = "" if graph.directed or len(graph.sides) > 1 else ", in either direction,"
        note(f"{repeats:,} row(s) of {name} repeat an edge{either} and count once. --weight {COUNT} counts them all.")
    if not graph.edge_count:
        note(f"{name} gives no edges, so every node is isolated.")
