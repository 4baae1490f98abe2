"""Writing files so that they appear whole or not at all."""

import csv
import json
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from reldl.errors import SourceError
from reldl.notes import note

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"(?![-+]\d+(\.\d+)?\Z)'*(\s*[-=+@]|[\t\r])")
"""Text that a spreadsheet would run, which a signed number is not. Escaped forms match too, so escaping reverses."""
_CELL_BREAK = re.compile(r"[;\t\r]")
"""Where some spreadsheets start a new cell, unless the text is quoted."""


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
            try:
                if draft.is_dir() and path.is_dir():  # a rename cannot replace a folder that has files
                    path.rename(previous)
                draft.replace(path)
            except BaseException:
                if previous.exists() and not path.exists():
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
    """Write CSV or Parquet, by the extension. In CSV, a list is written as JSON, and no text can run as a formula."""
    with writing_table(path) as write:
        write(frame)


@contextmanager
def writing_table(path: str | Path) -> Iterator[Callable[["pd.DataFrame"], None]]:
    """The same, a batch at a time. The file appears when the block succeeds."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    check_table_path(path)
    with replacing(path) as draft, ExitStack() as stack:
        opened: list[pq.ParquetWriter] = []

        def add_parquet(frame: "pd.DataFrame") -> None:
            rows = pa.Table.from_pandas(frame, opened[0].schema if opened else None, preserve_index=False)
            if not opened:
                opened.append(stack.enter_context(pq.ParquetWriter(draft, rows.schema)))
            opened[0].write_table(rows)

        yield add_parquet if draft.suffix.lower() == ".parquet" else partial(_add_csv, draft)


def _add_csv(path: Path, frame: "pd.DataFrame") -> None:
    import pandas as pd

    quoting: Literal[0, 2] = csv.QUOTE_MINIMAL
    cells = frame.rename(columns=_as_text)
    for position, (name, column) in enumerate(frame.items()):
        if column.dtype.kind not in "OU":
            continue
        plain = [as_json(value) if is_nested(value) else value for value in column]
        safe = [_as_text(value) for value in plain]
        if any(before is not after for before, after in zip(plain, safe, strict=True)):
            note(
                f"Some values of {name} would run as spreadsheet formulas, so {path.name} has an apostrophe "
                "before them. Remove it to join on them, or write .parquet, which keeps every value as it is."
            )
        if any(isinstance(value, str) and _CELL_BREAK.search(value) for value in safe):
            quoting = csv.QUOTE_NONNUMERIC
        cells.isetitem(position, pd.Series(safe, index=frame.index, dtype=object))
    cells.to_csv(path, index=False, quoting=quoting, mode="a", header=not path.exists())


def original_text(cell: str) -> str:
    """A CSV cell without the apostrophe that `write_table` may have put before it."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def is_nested(value: object) -> bool:
    return isinstance(value, list | tuple | dict) or getattr(value, "ndim", 0) > 0


def as_json(value: Any) -> str:
    """A list as the text that stands for it in a CSV file or a database column."""

    def plain(item: Any) -> Any:
        return item.tolist() if hasattr(item, "tolist") else str(item)

    return json.dumps(value, default=plain, ensure_ascii=False)


def _as_text(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
