"""`reldl predict`"""

import json
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from reldl.commands import options
from reldl.commands.output import grid
from reldl.commands.together import running_together
from reldl.errors import SourceError
from reldl.files import write_table

if TYPE_CHECKING:
    import pandas as pd

At = Annotated[str | None, Option("--at", metavar="TIME", help="The cutoff, or `now`. Default: the end of the data.")]
Entities = Annotated[list[str] | None, Option("--entity", metavar="ID", help="Predict for this one. Repeatable.")]
MaxStaleness = Annotated[
    str | None, Option("--max-staleness", metavar="DURATION", help="Fail if the data ends longer ago, such as 2d.")
]
ToTable = Annotated[str | None, Option("--to-table", metavar="NAME", help="Write a table, in one transaction.")]
ToUrl = Annotated[
    str | None,
    Option("--to-url", metavar="URL", help="The table's database: a URL, a file or env:NAME. Default: the source."),
]
IfExists = Annotated[
    str | None,
    Option("--if-exists", metavar="fail|append|replace|replace-cutoff", help="If the table exists. Default: fail."),
]
ExcludeSeen = Annotated[bool, Option("--exclude-seen", help="For a ranking: leave out what the entity has had.")]

ROWS_SHOWN = 20


def predict(
    model: options.ModelPath,
    source: options.Source,
    at: At = None,
    entity: Entities = None,
    coverage: options.Coverage = None,
    exclude_seen: ExcludeSeen = False,
    items_where: options.ItemsWhere = None,
    output: options.OutputFile = None,
    to_table: ToTable = None,
    to_url: ToUrl = None,
    if_exists: IfExists = None,
    data_end: options.DataEnd = None,
    max_staleness: MaxStaleness = None,
    schema: options.SchemaFile = None,
    tables: options.Tables = None,
    exclude: options.Exclude = None,
    seed: options.ModelSeed = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Predict with a saved model. It reads the source through the schema it was trained with."""
    from reldl.connectors.write import TableWriter
    from reldl.connectors.write_file import check_output

    with running_together(as_json, quiet, device) as out:
        if out and output:
            check_output(output, source)
        if to_table is None and (to_url is not None or if_exists is not None):
            raise SourceError("--to-url and --if-exists are about a table. Name it with --to-table.")
        writer = (
            None if to_table is None or not out else TableWriter.checked(to_table, source, to_url, if_exists or "fail")
        )

        from reldl.commands.saved_model import open_model

        trained = open_model(model, schema, tables, exclude)
        frame = trained.predict(
            source,
            at,
            entity or None,
            coverage=coverage,
            exclude_seen=exclude_seen,
            items_where=items_where,
            data_end=data_end,
            max_staleness=max_staleness,
            seed=seed,
            device=device,
            threads=threads,
        )
        if not out:
            return
        content: dict[str, Any] = {"rows": len(frame), "model_id": trained.id}
        written = []
        if output:
            write_table(frame, output)
            content["output"] = str(output)
            written.append(str(output))
        if writer:
            keys = frame.attrs["keys"]
            writer.write(
                [frame],
                trained.id,
                keys,
                within=list(frame.columns[: frame.columns.get_loc("cutoff")]) if entity else (),
            )
            content["table"] = writer.table
            written.append(f"the table {writer.table} of {writer.target}")
        if written:
            out.result(content, f"Wrote {len(frame):,} predictions to {' and to '.join(written)}.")
            return
        if as_json:
            content["predictions"] = json.loads(frame.to_json(orient="records", date_format="iso", double_precision=15))
        shown = frame if entity else frame.head(ROWS_SHOWN)
        more = (
            f"\n... and {len(frame) - len(shown):,} more. -o FILE writes them all." if len(shown) < len(frame) else ""
        )
        out.result(content, frame_text(shown) + more)


def frame_text(frame: "pd.DataFrame") -> str:
    """Keys are shown as they are, not as quantities."""
    cells = frame.astype({name: str for name, dtype in frame.dtypes.items() if dtype.kind != "f"})
    return grid(list(cells.columns), cells.itertuples(index=False))
