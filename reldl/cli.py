"""The `reldl` command. Each command imports what it needs when it runs, so that help is instant."""

import atexit
import gc
from typing import Annotated

import typer

from reldl import __version__
from reldl.commands import (
    audit,
    bench,
    cache,
    demo,
    evaluate,
    explain,
    graph,
    inspect,
    kg,
    labels,
    predict,
    report,
    train,
    tune,
    vectors,
)

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

for command in (
    demo.demo,
    inspect.inspect,
    labels.labels,
    train.train,
    tune.tune,
    predict.predict,
    evaluate.evaluate,
    explain.explain,
    report.report,
    vectors.similar,
    vectors.embeddings,
    audit.audit,
    bench.bench,
):
    app.command()(command)
app.add_typer(kg.app, name="kg")
app.add_typer(graph.app, name="graph")
app.add_typer(cache.app, name="cache")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"reldl {__version__}")
        raise typer.Exit


@app.callback()
def _reldl(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Predict from a relational database with one line. Try `reldl demo` first."""


def main() -> None:
    atexit.register(gc.freeze)  # spares the seconds that Python would spend collecting at exit
    app(prog_name="reldl")
