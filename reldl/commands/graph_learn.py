"""`reldl graph classify`, `reldl graph predict` and `reldl graph links`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from reldl.commands import graph_options, options
from reldl.commands.output import Output, grid, running

if TYPE_CHECKING:
    from reldl.analytics.learning.classify import Result

Label = Annotated[str, Option("--label", metavar="TABLE.COLUMN", help="Of the nodes, their parent or the edges.")]
Split = Annotated[
    str | None, Option("--split", metavar="TABLE.COLUMN", help="Holds train, val and test. Default: random.")
]
Model = Annotated[str | None, Option("--model", metavar="NAME", help="gcn, gat, gin; an unknown name lists them all.")]
Folds = Annotated[int | None, Option("--folds", min=2, help="Cross-validate. Default: 10, for whole graphs only.")]
LabelKind = Annotated[str | None, Option("--kind", metavar="class|number", help="Default: by the label's type.")]
Pooling = Annotated[str | None, Option("--pooling", metavar="sum|mean|max|diffpool", help="For whole graphs.")]
LineGraph = Annotated[bool, Option("--line-graph", help="For whole graphs: pass messages between edges.")]
VirtualNode = Annotated[bool, Option("--virtual-node", help="Add a node that is linked to all of its graph.")]
Layers = Annotated[int | None, Option("--layers", min=1, help="Hops. Default: 2, or 3 for whole graphs.")]
Channels = Annotated[int | None, Option("--channels", min=4, help="Default: 64, or 32 for whole graphs.")]
Epochs = Annotated[int, Option("--epochs", min=1, help="At most. Training stops when validation stops improving.")]
Save = Annotated[Path | None, Option("--save", metavar="MODEL", help="Keep the model, for `reldl graph predict`.")]
Saved = Annotated[Path, Argument(metavar="MODEL", help="A folder that `reldl graph classify --save` wrote.")]
Inductive = Annotated[bool, Option("--inductive", help="Score on nodes that training never saw.")]
Top = Annotated[int, Option("--top", min=0, help="New links to write for each node.")]


def classify(
    source: options.Source,
    edges: graph_options.Edges,
    label: Label,
    split: Split = None,
    model: Model = None,
    output: options.OutputFile = None,
    save: Save = None,
    folds: Folds = None,
    kind: LabelKind = None,
    pooling: Pooling = None,
    line_graph: LineGraph = False,
    virtual_node: VirtualNode = False,
    layers: Layers = None,
    channels: Channels = None,
    epochs: Epochs = 200,
    budget: options.Budget = None,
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
    device: options.Device = "auto",
    threads: options.Threads = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Learn a class or a number for nodes, edges or whole graphs, and predict the rows that lack it."""
    with running(as_json, quiet) as out:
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

        from reldl.analytics.learning.classify import classify

        result = classify(
            view,
            label,
            model,
            split=split,
            save=save,
            folds=folds,
            kind=kind,
            pooling=pooling,
            line_graph=line_graph,
            virtual_node=virtual_node,
            layers=layers,
            channels=channels,
            epochs=epochs,
            budget=budget,
            seed=seed,
            device=device,
            threads=threads,
        )
        card, count = result.metrics, len(result.predictions)
        title = f"{card['label']}: {card['kind']}, on {card['level']}"
        if "folds" in card:
            title += f", pooled over {len(card['folds'])} folds. In the first"
        _deliver(out, result, output, source, title, f"predictions for the {count:,} unlabelled row(s)")


def predict(
    model: Saved,
    source: options.Source,
    edges: graph_options.Edges,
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
    device: options.Device = "auto",
    threads: options.Threads = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Predict the unlabelled rows of a graph with a saved model."""
    with running(as_json, quiet) as out:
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

        from reldl.analytics.learning.saved import predict

        graph_options.deliver(out, view, predict(model, view, device=device, threads=threads), output, source)


def links(
    source: options.Source,
    edges: graph_options.Edges,
    model: Model = None,
    output: options.OutputFile = None,
    inductive: Inductive = False,
    top: Top = 10,
    virtual_node: VirtualNode = False,
    layers: Layers = None,
    channels: Channels = None,
    epochs: Epochs = 200,
    budget: options.Budget = None,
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
    device: options.Device = "auto",
    threads: options.Threads = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Find missing links, and score that on held-out edges beside the pair heuristics."""
    with running(as_json, quiet) as out:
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

        from reldl.analytics.learning.links import missing_links

        result = missing_links(
            view,
            model or "gcn",
            inductive=inductive,
            top=top if output else 0,
            virtual_node=virtual_node,
            layers=layers or 2,
            channels=channels or 64,
            epochs=epochs,
            budget=budget,
            seed=seed,
            device=device,
            threads=threads,
        )
        _deliver(
            out,
            result,
            output,
            source,
            f"Edges of {edges}, {result.metrics['setting']}",
            "each node's likeliest new links",
        )


def _deliver(out: Output, result: "Result", output: Path | None, source: str, title: str, written: str) -> None:
    card, rows = result.metrics, []
    names = list(card["val"])
    for split, scores in card["metrics"].items():
        rows.append([split, card["model"], *map(scores.get, names)])
        rows += [["", f"  {name}", *map(theirs[split].get, names)] for name, theirs in card["baselines"].items()]
    sizes = ", ".join(f"{count:,} {split}" for split, count in card["splits"].items())
    text = f"{title}: {sizes}.\n\n{grid(['split', 'model', *names], rows)}\n\n"
    if output:
        graph_options.write(result.predictions, output, source)
        content = {**card, "rows": len(result.predictions), "output": str(output)}
        out.result(content, f"{text}Wrote {written} to {output}.")
    else:
        out.result(card, f"{text}-o FILE writes {written}.")
