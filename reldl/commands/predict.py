"""`reldl predict`"""

import json
from collections import deque
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from reldl.commands import options
from reldl.commands.output import grid
from reldl.commands.together import running_together
from reldl.errors import SourceError
from reldl.files import writing_table

if TYPE_CHECKING:
    import pandas as pd

    from reldl.connectors.write import TableWriter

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
Reasons = Annotated[int | None, Option("--reasons", metavar="N", min=1, help="Add the top reasons to every row.")]
ExcludeSeen = Annotated[bool, Option("--exclude-seen", help="For a ranking: leave out what the entity has had.")]

ROWS_SHOWN = 20


def predict(
    model: options.ModelPath,
    source: options.Source,
    at: At = None,
    entity: Entities = None,
    coverage: options.Coverage = None,
    reasons: Reasons = None,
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
    memory: options.Memory = None,
    reuse: options.Reuse = False,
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
        from reldl.models.requests import Asked

        trained = open_model(model, schema, tables, exclude, memory, reuse)
        asked = Asked(at, entity or None, data_end, max_staleness, coverage, exclude_seen, items_where, reasons)
        batches = trained._batches(source, asked, trained._resources(seed, device, threads))
        if not out:
            deque(batches, maxlen=0)
            return
        content: dict[str, Any] = {"model_id": trained.id}
        if output or writer:
            content["rows"] = _write(batches, output, writer, trained.id, some_entities=bool(entity))
            content |= ({"output": str(output)} if output else {}) | ({"table": writer.table} if writer else {})
            places = [
                *([str(output)] if output else []),
                *([f"the table {writer.table} of {writer.target}"] if writer else []),
            ]
            out.result(content, f"Wrote {content['rows']:,} predictions to {' and to '.join(places)}.")
            return

        import pandas as pd

        frame = pd.concat(batches, ignore_index=True)
        content["rows"] = len(frame)
        if as_json:
            content["predictions"] = json.loads(frame.to_json(orient="records", date_format="iso", double_precision=15))
        shown = frame if entity else frame.head(ROWS_SHOWN)
        more = (
            f"\n... and {len(frame) - len(shown):,} more. -o FILE writes them all." if len(shown) < len(frame) else ""
        )
        out.result(content, frame_text(shown) + more)


def _write(
    batches: Iterator["pd.DataFrame"],
    file: Path | None,
    table: "TableWriter | None",
    model_id: str,
    some_entities: bool,
) -> int:
    """Each batch goes out as soon as it is scored. A failure leaves both places as they were."""
    first = next(batches)
    with writing_table(file) if file else nullcontext(lambda _: None) as add:

        def passing() -> Iterator["pd.DataFrame"]:
            for frame in chain([first], batches):
                add(frame)
                yield frame

        if table is None:
            return sum(map(len, passing()))
        within = list(first.columns[: first.columns.get_loc("cutoff")]) if some_entities else []
        return table.write(passing(), model_id, first.attrs["keys"], within=within)


def frame_text(frame: "pd.DataFrame") -> str:
    """Keys are shown as they are, not as quantities."""
    cells = frame.astype({name: str for name, dtype in frame.dtypes.items() if dtype.kind != "f"})
    return grid(list(cells.columns), cells.itertuples(index=False))
