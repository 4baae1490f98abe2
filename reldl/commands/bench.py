"""`reldl bench`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from reldl.commands import options
from reldl.commands.output import running
from reldl.commands.scores import scores_text
from reldl.files import check_table_path, write_table

Dataset = Annotated[Path, Argument(metavar="DATASET", help="A RelBench folder.")]
TaskName = Annotated[str, Argument(metavar="TASK", help="The name of one of its tasks.")]
History = Annotated[
    str,
    Option(
        "--history",
        metavar="rolling|frozen",
        help="Whether a test row sees all up to its own cutoff, or only up to the data set's test time.",
    ),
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
    device: options.Device = "auto",
    threads: options.Threads = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Train and score on a RelBench task's own tables."""
    from reldl.benchmarks.run import run_benchmark
    from reldl.connectors.connect import connect
    from reldl.models.budget import deadline_after
    from reldl.models.learner import Resources

    with running(as_json, quiet) as out:
        resources = Resources(seed, device, threads, deadline_after(budget))
        if output:
            check_table_path(output)
        db = connect(dataset, schema=schema, tables=tables, exclude=exclude, threads=threads)
        outcome = run_benchmark(db, dataset, task, model, history, resources)
        text = f"{scores_text(outcome.results)}\n\nHistory: {history}."
        if output:
            write_table(outcome.submission, output)
            text += f" Wrote {output}."
        out.result(outcome.results, text)
