"""What PostgreSQL's catalog says of tables, columns and keys."""

from collections import defaultdict
from dataclasses import dataclass, field

import sqlalchemy as sa

from reldl.database.sql import quote

_RELATIONS = """
SELECT c.oid, n.nspname, c.relname, c.relkind::text, pg_table_is_visible(c.oid), (
    SELECT min(i.inhparent::bigint) FROM pg_inherits i WHERE i.inhrelid = c.oid AND NOT EXISTS (
        SELECT FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attinhcount = 0 AND a.attnum > 0
            AND NOT a.attisdropped))
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^(pg_|information_schema$|_timescaledb)'
    AND has_schema_privilege(n.oid, 'USAGE') AND NOT EXISTS (
        SELECT FROM pg_depend d WHERE d.classid = 'pg_class'::regclass AND d.objid = c.oid AND d.deptype = 'e')
"""
# Each step of the recursion takes off a domain or an array.
_COLUMNS = """
WITH RECURSIVE layers AS (
    SELECT attnum, attname, atttypid AS type, atttypmod AS modifier, false AS is_array FROM pg_attribute
    WHERE attrelid = CAST(:oid AS oid) AND attnum > 0 AND NOT attisdropped
    UNION ALL
    SELECT attnum, attname, CASE t.typtype WHEN 'd' THEN t.typbasetype ELSE t.typelem END,
        greatest(modifier, t.typtypmod), is_array OR t.typtype <> 'd'
    FROM layers JOIN pg_type t ON t.oid = layers.type WHERE t.typtype = 'd' OR t.typcategory = 'A')
SELECT attname, t.typname, t.typcategory::text, modifier, is_array FROM layers JOIN pg_type t ON t.oid = layers.type
WHERE t.typtype <> 'd' AND t.typcategory <> 'A' ORDER BY attnum
"""
_NAMES = """ARRAY(SELECT attname::text FROM unnest({}) WITH ORDINALITY AS k (number, position)
    JOIN pg_attribute ON attrelid = {} AND attnum = number ORDER BY position)"""
_KEYS = f"""
SELECT conrelid, confrelid, {_NAMES.format("conkey", "conrelid")}, {_NAMES.format("confkey", "confrelid")}
FROM pg_constraint WHERE contype IN ('p', 'f') AND conparentid = 0
"""


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    """The base type, under any domain or array."""
    category: str
    modifier: int
    is_array: bool


@dataclass
class Relation:
    """A table with all its partitions, or a view."""

    oid: int
    name: str
    sql_name: str
    kind: str
    primary_key: tuple[str, ...] = ()
    partition_keys: set[tuple[str, ...]] = field(default_factory=set)
    """Primary keys that hold within a partition, and perhaps not across them."""
    foreign_keys: set[tuple[tuple[str, ...], str, tuple[str, ...]]] = field(default_factory=set)


def relations(connection: sa.Connection) -> dict[str, Relation]:
    """By name, which is `schema.table` off the search path. A child that adds no column is a partition."""
    found, parents = {}, {}
    for oid, schema, table, kind, is_visible, parent in connection.execute(sa.text(_RELATIONS)):
        found[oid] = Relation(
            oid, table if is_visible else f"{schema}.{table}", f"{quote(schema)}.{quote(table)}", kind
        )
        parents[oid] = parent

    def root(oid: int) -> Relation:
        return root(parents[oid]) if parents[oid] in found else found[oid]

    inherited = defaultdict(bool, {parent: found[parent].kind == "r" for parent in parents.values() if parent in found})
    for oid, parent, own, theirs in connection.execute(sa.text(_KEYS)):
        if oid not in found:
            continue
        table = root(oid)
        if parent in found:
            table.foreign_keys.add((tuple(own), root(parent).name, tuple(theirs)))
        elif not parent and table.oid == oid and not inherited[oid]:
            table.primary_key = tuple(own)
        elif not parent:
            table.partition_keys.add(tuple(own))
    return {table.name: table for table in map(root, found)}


def columns(connection: sa.Connection, table: Relation) -> dict[str, Column]:
    return {row[0]: Column(*row) for row in connection.execute(sa.text(_COLUMNS), {"oid": str(table.oid)})}
