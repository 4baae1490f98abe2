"""Things that have no table of their own, such as the customers in one flat file of sales.

The distinct values of a column stand in for the table, each existing from its first row. That table is derived
again whenever a task is bound, so no schema file or saved model holds it.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from reldl.database import rules, values
from reldl.database.database import Database
from reldl.database.sql import quote, quote_all
from reldl.database.store import Store
from reldl.database.undecided import require_decided
from reldl.errors import TaskError
from reldl.notes import note
from reldl.schemas.schema import Column, ColumnType, ForeignKey, Known, Schema, Table

_OWN_KEY_NAMES = frozenset({"id", "key", "pk", "code", "no", "nr", "num", "number", "name", "uuid", "guid", "index"})
"""A column so named means something else in each table."""
MISSING_KEYS = "('', 'nan', 'NaN', '<NA>', 'NULL')"
"""What a missing id becomes once it is kept as text. Together such rows would pass for one very busy customer."""
_STAND_INS = "0+|-1|-?9{3,}|guest|unknown|anonymous|none|n/a|cash|walk.?in"


@dataclass(frozen=True)
class Origin:
    table: str
    columns: tuple[str, ...]
    sql_name: str
    replaced: Mapping[str, tuple[ForeignKey, ...]]
    """The foreign keys that tables had before they were linked to the implied one."""


class _StoreWithImplied(Store):
    """Shares another store's connection and tables, and has implied ones that the other never sees."""

    def __init__(self, store: Store, name: str, origin: Origin, digest: str) -> None:
        vars(self).update(vars(store))
        self.origins: dict[str, Origin] = {**getattr(store, "origins", {}), name: origin}
        self.digests = {**store.digests, name: digest}
        self.types = {**store.types, name: {row[0]: row[1] for row in store.rows(f"DESCRIBE {origin.sql_name}")}}

    def table(self, name: str) -> str:
        return self.origins[name].sql_name if name in self.origins else super().table(name)


def origins(db: Database) -> Mapping[str, Origin]:
    """Each implied table, and where its values come from."""
    return db.store.origins if isinstance(db.store, _StoreWithImplied) else {}


def implied_name(table: str, columns: tuple[str, ...]) -> str:
    return f"{table}.{'+'.join(columns)}"


def imply(db: Database, table: str, columns: tuple[str, ...]) -> tuple[Database, str]:
    """A database that also has a table of these columns' values, and that table's name."""
    schema, described = db.schema, db.schema.tables[table]
    parent_key = next((key for key in described.foreign_keys if set(key.columns) == set(columns)), None)
    columns = parent_key.columns if parent_key else columns
    if (name := implied_name(table, columns)) in origins(db):
        return db, name
    if name in db.store.types:
        raise TaskError(f"The values of {name} cannot stand for a table, since a table has that very name. Rename it.")
    if problem := why_not_implied(schema, table, columns):
        raise TaskError(problem)
    for column in columns:
        require_decided(db.store, schema, table, column)

    time = f"{'+'.join(columns)} first seen"
    settings = {column: _key_column(described.columns[column]) for column in columns}
    if described.dated:
        settings[time] = Column(type=ColumnType.DATE, day_only=False)
    implied = Table(
        primary_key=columns, time_column=time if described.dated else None, static=described.static, columns=settings
    )
    linked = _linked(schema, table, columns, parent_key, name)
    if others := sorted(set(linked) - {table}):
        note(f"The values of {name} stand for a table. Linked to it by the same key: {', '.join(others)}.")
    replaced = {child: schema.tables[child].foreign_keys for child in linked}
    origin = Origin(table, columns, _create(db, table, columns, time), replaced)
    tables = {child: schema.tables[child].replace(foreign_keys=keys) for child, keys in linked.items()}
    extended = schema.replace(tables={**schema.tables, **tables, name: implied})
    return db.extended(_StoreWithImplied(db.store, name, origin, db.digest(table)), extended), name


def why_not_implied(schema: Schema, table: str, columns: tuple[str, ...]) -> str | None:
    for column in columns:
        if rules.is_overwritten(schema, table, column):
            return (
                f"{table}.{column} counts as overwritten, so its values at a past cutoff are lost. If it never "
                "changes, give it `known: in_advance` in the schema."
            )
        if (kind := schema.tables[table].columns[column].type) in (ColumnType.LIST, ColumnType.VECTOR):
            return f"{table}.{column} is a {kind}, so its values cannot be keys. Name a column of single values."
    return None


def without_implied(db: Database) -> Schema:
    """The database's schema as the user would state it."""
    tables = dict(db.schema.tables)
    for name, origin in reversed(list(origins(db).items())):
        tables.pop(name, None)
        tables |= {t: tables[t].replace(foreign_keys=keys) for t, keys in origin.replaced.items() if t in tables}
    return db.schema.replace(tables=tables)


