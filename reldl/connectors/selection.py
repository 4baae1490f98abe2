"""Decides which tables and columns to read, before any row is."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from reldl.connectors.source import Listing, Source, respell
from reldl.connectors.written import is_graph_output, is_output, leave_out, leave_out_graph_output
from reldl.errors import SchemaError, SourceError, listed, suggest
from reldl.notes import note
from reldl.schemas.schema import Schema

Names = str | Iterable[str] | None


@dataclass
class Selection:
    offered: Sequence[str]
    """Every table and view of the source."""
    listings: dict[str, Listing] = field(default_factory=dict)
    columns: dict[str, list[str]] = field(default_factory=dict)
    """What to read."""

    def leaves_out(self, table: str, columns: Iterable[str] = ()) -> bool:
        """Whether a table, or one of some columns, is there but not read. A misspelt name is not left out."""
        if table not in self.columns:
            return table in self.offered
        return any(name in self.listings[table].columns and name not in self.columns[table] for name in columns)


def select(source: Source, given: Schema | None, tables: Names, exclude: Names) -> Selection:
    stated = given.tables if given else {}
    complete = bool(given and given.complete)
    selection = Selection([*source.tables, *source.views])
    known = list(dict.fromkeys([*selection.offered, *stated]))
    if not selection.offered:
        raise SourceError("The source has no tables.")
    excluded = {_find_exclusion(source, known, name) for name in _expand(source, _split(exclude, known), known)}

    if tables is not None:
        wanted = [_find_table(name, known) for name in _expand(source, _split(tables, known), known)]
    elif complete:
        wanted = list(stated)
    else:
        wanted = [*(source.tables or source.views), *stated]
    wanted = [name for name in (stated if complete else known) if name in wanted] + wanted
    named = [respell(asked, known) for asked in _split(tables, known)]
    for name in dict.fromkeys(wanted):
        if (name, None) in excluded:
            continue
        if complete and name not in stated:
            raise SchemaError(f"The schema is complete and does not list the table {name!r}. Add it there.")
        listing = selection.listings[name] = _describe(source, name)
        needed = name in named or name in stated or len(known) == 1
        if is_output(listing.columns):
            leave_out(name, needed)
            continue
        if is_graph_output(listing.columns) and not (needed or listing.declared.key_columns):
            leave_out_graph_output(name)
            continue
        for column in stated[name].columns if name in stated else ():
            if column not in listing.columns:
                raise SchemaError(
                    f"The schema names {name}.{column}, which the source lacks. {suggest(column, listing.columns)}"
                )
        candidates = stated[name].columns if complete else listing.columns
        selection.columns[name] = [column for column in candidates if (name, column) not in excluded]
        if not selection.columns[name]:
            raise SourceError(f"No column of {name!r} is left to read. Keep one, or exclude the whole table.")
    if not selection.columns:
        raise SourceError("No table is left to read. Choose at least one.")
    _note_unread(source, selection, given, excluded, chosen=tables is not None)
    return selection


def select_for_model(source: Source, schema: Schema) -> Selection:
    selection = Selection([*source.tables, *source.views])
    for name, table in schema.tables.items():
        if name not in selection.offered:
            raise SchemaError(
                f"The model needs the table {name!r}, which the source lacks. {suggest(name, selection.offered)}"
            )
        listing = selection.listings[name] = _describe(source, name)
        if missing := [column for column in table.columns if column not in listing.columns]:
            unused = [column for column in listing.columns if column not in table.columns]
            raise SchemaError(
                f"The model needs {listed(f'{name}.{column}' for column in missing)}, which the source lacks. "
                + (suggest(missing[0], unused) if unused else "Restore that, or train again on this source.")
            )
        selection.columns[name] = list(table.columns)
    return selection


def _describe(source: Source, name: str) -> Listing:
    if name not in (offered := [*source.tables, *source.views]):
        raise SchemaError(f"The schema names the table {name!r}, which the source lacks. {suggest(name, offered)}")
    listing = source.describe(name)
    if repeated := [column for column, count in Counter(listing.columns).items() if count > 1]:
        raise SourceError(f"Two columns of {name!r} have the same name: {repeated[0]!r}. Rename one.")
    return listing


def _split(names: Names, known: Sequence[str]) -> list[str]:
    """A list of names as it is, and one text at its commas."""
    if not isinstance(names, str):
        return [str(name) for name in names or ()]
    return [names] if names in known else [name.strip() for name in names.split(",") if name.strip()]


def _expand(source: Source, names: Iterable[str], known: Sequence[str]) -> list[str]:
    """`schema.*` is every table of that schema."""
    found = []
    for name in names:
        is_pattern = name.endswith(".*") and name not in known
        found += [t for t in source.tables if is_pattern and t.lower().startswith(name[:-1].lower())] or [name]
    return found


def _find_table(name: str, known: Sequence[str]) -> str:
    if (table := respell(name, known)) not in known:
        raise SourceError(f"The source has no table {name!r}. {suggest(name, known)}")
    return table


def _find_exclusion(source: Source, known: Sequence[str], name: str) -> tuple[str, str | None]:
    """Read TABLE or TABLE.COLUMN, where either may itself hold dots."""
    if (table := respell(name, known)) in known:
        return table, None
    for dot in reversed([position for position, letter in enumerate(name) if letter == "."]):
        if (table := respell(name[:dot], known)) in known:
            columns = _describe(source, table).columns
            if (column := respell(name[dot + 1 :], columns)) not in columns:
                raise SourceError(f"Cannot exclude {name}: there is no such column. {suggest(column, columns)}")
            return table, column
    table = name.partition(".")[0]
    raise SourceError(f"Cannot exclude {name}: the source has no table {table!r}. {suggest(table, known)}")


def _note_unread(
    source: Source, selection: Selection, given: Schema | None, excluded: set[tuple[str, str | None]], chosen: bool
) -> None:
    """Name what is left out without the user having said so in this call."""

    def unread(names: Iterable[str]) -> list[str]:
        return [] if chosen else [n for n in names if n not in selection.columns and (n, None) not in excluded]

    if given and given.complete:
        columns = [
            f"{table}.{column}"
            for table, listing in selection.listings.items()
            for column in listing.columns
            if column not in selection.columns[table] and (table, column) not in excluded
        ]
        if extras := unread(source.tables) + columns:
            note(f"Left out {listed(extras, most=10)}, which the schema does not list.")
    elif views := unread(source.views):
        note(f"Left out the view(s) {listed(views, most=10)}. To read a view, name it in --tables or in the schema.")
