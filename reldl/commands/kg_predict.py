"""`reldl kg predict`, `nearest` and `embeddings`: what a saved knowledge-graph model can say."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from reldl.commands import options
from reldl.commands.output import Output, grid, running
from reldl.errors import SourceError
from reldl.files import check_table_path, write_table

if TYPE_CHECKING:
    import pandas as pd

ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A folder that `reldl kg train` wrote.")]
Top = Annotated[int, Option("--top", "-k", min=1, help="How many answers.")]


def predict(
    model: ModelPath,
    relation: Annotated[str, Option("--relation", metavar="NAME", help="The relation to complete.")],
    head: Annotated[list[str] | None, Option("--head", metavar="NAME", help="Predict its tails. Repeatable.")] = None,
    tail: Annotated[list[str] | None, Option("--tail", metavar="NAME", help="Predict its heads. Repeatable.")] = None,
    top: Top = 10,
    include_known: Annotated[bool, Option("--include-known", help="Rank known facts too, and mark them.")] = False,
    output: options.OutputFile = None,
    threads: options.Threads = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """The likeliest tails of a head, or heads of a tail. Facts that the graph holds are left out."""
    with running(as_json, quiet) as out:
        from reldl import kg

        if output:
            check_table_path(output)
        frame = kg.load(model).predict(
            head=head or None,
            relation=relation,
            tail=tail or None,
            top=top,
            include_known=include_known,
            threads=threads,
        )
        show(out, "predictions", frame, output)


def nearest(
    model: ModelPath,
    entity: Annotated[str, Argument(metavar="ENTITY", help="Its name.")],
    top: Top = 10,
    output: options.OutputFile = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """The entities whose vectors are most like one entity's, by cosine similarity."""
    with running(as_json, quiet) as out:
        from reldl import kg

        show(out, "nearest", kg.load(model).nearest(entity, top=top), output)


def embeddings(
    model: ModelPath,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="A .parquet or .csv file.")],
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Write each entity's name and vector."""
    with running(as_json, quiet) as out:
        from reldl import kg

        check_table_path(output)
        show(out, "embeddings", kg.load(model).embeddings(), output)


def show(out: Output, name: str, frame: "pd.DataFrame", output: Path | None) -> None:
    """Write a table to a file, or else print it."""
    if output is None:
        records = frame.to_dict("records")
        rows = [["yes" if cell is True else "" if cell is False else cell for cell in row.values()] for row in records]
        out.result({name: records}, grid(list(frame.columns), rows))
        return
    from reldl.kg.triples import split_files

    if output in split_files(output.parent).values():
        raise SourceError(f"Cannot write {output}: it looks like a split of a graph, and would be lost. Rename it.")
    write_table(frame, output)
    out.result({"rows": len(frame), "output": str(output)}, f"Wrote {len(frame):,} rows to {output}.")
