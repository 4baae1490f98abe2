"""`reldl graph`: a database seen as one plain graph. Each command has a file of its own."""

from typer import Typer

from reldl.commands import graph_embed, graph_features, graph_learn

app = Typer(no_args_is_help=True, rich_markup_mode=None, help="Analyse a database as a plain graph.")

for command in (
    graph_features.features,
    graph_embed.embed,
    graph_learn.classify,
    graph_learn.predict,
    graph_learn.links,
):
    app.command()(command)
