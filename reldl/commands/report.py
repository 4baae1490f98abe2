"""`reldl report`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from reldl.commands import options
from reldl.commands.output import running

Page = Annotated[Path, Option("--output", "-o", metavar="FILE", help="The .html file to write.")]


def report(
    model: options.ModelPath,
    source: options.Source,
    output: Page = Path("report.html"),
    at: options.Cutoffs = None,
    coverage: options.Coverage = None,
    data_end: options.DataEnd = None,
    schema: options.SchemaFile = None,
    tables: options.Tables = None,
    exclude: options.Exclude = None,
    seed: options.ModelSeed = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    memory: options.Memory = None,
    reuse: options.Reuse = False,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Write one HTML file on what a model predicts, how well, and why."""
    from reldl.commands.saved_model import open_model

    with running(as_json, quiet) as out:
        trained = open_model(model, schema, tables, exclude, memory, reuse)
        trained.report(
            source, output, at or None, coverage=coverage, data_end=data_end, seed=seed, device=device, threads=threads
        )
        out.result({"output": str(output), "model_id": trained.id}, f"Wrote {output}. Open it in a browser.")
