"""How reldl tells the user things that are not results: notes and progress, both on standard error."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

log = logging.getLogger("reldl")
"""Give it a handler to send notes elsewhere, or a level to silence them."""
log.propagate = False  # Libraries configure the root logger unasked, which would prefix or repeat every note.

REDRAW_SECONDS, BAR_WIDTH = 0.5, 30
"""Of a progress bar in a notebook."""

_collectors: ContextVar[tuple[list[str], ...]] = ContextVar("collectors", default=())


def note(text: str) -> None:
    """Say something that the user should know, once per command: rows left out, a gap in the data."""
    collectors = _collectors.get()
    if not any(text in notes for notes in collectors):
        log.warning(text)
    for notes in collectors:
        if text not in notes:
            notes.append(text)


@contextmanager
def collecting() -> Iterator[list[str]]:
    """Gather the notes made inside the block, to store them with a result."""
    notes: list[str] = []
    token = _collectors.set((*_collectors.get(), notes))
    try:
        yield notes
    finally:
        _collectors.reset(token)


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[int, str], None]]:
    """A progress bar on a terminal or in a notebook. Yields `update(completed, status)`."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    shown = (console.is_terminal or console.is_jupyter) and log.isEnabledFor(logging.WARNING)
    if shown and console.is_jupyter:
        yield from _notebook_progress(title, total)
        return
    columns = [TextColumn(title, markup=False), BarColumn(), TimeElapsedColumn(), "{task.description}"]
    with Progress(*columns, console=console, transient=True, disable=not shown) as bar:  # type: ignore[arg-type]
        job = bar.add_task("", total=total)
        yield lambda completed, status: bar.update(job, completed=completed, description=status)


def _notebook_progress(title: str, total: int) -> Iterator[Callable[[int, str], None]]:
    """One line, redrawn in place and emptied at the end. rich's own bar would need ipywidgets."""
    from IPython.display import DisplayHandle

    line, began = DisplayHandle(), time.monotonic()
    drawn_at: float | None = None

    def update(completed: int, status: str) -> None:
        nonlocal drawn_at
        now = time.monotonic()
        if now - (drawn_at or began) >= REDRAW_SECONDS:
            bar = "█" * min(BAR_WIDTH * completed // max(total, 1), BAR_WIDTH)
            draw = line.display if drawn_at is None else line.update
            draw({"text/plain": f"{title} {bar:░<{BAR_WIDTH}} {now - began:.0f}s {status}"}, raw=True)
            drawn_at = now

    try:
        yield update
    finally:
        if drawn_at is not None:
            line.update({"text/plain": ""}, raw=True)
