"""The one place where a SOURCE becomes a graph."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from reldl.connectors.connect import connect
from reldl.connectors.dispatch import SourceLike
from reldl.database.clock import TimeLike
from reldl.errors import SourceError, listed
from reldl.kg.database.read import read_database
from reldl.kg.graph import Graph
from reldl.kg.triples import read_triples, split_files
from reldl.schemas.file import SchemaLike


def read(
    source: Graph | SourceLike,
    *,
    at: TimeLike | None = None,
    fold: str | Sequence[str] | None = None,
    split: str | None = None,
    val_at: TimeLike | None = None,
    test_at: TimeLike | None = None,
    schema: SchemaLike | None = None,
    tables: str | Iterable[str] | None = None,
    exclude: str | Iterable[str] | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Graph:
    """Read a folder of train, valid and test triples, or a database. The options are for a database.

    Args:
        source: A folder of triples, or anything that `reldl.connect` takes, with its `schema`, `tables` and
            `exclude`. A folder with a train, valid or test file is triples, unless `schema` or `tables` is given.
        at: The cutoff: only what was known then becomes a fact. By default, now.
        fold: Fact tables to turn into direct relations, each as "customers bought products [IN order_items]".
        split: "time" or "random". By default time, where dated facts link entities that existed before.
        val_at: For a split by time, where validation begins. It goes with `test_at`.
        test_at: Where test begins.
        seed: Of a random split.
    """
    if not isinstance(source, Graph) and (schema or tables or not _holds_triples(source)):
        db = connect(source, schema=schema, tables=tables, exclude=exclude, threads=threads)
        return read_database(db, at, fold or (), split or "auto", val_at, test_at, seed)
    options: dict[str, object] = {"a cutoff": at, "a fold": fold, "a split": split, "split times": val_at or test_at}
    options |= {"exclusions": exclude, "a schema": schema, "tables": tables}
    if given := [name for name, value in options.items() if value]:
        raise SourceError(
            f"Only a database takes {listed(given)}, and this source is a graph with its own splits. To read a "
            "folder's files as tables, name them in the `tables` option."
        )
    return source if isinstance(source, Graph) else read_triples(_path(source))


def _holds_triples(source: SourceLike) -> bool:
    if not isinstance(source, str | os.PathLike) or not os.fspath(source):
        return False
    if os.path.isfile(path := _path(source)) and path in split_files(path.parent).values():  # noqa: PTH113
        raise SourceError(f"{path} is one split of a graph. Give its folder, or the `tables` option to read a table.")
    return os.path.isdir(path) and bool(split_files(path))  # noqa: PTH112 (these take any text without raising)


def _path(source: object) -> Path:
    return Path(os.path.expanduser(str(source)))  # noqa: PTH111 (Path.expanduser raises on an unknown user)
