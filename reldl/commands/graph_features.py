"""`reldl graph features`"""

from typing import Annotated

from typer import Option

from reldl.commands import graph_options, options
from reldl.commands.output import running

Only = Annotated[
    str | None, Option("--only", metavar="A,B", help="Just these measures, such as degree,pagerank. Default: all.")
]
Pairs = Annotated[
    str | None,
    Option("--pairs", metavar="FILE|TABLE|near", help="Measure pairs. near: unlinked ones that share a neighbour."),
]
Kernel = Annotated[str | None, Option("--kernel", metavar="wl|graphlet", help="Compare each two whole graphs.")]


def features(
    source: options.Source,
    edges: graph_options.Edges,
    only: Only = None,
    pairs: Pairs = None,
    graphs: graph_options.GraphsBy = None,
    kernel: Kernel = None,
    node_label: graph_options.NodeLabel = None,
    rounds: graph_options.Rounds = None,
    output: options.OutputFile = None,
    ends: graph_options.Ends = None,
    directed: graph_options.Directed = False,
    weight: graph_options.Weight = None,
    bipartite: graph_options.Bipartite = False,
    project: graph_options.Project = None,
    at: graph_options.At = None,
    schema: options.SchemaFile = None,
    tables: options.Tables = None,
    exclude: options.Exclude = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Measure the structure around each node, each pair of nodes, or each whole graph.

    For nodes: degree, pagerank, eigenvector, betweenness, closeness, clustering, community, graphlets, closed_walks.

    For --pairs: common_neighbors, jaccard, adamic_adar, katz.
    """
    with running(as_json, quiet) as out:
        from reldl.analytics.structure import tables as measure

        if graphs or kernel:
            graph_options.refuse("whole graphs", pairs=pairs, only=only)
        if (kernel or "").lower() != "wl":
            graph_options.refuse("anything but --kernel wl", node_label=node_label, rounds=rounds)
        view = graph_options.open_view(
            source,
            edges,
            output=output,
            schema=schema,
            tables=tables,
            exclude=exclude,
            threads=threads,
            ends=ends,
            directed=directed,
            weight=weight,
            bipartite=bipartite,
            project=project,
            at=at,
        )
        if kernel:
            hops = 3 if rounds is None else rounds
            square = measure.graph_kernel(view, kernel, graphs, node_label=node_label, rounds=hops, seed=seed)
            frame = measure.kernel_pairs(square)
        elif graphs:
            frame = measure.graph_features(view, graphs, seed=seed)
        elif pairs:
            frame = measure.pair_features(view, pairs, only, seed=seed)
        else:
            frame = measure.node_features(view, only, seed=seed)
        graph_options.deliver(out, view, frame, output, source)
