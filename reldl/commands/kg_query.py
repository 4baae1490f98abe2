"""`reldl kg query`: paths, intersections and unions over a saved model's graph."""

from collections.abc import Mapping
from typing import Annotated, Any

from typer import Argument, Option

from reldl.commands import options
from reldl.commands.kg_predict import ModelPath, show
from reldl.commands.output import grid, running
from reldl.files import check_table_path


def query(
    model: ModelPath,
    text: Annotated[str, Argument(metavar="QUERY", help="Such as '(virus -> causes OR alga -> causes) <- treats'.")],
    top: Annotated[int, Option("--top", "-k", min=1, help="How many answers to predict.")] = 10,
    output: options.OutputFile = None,
    threads: options.Threads = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Answer a query: what the graph holds, and apart from that, what the model predicts."""
    with running(as_json, quiet) as out:
        from reldl import kg

        if output:
            check_table_path(output)
        frame = kg.load(model).query(text, top=top, threads=threads)
        if output or as_json:
            show(out, "answers", frame, output)
            return
        parts = []
        for title, known in (("The graph holds", True), ("The model predicts", False)):
            rows = frame.loc[frame["known"] == known, ["rank", "entity", "score"]].to_numpy().tolist()
            more = f"\n... and {len(rows) - top:,} more. -o FILE writes them all." if len(rows) > top else ""
            table = f":\n{grid(['rank', 'entity', 'score'], rows[:top])}{more}" if rows else "."
            parts.append(f"{title} {len(rows):,} answer(s){table}")
        out.result({}, "\n\n".join(parts))


def shapes_text(card: Mapping[str, Any]) -> str:
    """The test scores of `query_scorecard`."""
    names, baseline = ("queries", "mrr", "hits_at_1", "hits_at_3", "hits_at_10"), card["baselines"]["frequency"]["test"]
    rows = [[shape, *map(ours.get, names), baseline[shape]["mrr"]] for shape, ours in card["metrics"]["test"].items()]
    return "Test queries, on answers that traversal cannot reach:\n" + grid(["shape", *names, "frequency_mrr"], rows)
