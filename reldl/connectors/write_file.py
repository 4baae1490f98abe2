"""Keeps an output file from taking the place of one that the source is made of."""

import os
from collections.abc import Sequence
from pathlib import Path

from reldl.connectors.dispatch import open_source
from reldl.connectors.write_target import expand
from reldl.connectors.written import is_any_output
from reldl.errors import SourceError
from reldl.files import check_table_path


def check_output(path: Path, source: str) -> None:
    """Refuse an output path before the work that would fill it. What reldl wrote earlier may be replaced."""
    check_table_path(path)
    home = _home(source)
    if not path.exists() or not any(place.is_relative_to(home) for place in (path.resolve(), path.parent.resolve())):
        return
    if not path.stat().st_size:
        return
    with open_source(path) as file:
        if not all(is_any_output(file.describe(table).columns) for table in file.tables):
            raise SourceError(f"Cannot write {path}: it is part of the source, and would be lost. Choose another name.")


def check_recognised(path: Path, source: str, columns: Sequence[str]) -> None:
    """Refuse to add to a source folder a file that a later run would take for one of its tables."""
    if path.parent.resolve() == _home(source) and not is_any_output(columns):
        raise SourceError(
            f"Cannot write {path}: its columns look like your own data, so later models would read it as part of the "
            "source. Write it to another folder."
        )


def _home(source: str) -> Path:
    return Path(os.path.realpath(os.path.expanduser(expand(source))))  # noqa: PTH111 (this takes any text)
