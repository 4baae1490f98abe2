"""Finds what a query's names mean in a schema: tables, columns, the entity, and paths of foreign keys."""

from collections.abc import Collection, Sequence

from reldl.errors import suggest
from reldl.schemas.schema import Schema
from reldl.tasks.query.plan import Hop, Path
from reldl.tasks.query.syntax import Name, QueryError

MOST_TIES = 6
"""How many equally short paths are kept and listed. There can be exponentially many."""


def find_table(schema: Schema, name: str, at: int) -> str:
    if (found := _find(name, schema.tables)) is None:
        raise QueryError(at, f"There is no table {name!r}. {_suggest(name, schema.tables)}")
    return found


def find_column(schema: Schema, table: str, name: Name) -> str:
    if name.column is None:
        raise QueryError(name.at, f"Only COUNT takes {table}.*. Name one of its columns.")
    columns = schema.tables[table].columns
    if (found := _find(name.column, columns)) is None:
        hint = "" if name.table else " Text goes in 'single quotes'."
        at = name.at + (len(name.table) + 1 if name.table else 0)
        raise QueryError(at, f"{table} has no column {name.column!r}. {_suggest(name.column, columns)}{hint}")
    return found


def find_entity(schema: Schema, names: Sequence[Name]) -> tuple[str, tuple[str, ...]]:
    """The table that FOR EACH names, and the columns that it names: by default, the primary key."""
    first = names[0]
    whole = ".".join(filter(None, [first.table, first.column]))
    alone = first.table is None or first.column is None or _find(whole, schema.tables) is not None
    table = find_table(schema, whole if alone else str(first.table), first.at)
    given = [] if alone else [find_column(schema, table, first)]
    for name in names[1:]:
        if name.table and find_table(schema, name.table, name.at) != table:
            raise QueryError(name.at, f"FOR EACH names the key of one table, and began with {table}.")
        given.append(find_column(schema, table, name))
    primary_key = schema.tables[table].primary_key
    if not given and not primary_key:
        raise QueryError(
            first.at,
            f"{table} has no primary key. Name the column that holds the entity, as in FOR EACH {spell(table)}.COLUMN.",
        )
    return table, primary_key if set(given) in (set(), set(primary_key)) else tuple(dict.fromkeys(given))


def find_path(schema: Schema, table: str, entity: str, via: Sequence[Name], at: int) -> Path:
    """The one shortest path, child to parent, that uses the keys of `via` in their order."""
    keys = {column for t in schema.tables.values() for key in t.foreign_keys for column in key.columns}
    for name in via:
        if _find(name.column or "*", keys) is None:
            problem = f"VIA takes foreign key columns, and {name.column or '*'!r} is not one."
            raise QueryError(name.at, f"{problem} {suggest(name.column or '*', sorted(keys))}")
    paths = _shortest(schema, table, entity, via)
    paths = [path for path in paths if sum(len(hop.key.columns) for hop in path) == len(via)] or paths
    if len(paths) == 1:
        return paths[0]
    if paths:
        problem = f"{table} leads to {entity} by several equally short paths. Add one of these after the column:"
        raise QueryError(at, problem + _choices(paths))
    if via and (others := _shortest(schema, table, entity, ())):
        raise QueryError(via[0].at, f"No path from {table} to {entity} uses these keys. Try:{_choices(others)}")
    raise QueryError(
        at,
        f"No foreign keys lead from {table} to {entity}. An aggregate's table must be a child of {entity}, or a "
        "child of one. If a key is missing, add it to foreign_keys in the schema: `reldl inspect` suggests some.",
    )


def spell(name: str) -> str:
    """A name as a query must write it."""
    return name if name.isidentifier() else '"' + name.replace('"', '""') + '"'


def _suggest(name: str, known: Collection[str]) -> str:
    """Messages put names in single quotes, which a query would read as text."""
    advice = suggest(name, known)
    odd = next((option for option in known if spell(option) != option and option in advice), None)
    return f"{advice} In a query, write {spell(odd)}." if odd else advice


def _find(name: str, known: Collection[str]) -> str | None:
    matches = [name] if name in known else [option for option in known if option.lower() == name.lower()]
    return min(matches, default=None)


def _shortest(schema: Schema, table: str, entity: str, via: Sequence[Name]) -> list[Path]:
    """Breadth first, over pairs of a table and how much of `via` is used. A path has one hop or more."""
    level: dict[tuple[str, int], list[Path]] = {(table, 0): [()]}
    seen: set[tuple[str, int]] = set()
    while level:
        following: dict[tuple[str, int], list[Path]] = {}
        for (child, used), paths in level.items():
            for key in dict.fromkeys(schema.tables[child].foreign_keys):
                hop = Hop(child, key)
                state = (key.table, used + _uses(hop, via[used:]))
                if state not in seen:
                    following[state] = [*following.get(state, []), *((*path, hop) for path in paths)][:MOST_TIES]
        if (entity, len(via)) in following:
            return following[entity, len(via)]
        seen.update(following)
        level = following
    return []


def _uses(hop: Hop, via: Sequence[Name]) -> int:
    """How many of the first names are columns of this hop's key."""
    unused = {column.lower() for column in hop.key.columns}
    for count, name in enumerate(via):
        if (column := str(name.column).lower()) not in unused or (name.table or hop.table).lower() != hop.table.lower():
            return count
        unused.remove(column)
    return len(via)


def _choices(paths: Sequence[Path]) -> str:
    def keys(path: Path, qualified: bool) -> str:
        return ", ".join(f"{spell(h.table)}." * qualified + spell(name) for h in path for name in h.key.columns)

    qualified = len({keys(path, False) for path in paths}) < len(paths)
    return "".join(
        f"\n  VIA {keys(path, qualified)}  ({' -> '.join([path[0].table, *(hop.key.table for hop in path)])})"
        for path in paths
    )