def note_uncovered(db: Database, entity: str) -> None:
    """Say so when an entity table lacks many of the keys that its children hold, since they get no prediction."""
    for child, key in db.schema.children(entity):
        if entity in origins(db) or len(key.columns) > 1 or not db.schema.tables[child].dated:
            continue
        (rows,) = db.store.row(f"SELECT count(*) FROM {db.store.table(child)}")
        if (orphans := db.orphans(child, key)) > rows / 50:
            note(
                f"{entity} lacks the {key.name} of {orphans / rows:.0%} of the rows of {child}. To predict for those "
                f"too, write FOR EACH {child}.{key.name}."
            )


def _key_column(column: Column) -> Column:
    if column.type is ColumnType.DATE:
        return Column(type=ColumnType.DATE, known=Known.IN_ADVANCE, day_only=False)
    return Column(type=ColumnType.IDENTIFIER)


def _create(db: Database, table: str, columns: tuple[str, ...], time: str) -> str:
    schema = db.schema
    gates = filter(None, (rules.gate(schema, table, column) for column in columns))
    known = [f"t.{rules.TIME}", *(rules.date_known(schema, table, "t", gate) for gate in gates)]
    filled = [f"{quote(column)} IS NOT NULL" for column in columns]
    texts = (quote(column) for column in columns if db.storage(table, column) == "VARCHAR")
    filled += [f"trim({text}) NOT IN {MISSING_KEYS}" for text in texts]
    present = [*filled, *(f"{value} IS NOT NULL" for value in known)]
    # With its zone stated, the schema's zone is not applied to this time again.
    first = f", CAST(min(greatest({', '.join(known)})) AS TIMESTAMPTZ) AS {quote(time)}" * schema.tables[table].dated
    keys = [
        f"CAST({quote(c)} AS TIMESTAMPTZ) AS {quote(c)}" if db.storage(table, c) == "TIMESTAMP" else quote(c)
        for c in columns
    ]
    target = f"{db.store.new_namespace()}.implied"
    db.store.run(
        f"""CREATE TABLE {target} AS SELECT {", ".join(keys)}{first} FROM {db.table(table)} AS t
        WHERE {" AND ".join(present)} GROUP BY {quote_all(columns)}"""
    )
    (missing,) = db.store.row(f"SELECT count(*) FROM {db.table(table)} WHERE NOT ({' AND '.join(filled)})")
    if missing:
        note(f"{missing:,} row(s) of {table} have no {'+'.join(columns)}, and count for none of its values.")
    if len(columns) == 1:
        _note_stand_in(db, table, columns[0])
    return target


def _note_stand_in(db: Database, table: str, column: str) -> None:
    """All guests under the id 0 pass for one very busy customer."""
    text = values.as_key(quote(column), db.storage(table, column), "VARCHAR")
    counts = f"SELECT {quote(column)}, count(*) AS _reldl_n FROM {db.table(table)} WHERE {quote(column)} IS NOT NULL"
    for value, rows in db.store.rows(
        f"""WITH counts AS (SELECT {text} AS v, _reldl_n AS n FROM ({counts} GROUP BY 1))
        SELECT v, n FROM counts WHERE regexp_full_match(lower(v), '{_STAND_INS}')
            AND n >= 20 * (SELECT median(n) FROM counts) AND n = (SELECT max(n) FROM counts) ORDER BY v"""
    ):
        note(
            f"{table}.{column} is {value!r} in {rows:,} rows, far more than is usual for one value. If that stands "
            "for unknown, empty those cells, or leave it out with WHERE."
        )


def _linked(
    schema: Schema, table: str, columns: tuple[str, ...], parent_key: ForeignKey | None, name: str
) -> dict[str, tuple[ForeignKey, ...]]:
    """The new foreign keys of each table that holds the same key. A parent that lists some of the values is one."""
    linked = {}
    for child, described in schema.tables.items():
        if parent_key is None:
            kept, holding = described.foreign_keys, [columns] if child == table else _namesakes(described, columns)
        else:
            target = (parent_key.table, schema.referenced(parent_key))
            same = [key for key in described.foreign_keys if (key.table, schema.referenced(key)) == target]
            if child == parent_key.table and child != table:
                same, holding = [], [target[1]]
            else:
                holding = [key.columns for key in same]
            kept = tuple(key for key in described.foreign_keys if key not in same or key == described.time_parent)
        if holding:
            linked[child] = (*kept, *(ForeignKey(columns=own, table=name) for own in holding))
    return linked


def _namesakes(table: Table, columns: tuple[str, ...]) -> list[tuple[str, ...]]:
    taken = {key.columns for key in table.foreign_keys}
    own = {name.lower(): name for name in table.columns}
    found = tuple(own[column.lower()] for column in columns if column.lower() in own)
    generic = all(column.lower() in _OWN_KEY_NAMES for column in columns)
    nested = any(table.columns[name].type in (ColumnType.LIST, ColumnType.VECTOR) for name in found)
    return [found] if len(found) == len(columns) and found not in taken and not generic and not nested else []
