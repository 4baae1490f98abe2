"""Writing files so that they appear whole or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from reldl.errors import SourceError

if TYPE_CHECKING:
    import pandas as pd


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a draft path for a file or folder, and move it onto `path` if the block succeeds."""
    path = Path(path).resolve()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".reldl-") as scratch:
            draft, previous = Path(scratch, "new", path.name), Path(scratch, "previous")
            draft.parent.mkdir()
            yield draft
            if draft.is_dir() and path.is_dir():  # a rename cannot replace a folder that has files
                path.rename(previous)
            try:
                draft.replace(path)
            except BaseException:
                if previous.exists():
                    previous.rename(path)
                raise
    except OSError as error:
        raise SourceError(f"Cannot write {path}: {error.strerror or error}.") from error


def check_table_path(path: str | Path) -> None:
    """Refuse an output path before the work that would fill it."""
    if Path(path).suffix.lower() not in (".csv", ".parquet"):
        raise SourceError(f"Cannot write {path}: the name must end in .csv or .parquet.")
    if Path(path).is_dir():
        raise SourceError(f"Cannot write {path}: it is a folder. Choose another name.")


def write_table(frame: "pd.DataFrame", path: str | Path) -> None:
    """Write CSV or Parquet, by the extension. In CSV, a list is written as JSON."""
    import json

    check_table_path(path)
    with replacing(path) as draft:
        if draft.suffix.lower() == ".parquet":
            frame.to_parquet(draft, index=False)
            return

        def cell(value: object) -> object:
            return json.dumps(value, default=str, ensure_ascii=False) if isinstance(value, list) else value

        lists = {name: column.map(cell) for name, column in frame.items() if column.dtype == object}
        frame.assign(**lists).to_csv(draft, index=False)
