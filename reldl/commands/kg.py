"""`reldl kg`: knowledge graphs."""

import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from reldl.commands import kg_predict, options
from reldl.commands.kg_scores import scores_text
from reldl.commands.output import running
from reldl.commands.train import Destination

app = Typer(no_args_is_help=True, rich_markup_mode=None, help="Learn a knowledge graph, and complete its facts.")

Source = Annotated[str, Argument(metavar="SOURCE", help="A folder of train, valid and test triples.")]
Kind = Annotated[str, Option("--model", metavar="NAME", help="complex, distmult, rotate, transe or transr.")]
Loss = Annotated[str | None, Option("--loss", metavar="softmax|margin|adversarial", help="Default: softmax.")]
Dim = Annotated[int | None, Option("--dim", help="Numbers in an entity's vector. Default: by the graph's size.")]
Negatives = Annotated[int | None, Option("--negatives", help="Score against this many random entities, not all.")]
Epochs = Annotated[int | None, Option("--epochs", help="At most. Training stops when validation stops improving.")]
Config = Annotated[Path | None, Option("--config", metavar="FILE", help="More settings, as a YAML file.")]
Checkpoint = Annotated[
    Path | None, Option("--checkpoint", metavar="FILE", help="Save progress here, and resume from it if it exists.")
]
ByRelation = Annotated[bool, Option("--by-relation", help="Print each relation's test scores too.")]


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
        graph = kg.read(source)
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
    device: options.Device = "auto",
    threads: options.Threads = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Score a saved model on validation and test facts: filtered, for heads and tails."""
    with running(as_json, quiet) as out:
        from reldl import kg

        card = kg.load(model).evaluate(source, device=device, threads=threads)
        out.result(card, scores_text(card, by_relation))


for command in (kg_predict.predict, kg_predict.nearest, kg_predict.embeddings):
    app.command()(command)
