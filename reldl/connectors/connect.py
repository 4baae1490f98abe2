"""From a source to a `Database`: choose what to read, load it, and complete its schema."""

from collections.abc import Iterable

from reldl.connectors.dispatch import SourceLike, open_source
from reldl.connectors.keys import declared_schema, given_schema
from reldl.connectors.load import Loading, load
from reldl.connectors.lost_times import leave_undated, lost_times
from reldl.connectors.reuse import inferred
from reldl.connectors.selection import select, select_for_model
from reldl.database.database import Database
from reldl.database.inference.respell import respell
from reldl.database.inference.twin_ids import note_twin_ids
from reldl.database.memory import parse_memory
from reldl.schemas.file import SchemaLike, read_schema
from reldl.schemas.schema import Schema


def connect(
    source: SourceLike,
    *,
    schema: SchemaLike | None = None,
    tables: str | Iterable[str] | None = None,
    exclude: str | Iterable[str] | None = None,
    threads: int | None = None,
    memory: str | int | None = None,
    reuse: bool = False,
) -> Database:
    """Read a source and work out its keys, times and column types. The source is never written to.

    Args:
        source: A SQLAlchemy URL or Engine; a SQLite or DuckDB file; a CSV, TSV or Parquet file, or a folder of them;
            a RelBench folder; a dict of data frames or Arrow tables; `env:NAME` for a URL or path held in an
            environment variable; or a `Database`.
        schema: A schema file or mapping. What it states overrides what is declared or inferred.
        tables: The tables to read, as a list or as "A,B". By default every table, and no view.
        exclude: What not to read, each as TABLE or TABLE.COLUMN. Keys that depend on it are dropped.
        threads: The most threads that queries on the data may use.
        memory: How much memory the work may take, such as "8GB", besides mapped files. See docs/scale.md.
        reuse: Take a server's large tables from the cache as an earlier run read them, however they have changed.
    """
    loading = Loading(threads, parse_memory(memory), reuse)
    given = None if schema is None else read_schema(schema)
    if isinstance(source, Database):
        if given is None and tables is None and not exclude:
            return source
        if given is None or not (given.complete or "timezone" in given.model_fields_set):
            given = (given or Schema()).replace(timezone=source.schema.timezone)
    with open_source(source) as opened:
        selection = select(opened, given, tables, exclude)
        lost = {} if given and given.complete else lost_times(opened, selection, given or Schema())
        store = load(opened, selection, given, loading)
    declared = Schema() if given and given.complete else declared_schema(store, selection, given)
    full, reasons = inferred(store, declared, given and given_schema(selection, given))
    full, corrected = leave_undated(full, lost, declared, given or Schema())
    return Database(store, full, {name: [*found, *corrected.get(name, ())] for name, found in reasons.items()})


def connect_for_model(
    source: SourceLike, schema: Schema, threads: int | None = None, memory: str | None = None, reuse: bool = False
) -> Database:
    """Read exactly what a trained model's schema lists, and see it through that schema. Only spellings may differ."""
    loading = Loading(threads, parse_memory(memory), reuse)
    with open_source(source) as opened:
        selection = select_for_model(opened, schema)
        if isinstance(source, Database):
            return source.with_schema(respell(source.store, schema))
        store = load(opened, selection, schema, loading)
    note_twin_ids(store, schema)
    return Database(store, respell(store, schema))
