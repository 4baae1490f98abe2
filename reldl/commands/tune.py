"""`reldl tune`"""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from reldl.commands import options
from reldl.commands.output import grid, running
from reldl.errors import ModelError

Budget = Annotated[str, Option("--budget", metavar="TIME", help="How long to search, such as 10m.")]
Destination = Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Write the best config, as YAML.")]
Held = Annotated[Path | None, Option("--config", metavar="FILE", help="Settings to hold. The others are searched.")]
Network = Annotated[str, Option("--model", metavar="NAME", help="gnn or gnn-plain.")]

FEW_COMPARISONS = 5


def tune(
    source: options.Source,
    task: options.TaskText,
    budget: Budget,
    output: Destination = None,
    config: Held = None,
    model: Network = "gnn",
    val_at: options.ValAt = None,
    test_at: options.TestAt = None,
    every: options.Every = None,
    data_end: options.DataEnd = None,
    statistic: options.Statistic = None,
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
    """Search the network's design on validation, and rank each choice."""
    from reldl.models.budget import deadline_after

    with running(as_json, quiet) as out:
        deadline = deadline_after(budget)

        from reldl.connectors.connect import connect
        from reldl.models.learner import Resources
        from reldl.models.tuning import check_tunable, tune_network
        from reldl.nn.config import read_config, write_config
        from reldl.tasks.bind import bind_task
        from reldl.tasks.splits import make_splits

        check_tunable(model)
        if output and (output.suffix.lower() not in (".yaml", ".yml") or output.is_dir()):
            raise ModelError(f"Cannot write {output}: the config is a file whose name ends in .yaml or .yml.")
        start, resources = read_config(config), Resources(seed, device, threads, deadline)
        bound = bind_task(
            connect(source, schema=schema, tables=tables, exclude=exclude, threads=threads, memory=memory, reuse=reuse),
            task,
        )
        splits = make_splits(
            bound, val_at=val_at, test_at=test_at, every=every, data_end=data_end, seed=seed, sample=True
        )
        tuned = tune_network(bound, splits, model, start, resources, statistic)
        text = _report_text(tuned.report)
        if output:
            write_config(tuned.config, output)
            text += f"\n\nSaved {output}. Use it with `reldl train ... --config {output}`."
        out.result({**tuned.report, "output": str(output) if output else None}, text)


def _report_text(report: Mapping[str, Any]) -> str:
    start, best, choices = report["start"], report["best"], report["choices"]
    changes = [f"{name} {_shown(value)}" for name, value in best["config"].items() if value != start["config"][name]]
    rows = [
        [name if not i else "", _shown(entry["value"]), f"{entry['rank']:4.1f}", None if i else choice["comparisons"]]
        for name, choice in choices.items()
        for i, entry in enumerate(choice["ranks"])
    ]
    parts = [
        report["task"],
        f"{len(report['trials'])} trials, each scored on {report['validation_examples']:,} validation examples.",
        grid(["design", report["metric"]], [["start", start["score"]], ["best", best["score"]]]),
        f"The best has {', '.join(changes)}. Being chosen on validation flatters its score."
        if changes
        else "No trial beat the start.",
    ]
    if rows:
        parts.append(grid(["choice", "value", "mean rank", "comparisons"], rows))
    if any(0 < choice["comparisons"] < FEW_COMPARISONS for choice in choices.values()):
        parts.append(f"Rank 1 is best. With fewer than {FEW_COMPARISONS} comparisons, an order may well be chance.")
    if unranked := [name for name, choice in choices.items() if not choice["comparisons"]]:
        parts.append(f"The budget left no time to compare: {', '.join(unranked)}.")
    return "\n\n".join(parts)


def _shown(value: object) -> str:
    return "none" if value is None else str(value)
