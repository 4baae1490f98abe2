"""`reldl train`"""

import time
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Option

from reldl.commands import options
from reldl.commands.scores import scores_text
from reldl.commands.together import running_together
from reldl.errors import ModelError

Destination = Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The folder to save the model as.")]
Refit = Annotated[bool, Option("--refit", help="After scoring, learn from the test labels too.")]
Resume = Annotated[bool, Option("--resume", help="Go on from where the same command was stopped.")]
Checkpoint = Annotated[
    Path | None,
    Option("--checkpoint", metavar="PATH", help="A file or folder to save progress in. Default: MODEL.checkpoint."),
]


def train(
    source: options.Source,
    task: options.TaskText,
    output: Destination,
    model: options.ModelKind = "auto",
    val_at: options.ValAt = None,
    test_at: options.TestAt = None,
    every: options.Every = None,
    data_end: options.DataEnd = None,
    refit: Refit = False,
    statistic: options.Statistic = None,
    coverage: options.Coverage = None,
    config: options.ConfigFile = None,
    budget: options.Budget = None,
    resume: Resume = False,
    checkpoint: Checkpoint = None,
    schema: options.SchemaFile = None,
    tables: options.Tables = None,
    exclude: options.Exclude = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    threads: options.Threads = None,
    memory: options.Memory = None,
    reuse: options.Reuse = False,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Train a model, score it beside baselines, and save it."""
    from reldl.models.budget import deadline_after

    with running_together(as_json, quiet, device) as out, ExitStack() as until_saved:
        deadline = deadline_after(budget)

        from reldl import api
        from reldl.models.folder import check_destination
        from reldl.nn.config import read_config
        from reldl.training.journal import keeping

        if out:
            check_destination(output)
        until_saved.enter_context(keeping(_checkpoint_file(checkpoint, output), resume, budget))
        read_config(config)  # so that a typo fails before the source is read
        db = api.connect(
            source, schema=schema, tables=tables, exclude=exclude, threads=threads, memory=memory, reuse=reuse
        )
        trained = api.fit(
            db,
            task,
            model,
            val_at=val_at,
            test_at=test_at,
            every=every,
            data_end=data_end,
            refit=refit,
            statistic=statistic,
            coverage=coverage,
            config=config,
            budget=None if budget is None else max(deadline - time.monotonic(), 0.001),
            seed=seed,
            device=device,
            threads=threads,
        )
        if out:
            trained.save(output)
            out.result({**trained.metrics, "output": str(output)}, f"{scores_text(trained.metrics)}\n\nSaved {output}.")


def _checkpoint_file(given: Path | None, output: Path) -> Path:
    model = output.expanduser().resolve()
    path = model.parent if given is None else given.expanduser().resolve()
    if path.is_relative_to(model):
        raise ModelError(f"Saving replaces {output}, so the checkpoint cannot be in it. Choose another --checkpoint.")
    return path / f"{model.name}.checkpoint" if given is None or path.is_dir() else path
