"""`reldl predict`"""

import json
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from reldl.commands import options
from reldl.commands.output import grid, running
from reldl.files import check_table_path, write_table

if TYPE_CHECKING:
    import pandas as pd

At = Annotated[str | None, Option("--at", metavar="TIME", help="The cutoff, or `now`. Default: the end of the data.")]
Entities = Annotated[list[str] | None, Option("--entity", metavar="ID", help="Predict for this one. Repeatable.")]
MaxStaleness = Annotated[
    str | None, Option("--max-staleness", metavar="DURATION", help="Fail if the data ends longer ago, such as 2d.")
]

ROWS_SHOWN = 20


def predict(
    model: options.ModelPath,
    source: options.Source,
    at: At = None,
    entity: Entities = None,
    output: options.OutputFile = None,
    data_end: options.DataEnd = None,
    max_staleness: MaxStaleness = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Predict with a saved model. It reads the source through the schema it was trained with."""
    from reldl.api import load

    with running(as_json, quiet) as out:
        if output:
            check_table_path(output)
        frame = load(model).predict(
            source, at, entity or None, data_end=data_end, max_staleness=max_staleness, device=device, threads=threads
        )
        content: dict[str, Any] = {"rows": len(frame)}
        if output:
            write_table(frame, output)
            out.result({**content, "output": str(output)}, f"Wrote {len(frame):,} predictions to {output}.")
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
