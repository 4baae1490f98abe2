"""How the entities of a recommendation task are linked to its items. A manifest names only the two ends."""

from collections.abc import Iterator

import sqlglot

from reldl.benchmarks.manifest import TaskManifest
from reldl.graph.graph import TemporalGraph
from reldl.graph.plan import Path

MAX_STEPS = 4
"""Enough for two link tables in a row."""


def item_paths(graph: TemporalGraph, manifest: TaskManifest) -> list[Path]:
    """The ways from an entity to an item through some dated table, the likeliest source of the labels first.

    That is the shortest of those that stay within the tables of the manifest's SQL.
    """
    read = _tables_read(manifest.sql) | {manifest.entity_table.lower(), manifest.dst_entity_table.lower()}

    def unlikeliness(path: Path) -> tuple[int, ...]:
        strangers = sum(step.end.lower() not in read for step in path)
        other_keys = (path[0].columns != (manifest.entity_col,)) + (path[-1].columns != (manifest.target_col,))
        return strangers, len(path), other_keys

    paths = _paths(graph, (), manifest.entity_table, manifest.dst_entity_table)
    return sorted((p for p in paths if any(graph.db.schema.tables[step.end].dated for step in p)), key=unlikeliness)


def _paths(graph: TemporalGraph, path: Path, table: str, goal: str) -> Iterator[Path]:
    for step in graph.steps(table):
        if path and step == path[-1].back:
            continue
        if step.end == goal:
            yield (*path, step)
        elif len(path) + 1 < MAX_STEPS and step.end not in {table, *(earlier.start for earlier in path)}:
            yield from _paths(graph, (*path, step), step.end, goal)


def _tables_read(sql: str) -> set[str]:
    try:
        return {table.name.lower() for table in sqlglot.parse_one(sql, read="duckdb").find_all(sqlglot.exp.Table)}
    except sqlglot.errors.SqlglotError:  # the SQL is only a hint, and an external task has none
        return set()
