"""`reldl similar` and `reldl embeddings`"""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from reldl.commands import options
from reldl.commands.output import running
from reldl.commands.predict import At, frame_text
from reldl.files import write_table

Items = Annotated[list[str], Option("--item", metavar="ID", help="Find items like this one. Repeatable.")]
Top = Annotated[int | None, Option("--top", min=1, help="How many to list. Default: the task's RANK TOP.")]
Of = Annotated[str, Option("--of", metavar="items|entities", help="Whose vectors to write.")]
Destination = Annotated[Path, Option("--output", "-o", metavar="FILE", help="A .csv or .parquet file.")]


def similar(
    model: options.ModelPath,
    source: options.Source,
    item: Items,
    at: At = None,
    top: Top = None,
    items_where: options.ItemsWhere = None,
    output: options.OutputFile = None,
    schema: options.SchemaFile = None,
    tables: options.Tables = None,
    exclude: options.Exclude = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """List the items that a ranking model finds most like some others."""
    from reldl.commands.saved_model import open_model
    from reldl.connectors.write_file import check_output

    with running(as_json, quiet) as out:
        if output:
            check_output(output, source)
        trained = open_model(model, schema, tables, exclude)
        frame = trained.similar_items(
            source, item, at, top=top, items_where=items_where, device=device, threads=threads
        )
        content: dict[str, Any] = {"rows": len(frame), "model_id": trained.id}
        if output:
            write_table(frame, output)
            out.result({**content, "output": str(output)}, f"Wrote {len(frame):,} similar items to {output}.")
        else:
            rows = json.loads(frame.to_json(orient="records", date_format="iso", double_precision=15))
            out.result({**content, "similar": rows}, frame_text(frame))


def embeddings(
    model: options.ModelPath,
    source: options.Source,
    output: Destination,
    of: Of = "items",
    at: At = None,
    schema: options.SchemaFile = None,
    tables: options.Tables = None,
    exclude: options.Exclude = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Write a ranking model's vectors of its items or its entities."""
    from reldl.commands.saved_model import open_model
    from reldl.connectors.write_file import check_output

    with running(as_json, quiet) as out:
        check_output(output, source)
        trained = open_model(model, schema, tables, exclude)
        frame = trained.embeddings(source, of, at, device=device, threads=threads)
        write_table(frame, output)
        content = {"rows": len(frame), "model_id": trained.id, "output": str(output)}
        out.result(content, f"Wrote the vectors of {len(frame):,} {of} to {output}.")
