"""Keeps a table from passing for static merely because what would have dated it was left out.

Inference sees only what was read, and orders without their time look like things that always existed. What was not
read can be judged only by its name and declared type.
"""

from collections.abc import Iterator

from reldl.connectors.selection import Selection
from reldl.connectors.source import Listing, Source
from reldl.database.inference import names
from reldl.database.inference.names import Hint
from reldl.notes import note
from reldl.schemas.schema import Schema, Table


def lost_times(source: Source, selection: Selection, given: Schema) -> dict[str, str]:
    """For each table that may have lost its time, what was left out."""
    lost = {}
    for name in selection.columns:
        if cause := next(_losses(source, selection, name, given.tables.get(name, Table())), None):
            lost[name] = cause
    return lost


def leave_undated(schema: Schema, lost: dict[str, str], *stated: Schema) -> tuple[Schema, dict[str, list[str]]]:
    """Take back the inferred `static` or `time_from` of those tables and of their details, with the new reasons."""
    settled = {name for partial in stated for name, table in partial.tables.items() if not table.may_hold_future}
    waiting, reasons = list(lost.items()), {}
    while waiting:
        name, cause = waiting.pop()
        if name not in schema.tables or name in settled or (table := schema.tables[name]).own_time:
            continue
        settled.add(name)
        if not table.may_hold_future:
            schema = schema.with_table(name, table.replace(static=False, time_from=()))
            reasons[name] = [f"Even so, its rows may hold the future: {cause}, which may have dated them, is left out."]
            note(
                f"{name} is taken as undated, since {cause}, which may have dated its rows, is left out. "
                "If its rows always exist, give it `static: true` in the schema file."
            )
        for child, key in schema.children(name):
            if schema.tables[child].time_parent == key or _may_be_detail(child, name):
                waiting.append((child, cause))
    return schema, reasons


def _losses(source: Source, selection: Selection, name: str, stated: Table) -> Iterator[str]:
    listing = selection.listings[name]
    for column in _possible_times(name, listing):
        if selection.leaves_out(name, [column]):
            yield f"{name}.{column}"
    for key in stated.foreign_keys or listing.declared.foreign_keys:
        if key.table not in selection.offered or not _may_be_detail(name, key.table):
            continue
        if selection.leaves_out(name, key.columns) or selection.leaves_out(key.table, key.references):
            parent = selection.listings.get(key.table) or source.describe(key.table)
            if _possible_times(key.table, parent) or parent.declared.foreign_keys:
                yield f"its link to {key.table}"


def _may_be_detail(child: str, parent: str) -> bool:
    return not names.names_things(child) and not names.ends_in_thing(parent)


def _possible_times(table: str, listing: Listing) -> list[str]:
    """A thing is dated only by its creation; anything else also by a date with a vaguer name."""
    hints = {Hint.EVENT, Hint.CREATION} | (set() if names.ends_in_thing(table) else {Hint.NONE, Hint.LATER})
    dates = [column for column in listing.columns if column in listing.dates or _named_like_time(column)]
    return [column for column in dates if names.date_hint(table, column) in hints]


def _named_like_time(column: str) -> bool:
    last = names.words(column)[-1:]
    return names.is_date(column) or last in (["time"], ["day"], ["when"]) or names.is_past_tense("".join(last))
