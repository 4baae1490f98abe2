"""`reldl explain`"""

from typing import Annotated

from typer import Option

from reldl.commands import options
from reldl.commands.output import running
from reldl.commands.predict import At
from reldl.errors import TaskError

Entity = Annotated[str | None, Option("--entity", metavar="ID", help="Explain this one. Default: overall importance.")]
Item = Annotated[str | None, Option("--item", metavar="ID", help="For a ranking: this item. Default: the first.")]
Top = Annotated[int, Option("--top", metavar="N", help="How many rows to list at most.")]
Fast = Annotated[bool, Option("--fast", help="Use gradients and decision paths, as `predict --reasons` does.")]
Remove = Annotated[
    list[str] | None, Option("--remove", metavar="TABLE:KEY", help="What if this row were gone. Repeatable.")
]
Set = Annotated[
    list[str] | None,
    Option("--set", metavar="[TABLE:KEY.]COLUMN=VALUE", help="What if it had this value. Empty is null. Repeatable."),
]


def explain(
    model: options.ModelPath,
    source: options.Source,
    entity: Entity = None,
    at: At = None,
    item: Item = None,
    top: Top = 5,
    fast: Fast = False,
    remove: Remove = None,
    change: Set = None,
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
    """Show the rows and columns behind a prediction, or score it again with other data."""
    from reldl.commands.saved_model import open_model

    with running(as_json, quiet) as out:
        if (remove or change) and entity is None:
            raise TaskError("--remove and --set are about one entity. Name it with --entity.")
        if (remove or change) and item is not None:
            raise TaskError("--remove and --set score the whole list again, so leave out --item.")
        if bad := [text for text in change or () if "=" not in text]:
            raise TaskError(f"--set takes COLUMN=VALUE, and {bad[0]!r} has no =.")
        trained = open_model(model, schema, tables, exclude, memory, reuse)
        if remove or change:
            values = {name.strip(): value or None for name, _, value in (text.partition("=") for text in change or ())}
            found = trained.what_if(
                source, entity, at, remove=remove or (), change=values, seed=seed, device=device, threads=threads
            )
        else:
            found = trained.explain(
                source, entity, at, item=item, top=top, fast=fast, seed=seed, device=device, threads=threads
            )
        out.result(found.to_dict(), str(found))
