"""`reldl graph embed`"""

from typing import Annotated

from typer import Option

from reldl.commands import graph_options, options
from reldl.commands.output import running

Method = Annotated[
    str | None,
    Option(
        "--method",
        metavar="NAME",
        help="node2vec (default), deepwalk or laplacian. For whole graphs: wl (default) or anonymous-walks.",
    ),
]
Dim = Annotated[int | None, Option("--dim", help="Numbers in a vector. Default: 64, or 16 for laplacian.")]
Walks = Annotated[int | None, Option("--walks", help="Walks from each node. Default: 10, or 200 anonymous ones.")]
Length = Annotated[int | None, Option("--length", help="Nodes in a walk. Default: 40.")]
Window = Annotated[int | None, Option("--window", help="Steps within which nodes count as near. Default: 10.")]
P = Annotated[float | None, Option("--p", help="Above 1, a walk turns back less often. Default: 1.")]
Q = Annotated[float | None, Option("--q", help="Below 1, a walk moves away; above 1, it stays close. Default: 1.")]


def embed(
    source: options.Source,
    edges: graph_options.Edges,
    method: Method = None,
    dim: Dim = None,
    walks: Walks = None,
    length: Length = None,
    window: Window = None,
    p: P = None,
    q: Q = None,
    graphs: graph_options.GraphsBy = None,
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
    """Give each node, or each whole graph, a vector."""
    with running(as_json, quiet) as out:
        from reldl.analytics.embedding.tables import graph_embeddings, node_embeddings

        whole = graphs is not None or (method or "").lower().startswith(("wl", "anonymous"))
        if whole:
            graph_options.refuse("whole graphs", length=length, window=window, p=p, q=q)
        else:
            graph_options.refuse("nodes' vectors", node_label=node_label, rounds=rounds)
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
        if whole:
            frame = graph_embeddings(
                view, method or "wl", graphs, dim=dim, node_label=node_label, rounds=rounds, walks=walks, seed=seed
            )
        else:
            frame = node_embeddings(
                view, method or "node2vec", dim=dim, walks=walks, length=length, window=window, p=p, q=q, seed=seed
            )
        graph_options.deliver(out, view, frame, output, source)
