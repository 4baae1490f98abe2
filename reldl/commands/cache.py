"""`reldl cache`"""

from datetime import datetime

import typer

from reldl import cache
from reldl.commands import options
from reldl.commands.output import grid, running

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="List or clear the cache of large tables.")


@app.command("list")
def list_entries(as_json: options.Json = False) -> None:
    """Show what the cache holds."""
    with running(as_json, quiet=False) as out:
        rows = [
            (entry.label, entry.size, datetime.fromtimestamp(entry.used).isoformat(" ", "minutes"))
            for entry in sorted(cache.entries(), key=lambda entry: entry.label)
        ]
        total = sum(size for _, size, _ in rows)
        table = grid(["content", "MB", "last used"], [(label, round(size / 1e6), used) for label, size, used in rows])
        entries = [dict(zip(("content", "bytes", "last_used"), row, strict=True)) for row in rows]
        out.result(
            {"folder": str(cache.home()), "bytes": total, "entries": entries},
            f"{table}\n\n" * bool(rows) + f"{len(rows):,} entries, {total / 1e9:.2f} GB, in {cache.home()}.",
        )


@app.command()
def clear(as_json: options.Json = False) -> None:
    """Delete all that the cache holds. Later runs make it again."""
    with running(as_json, quiet=False) as out:
        freed = sum(entry.size for entry in cache.entries())
        cache.clear()
        out.result({"folder": str(cache.home()), "bytes": freed}, f"Freed {freed / 1e9:.2f} GB in {cache.home()}.")
