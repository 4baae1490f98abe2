"""`reldl kg`: knowledge graphs."""

import time
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from reldl.commands import kg_predict, kg_query, kg_source, options
from reldl.commands.kg_scores import scores_text
from reldl.commands.output import running
from reldl.commands.train import Destination
from reldl.errors import SourceError

app = Typer(no_args_is_help=True, rich_markup_mode=None, help="Learn a knowledge graph, and complete its facts.")

Source = Annotated[str, Argument(metavar="SOURCE", help="A folder of train, valid and test triples, or a database.")]
Kind = Annotated[
    str, Option("--model", metavar="NAME", help="complex, distmult, rotate, transe, transr, rgcn, query2box.")
]
Loss = Annotated[str | None, Option("--loss", metavar="softmax|margin|adversarial", help="Default: softmax.")]
Dim = Annotated[int | None, Option("--dim", help="Numbers in an entity's vector. Default: by the graph's size.")]
Negatives = Annotated[int | None, Option("--negatives", help="Score against this many random entities, not all.")]
Epochs = Annotated[int | None, Option("--epochs", help="At most. Training stops when validation stops improving.")]
Config = Annotated[Path | None, Option("--config", metavar="FILE", help="More settings, as a YAML file.")]
Checkpoint = Annotated[
    Path | None, Option("--checkpoint", metavar="FILE", help="Save progress here, and resume from it if it exists.")
]
ByRelation = Annotated[bool, Option("--by-relation", help="Print each relation's test scores too.")]
Queries = Annotated[bool, Option("--queries", help="Score the nine standard shapes of query too.")]


@app.command()
def train(
    source: Source,
    output: Destination,
    model: Kind = "complex",
    loss: Loss = None,
    dim: Dim = None,
    negatives: Negatives = None,
    epochs: Epochs = None,
    config: Config = None,
    budget: options.Budget = None,
    checkpoint: Checkpoint = None,
    by_relation: ByRelation = False,
    at: kg_source.At = None,
    fold: kg_source.Folds = None,
    split: kg_source.Split = None,
    val_at: options.ValAt = None,
    test_at: options.TestAt = None,
    schema: options.SchemaFile = None,
    tables: options.Tables = None,
    exclude: options.Exclude = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    threads: options.Threads = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Learn embeddings, score them beside a frequency baseline, and save them."""
    from reldl.models.budget import deadline_after

    with running(as_json, quiet) as out:
        deadline = deadline_after(budget)

        from reldl import kg
        from reldl.kg.settings import read_settings
        from reldl.models.folder import check_destination

        check_destination(output)
        settings = read_settings(config, loss=loss, dim=dim, negatives=negatives, epochs=epochs)
        facts = {"at": at, "fold": fold, "split": split, "val_at": val_at, "test_at": test_at}
        reading: dict[str, Any] = {**facts, "schema": schema, "tables": tables, "exclude": exclude}
        graph = kg.read(source, **reading, seed=seed, threads=threads)
        trained = kg.fit(
            graph,
            model,
            config=settings,
            budget=None if budget is None else max(deadline - time.monotonic(), 0.001),
            checkpoint=checkpoint,
            seed=seed,
            device=device,
            threads=threads,
        )
        trained.save(output)
        text = f"{scores_text(trained.metrics, by_relation)}\n\nSaved {output}."
        out.result({**trained.metrics, "output": str(output)}, text)


@app.command()
def evaluate(
    model: kg_predict.ModelPath,
    source: Annotated[str | None, Argument(metavar="[SOURCE]", help="Default: the graph saved in the model.")] = None,
    by_relation: ByRelation = False,
    queries: Queries = False,
    at: kg_source.At = None,
    fold: kg_source.Folds = None,
    split: kg_source.Split = None,
    val_at: options.ValAt = None,
    test_at: options.TestAt = None,
    schema: options.SchemaFile = None,
    tables: options.Tables = None,
    exclude: options.Exclude = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    threads: options.Threads = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Score a saved model on validation and test facts: filtered, for heads and tails."""
    with running(as_json, quiet) as out:
        from reldl import kg

        trained = kg.load(model)
        facts = {"at": at, "fold": fold, "split": split, "val_at": val_at, "test_at": test_at}
        reading: dict[str, Any] = {**facts, "schema": schema, "tables": tables, "exclude": exclude}
        if source is None and any(reading.values()):
            raise SourceError("The options that read a database need its SOURCE, after MODEL.")
        graph = None if source is None else kg.read(source, **reading, seed=seed, threads=threads)
        card = trained.evaluate(graph, queries=queries, device=device, threads=threads)
        shapes = f"\n\n{kg_query.shapes_text(card['queries'])}" if queries else ""
        out.result(card, scores_text(card, by_relation) + shapes)


for command in (kg_predict.predict, kg_query.query, kg_predict.nearest, kg_predict.embeddings):
    app.command()(command)
