"""What every command does around its work: notes, errors, and a result as text or JSON."""

import json
import logging
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import typer

from reldl.errors import ReldlError
from reldl.notes import collecting, log


@dataclass(frozen=True)
class Output:
    as_json: bool
    notes: list[str]

    def result(self, content: Mapping[str, Any], text: str) -> None:
        """Print the one or the other. Call it once."""
        if self.as_json:
            text = json.dumps({**content, "notes": self.notes}, indent=2, default=str, allow_nan=False)
        print(text)


class _NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(f"note: {record.getMessage()}", file=sys.stderr)


@contextmanager
def running(as_json: bool, quiet: bool) -> Iterator[Output]:
    """Run a command's body. A user's mistake prints one message and exits 2."""
    handler, level = _NoteHandler(), log.level
    log.addHandler(handler)
    log.setLevel(logging.ERROR if quiet else logging.WARNING)
    try:
        with collecting() as notes:
            yield Output(as_json, notes)
    except ReldlError as error:
        print(f"error: {error}", file=sys.stderr)
        if as_json:
            print(json.dumps({"error": str(error)}))
        raise typer.Exit(2) from None
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def grid(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A plain table, with numbers to the right. None is an empty cell."""
    rows = list(rows)
    cells = [list(header), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    numeric = [any(isinstance(row[i], int | float) for row in rows) for i in range(len(header))]
    return "\n".join(
        "  ".join(c.rjust(w) if n else c.ljust(w) for c, w, n in zip(row, widths, numeric, strict=True)).rstrip()
        for row in cells
    )


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.4f}" if abs(value) < 100 else f"{value:,.2f}"
    return "" if value is None else f"{value:,}" if type(value) is int else str(value)
