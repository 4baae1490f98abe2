"""Checks and runs the user's own label SQL. A saved model carries it, so it may only read the source's tables."""

import duckdb
import pyarrow as pa
import sqlglot
from sqlglot import exp

from reldl.database import clock, values
from reldl.database.clock import Times
from reldl.database.database import Database
from reldl.database.sql import quote
from reldl.database.store import hide_progress_bar
from reldl.database.undecided import require_decided
from reldl.errors import TaskError, suggest
from reldl.schemas.schema import ColumnType
from reldl.tasks.task import MAX_EXAMPLES

CUTOFFS = "cutoffs"
"""The table that reldl fills, with the one column `cutoff`."""
MAX_LENGTH = 100_000

_SANDBOX = {"enable_external_access": False, "autoinstall_known_extensions": False, "python_enable_replacements": False}


def tables_read(db: Database, sql: str) -> list[str]:
    """The source's tables that one SELECT reads, and CUTOFFS if it reads that. Anything else is refused."""
    query = _parse(sql)
    known = {name.lower(): name for name in (*db.store.types, CUTOFFS)}
    defined = {cte.alias.lower() for cte in query.find_all(exp.CTE)}
    read = set()
    for table in query.find_all(exp.Table):
        if not isinstance(table.this, exp.Identifier):
            raise TaskError(
                f"The label SQL may read only the source's tables, not {table.this.sql(dialect='duckdb')}. "
                f"For a series of times, join the table {CUTOFFS}(cutoff), which reldl fills."
            )
        name = ".".join(part.name for part in table.parts)
        if name.lower() in known and not table.db:
            read.add(known[name.lower()])
        elif name.lower() in known:
            raise TaskError(f"In the label SQL, write the table {name} in double quotes: {quote(name)}.")
        elif name.lower() not in defined:
            raise TaskError(f"The label SQL reads {name!r}, which is not a table. {suggest(name, known.values())}")
    return sorted(read - ({CUTOFFS} & defined))


def run(db: Database, sql: str, cutoffs: Times) -> pa.Table:
    """Run it in a database of its own, with no access to files. All times there are on the schema's wall clock."""
    zone = db.schema.timezone
    with duckdb.connect(config={**_SANDBOX, "threads": db.store.threads}) as sandbox:
        hide_progress_bar(sandbox)
        sandbox.execute("SET TimeZone = ?", [zone])
        for name in tables_read(db, sql):
            if name == CUTOFFS:
                sandbox.register(name, pa.table({"cutoff": clock.timestamps(cutoffs, zone).tz_localize(None).unique()}))
            else:
                sandbox.register(name, _typed_table(db, name, sql))
        try:
            return sandbox.sql(sql).limit(MAX_EXAMPLES + 1).to_arrow_table()
        except duckdb.Error as error:
            raise TaskError(f"The label SQL failed. {error}") from error


def _parse(sql: str) -> exp.Query:
    if len(sql) > MAX_LENGTH:
        raise TaskError(f"The label SQL has {len(sql):,} characters, and the limit is {MAX_LENGTH:,}.")
    try:
        statements = [s for s in sqlglot.parse(sql, dialect="duckdb") if s and not isinstance(s, exp.Semicolon)]
    except sqlglot.ParseError as error:
        places = [f" at line {e['line']}, column {e['col']}, near {e['highlight']!r}" for e in error.errors[:1]]
        raise TaskError(f"The label SQL has a syntax error{''.join(places)}. Its dialect is DuckDB's.") from error
    except sqlglot.TokenError as error:
        raise TaskError("The label SQL has a quote or a comment that is never closed.") from error
    except RecursionError:
        raise TaskError("The label SQL is nested too deeply. Name its parts with WITH.") from None
    query = statements[0] if len(statements) == 1 else None
    if not isinstance(query, exp.Query) or query.find(exp.DML, exp.DDL, exp.Into, exp.Command):
        raise TaskError("The label SQL must be one SELECT, which changes nothing.")
    return query


def _typed_table(db: Database, name: str, sql: str) -> pa.Table:
    """A table in the schema's types. Columns that the schema leaves out stay: a label may need what no model sees."""
    zone, table = db.schema.timezone, db.schema.tables.get(name)
    if table:
        db.table(name)  # refuses values that do not fit their type, which would turn null below
    columns, named = [], {identifier.name.lower() for identifier in _parse(sql).find_all(exp.Identifier)}
    for column, storage in db.store.types[name].items():
        value = quote(column)
        if table and (settings := table.columns.get(column)):
            if settings.undecided and column.lower() not in named:
                continue
            require_decided(db.store, db.schema, name, column)
            value = values.typed(value, storage, settings, zone)
            value = values.to_wall_clock(value, zone) if settings.type is ColumnType.DATE else value
        columns.append(f"{value} AS {quote(column)}")
    return db.store.arrow(f"SELECT {', '.join(columns)} FROM {db.store.table(name)}")
