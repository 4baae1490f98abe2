"""`reldl graph`: a database seen as one plain graph. Each command has a file of its own."""

from typer import Typer

app = Typer(no_args_is_help=True, rich_markup_mode=None, help="Analyse a database as a plain graph.")
