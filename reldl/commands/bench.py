"""`reldl bench`"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from reldl.commands import options
from reldl.commands.output import grid, running
from reldl.commands.scores import scores_text
from reldl.errors import SourceError
from reldl.files import check_table_path, write_table

Dataset = Annotated[str, Argument(metavar="DATASET", help="A RelBench folder, or the name of a hosted data set.")]
TaskName = Annotated[str, Argument(metavar="TASK", help="The name of one of its tasks.")]
History = Annotated[
    str,
    Option(
        "--history",
        metavar="rolling|frozen",
        help="Whether a test row sees all up to its own cutoff, or only up to the data set's test time.",
    ),
]
Seeds = Annotated[
    int, Option("--seeds", min=1, max=100, help="Run this many seeds, from --seed up, and give the mean and spread.")
]


def bench(
    dataset: Dataset,
    task: TaskName,
    model: options.ModelKind = "auto",
    history: History = "rolling",
    output: options.OutputFile = None,
    budget: options.Budget = None,
    schema: options.SchemaFile = None,
    tables: options.Tables = None,
    exclude: options.Exclude = None,
    seed: options.Seed = 0,
    seeds: Seeds = 1,
    device: options.Device = "auto",
    threads: options.Threads = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Train and score on a RelBench task's own tables."""
    from reldl.benchmarks.hub import locate
    from reldl.benchmarks.manifest import read_dataset, read_task
    from reldl.benchmarks.relbench import load_benchmark
    from reldl.benchmarks.run import check_history, run_benchmark
    from reldl.connectors.connect import connect
    from reldl.models.budget import deadline_after
    from reldl.models.learner import Resources

    with running(as_json, quiet) as out:
        resources = Resources(seed, device, threads, deadline_after(budget))
        check_history(history)
        if output:
            check_table_path(output)
            if any(output.resolve().is_relative_to(Path(dataset, part).resolve()) for part in ("db", "tasks")):
                raise SourceError(f"Cannot write {output}: that folder is part of the source. Choose another.")
        folder, host = locate(dataset, task)
        read_dataset(folder), read_task(host, task)  # a mistake in either shows before the database is loaded
        db = connect(folder, schema=schema, tables=tables, exclude=exclude, threads=threads)
        outcome = run_benchmark(load_benchmark(folder, task, db, host), model, history, resources, seeds)
        scores = scores_text(outcome.results | {"prediction": None})  # RelBench scores medians, so offer no means
        text = f"{scores}{_seeds_text(outcome.results)}\n\nHistory: {history}."
        if output:
            for run in outcome.results["runs"]:
                path = output if run["seed"] == seed else output.with_stem(f"{output.stem}-seed{run['seed']}")
                write_table(outcome.submissions[run["seed"]], path)
                run["file"] = str(path)
            text += f" Wrote {', '.join(run['file'] for run in outcome.results['runs'])}."
        out.result(outcome.results, text)


def _seeds_text(results: dict[str, Any]) -> str:
    if len(runs := results["runs"]) == 1:
        return ""
    rows = []
    for split, spread in results["spread"].items():
        rows += [[split * (run is runs[0]), str(run["seed"]), *run["metrics"][split].values()] for run in runs]
        rows.append(["", "standard deviation", *spread.values()])
    return f"\n\nThose are means over {len(runs)} seeds:\n\n{grid(['split', 'seed', *results['spread']['val']], rows)}"
