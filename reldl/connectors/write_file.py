"""Keeps an output file from taking the place of one that the source is made of."""

import os
from pathlib import Path

from reldl.connectors.dispatch import open_source
from reldl.connectors.write_target import expand
from reldl.connectors.written import is_output
from reldl.errors import SourceError
from reldl.files import check_table_path


def check_output(path: Path, source: str) -> None:
    """Refuse an output path before the work that would fill it. Earlier predictions and labels may be replaced."""
    check_table_path(path)
    home = Path(os.path.realpath(os.path.expanduser(expand(source))))  # noqa: PTH111 (this takes any text)
    if not path.exists() or not any(place.is_relative_to(home) for place in (path.resolve(), path.parent.resolve())):
        return
    if not path.stat().st_size:
        return
    with open_source(path) as file:
        if not all(is_output(file.describe(table).columns) for table in file.tables):
            raise SourceError(f"Cannot write {path}: it is part of the source, and would be lost. Choose another name.")
