"""`reldl train`"""

import time
from pathlib import Path
from typing import Annotated

from typer import Option

from reldl.commands import options
from reldl.commands.output import running
from reldl.commands.scores import scores_text

Destination = Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The folder to save the model as.")]
Refit = Annotated[bool, Option("--refit", help="After scoring, learn from the test labels too.")]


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
    config: options.ConfigFile = None,
    budget: options.Budget = None,
    schema: options.SchemaFile = None,
    tables: options.Tables = None,
    exclude: options.Exclude = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    threads: options.Threads = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Train a model, score it beside baselines, and save it."""
    from reldl.models.budget import deadline_after

    with running(as_json, quiet) as out:
        deadline = deadline_after(budget)

        from reldl import api
        from reldl.models.folder import check_destination
        from reldl.nn.config import read_config

        check_destination(output)
        read_config(config)  # so that a typo fails before the source is read
        db = api.connect(source, schema=schema, tables=tables, exclude=exclude, threads=threads)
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
            config=config,
            budget=None if budget is None else max(deadline - time.monotonic(), 0.001),
            seed=seed,
            device=device,
            threads=threads,
        )
        trained.save(output)
        out.result({**trained.metrics, "output": str(output)}, f"{scores_text(trained.metrics)}\n\nSaved {output}.")
