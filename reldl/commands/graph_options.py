"""What the `reldl graph` commands share. Importing this must stay cheap, for `reldl --help`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from reldl.commands.output import Output
from reldl.commands.predict import frame_text
from reldl.errors import TaskError
from reldl.files import write_table

if TYPE_CHECKING:
    import pandas as pd

    from reldl.analytics import View

Edges = Annotated[
    str,
    Option("--edges", metavar="TABLE|PATH", help="A table that links rows, or a path: customers-orders-products."),
]
Ends = Annotated[
    str | None, Option("--ends", metavar="A,B", help="The source and target columns, if there is a choice.")
]
Directed = Annotated[bool, Option("--directed", help="An edge goes only from its source to its target.")]
Weight = Annotated[
    str | None, Option("--weight", metavar="COLUMN|count", help="Weigh edges by a column, or by their number of rows.")
]
Bipartite = Annotated[bool, Option("--bipartite", help="Two plain columns hold different kinds of id.")]
Project = Annotated[
    str | None, Option("--project", metavar="TABLE", help="Keep these nodes, linked where they share a neighbour.")
]
At = Annotated[str | None, Option("--at", metavar="TIME", help="See the database as it was then. Default: now.")]
GraphsBy = Annotated[
    str | None, Option("--graphs", metavar="TABLE|COLUMN", help="Whole graphs: the parent that groups the nodes.")
]
NodeLabel = Annotated[
    str | None, Option("--node-label", metavar="COLUMN", help="For wl: a column that tells nodes apart at the start.")
]
Rounds = Annotated[int | None, Option("--rounds", help="For wl: how many hops a node's colour sums up. Default: 3.")]

_SHOWN_ROWS, _SHOWN_COLUMNS = 10, 12


def refuse(subject: str, **given: object) -> None:
    """Refuse options that would be ignored."""
    for name, value in given.items():
        if value is not None:
            raise TaskError(f"--{name.replace('_', '-')} does not apply to {subject}. Leave it out.")


def open_view(
    source: str,
    edges: str,
    *,
    output: Path | None,
    schema: Path | None,
    tables: str | None,
    exclude: list[str] | None,
    threads: int | None,
    **how: Any,
) -> "View":
    """Check the output's path, read the source, and take the view. `how` is passed to `reldl.analytics.view`."""
    from reldl.analytics import view
    from reldl.connectors.connect import connect
    from reldl.connectors.write_file import check_output

    if output:
        check_output(output, source)
    return view(connect(source, schema=schema, tables=tables, exclude=exclude, threads=threads), edges, **how)


def write(frame: "pd.DataFrame", output: Path, source: str) -> None:
    from reldl.connectors.write_file import check_recognised

    check_recognised(output, source, list(frame.columns))
    write_table(frame, output)


def deliver(out: Output, graph: "View", frame: "pd.DataFrame", output: Path | None, source: str) -> None:
    """Write a table, or else print it: whole as JSON, its top left corner as text."""
    content = {"nodes": graph.size, "edges": graph.edge_count, "rows": len(frame), "columns": list(frame.columns)}
    text = f"The graph has {graph.size:,} nodes and {graph.edge_count:,} edges."
    if output:
        write(frame, output, source)
        out.result({**content, "output": str(output)}, f"{text} Wrote {len(frame):,} rows to {output}.")
    elif out.as_json:
        rows = json.loads(frame.to_json(orient="records", date_format="iso", double_precision=15))
        out.result({**content, "values": rows}, "")
    else:
        corner = frame.iloc[:_SHOWN_ROWS, :_SHOWN_COLUMNS]
        keys = corner.select_dtypes(exclude="floating").columns
        corner = corner.astype(dict.fromkeys(keys, "string")).fillna(dict.fromkeys(keys, ""))
        more = f"\n\n-o FILE writes all {len(frame):,} rows and {frame.shape[1]:,} columns."
        out.result(content, f"{text}\n\n{frame_text(corner)}{more * (corner.shape != frame.shape)}")
