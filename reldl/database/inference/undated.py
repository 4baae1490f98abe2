"""Sorts the tables without a time column into details of events, things, and those that may hold the future.

A wrong `time_from` or `static` leaks, and a wrong "neither" only loses an input. So in doubt, neither.
"""

from reldl.database.inference import evidence, names
from reldl.database.inference.draft import Draft
from reldl.database.inference.names import Hint
from reldl.database.sql import quote, quote_all
from reldl.schemas.schema import ForeignKey, Schema


def infer_undated(draft: Draft) -> None:
    while details := _next_details(draft):  # one link of each chain a round
        for name, key in details.items():
            draft.set_table(name, time_from=key.columns)
            draft.explain(name, f"Each row is a detail of an event in {key.table}, and takes its time by {key.name}.")
    for name in draft.schema.tables:
        if draft.is_open(name, "static"):
            static, why = _is_static(draft, name)
            if static:
                draft.set_table(name, static=True)
            draft.explain(name, f"Its rows {'always exist' if static else 'may hold the future'}: {why}.")


def holds_events(draft: Draft, name: str) -> bool:
    """Whether rows happen at their time, as orders do, and do not merely begin at it, as customers do."""
    table = draft.schema.tables[name]
    if not table.time_column:
        return bool(table.time_from)
    if names.names_events(name):
        return True
    if names.ends_in_thing(name) or names.names_collection(name):
        return False
    if names.date_hint(name, table.time_column) is not Hint.EVENT:
        return False
    families = evidence.families(draft, name, table.time_column, evidence.own_times(draft))
    return all(family.long_lived <= 0.5 for family in families)


def _next_details(draft: Draft) -> dict[str, ForeignKey]:
    keys = {name: _event_key(draft, name) for name in draft.schema.tables if draft.is_open(name, "time_from")}
    found = {name: key for name, key in keys.items() if key}
    waiting = {name for name in found if _ancestors(draft.schema, name) & (found.keys() - {name})}
    return {name: key for name, key in found.items() if name not in waiting} or found


def _event_key(draft: Draft, name: str) -> ForeignKey | None:
    """The key to the one event that a table's rows belong to."""
    if names.names_things(name) or names.names_collection(name):
        return None
    table = draft.schema.tables[name]
    if any(key.columns == table.primary_key and names.names_things(key.table) for key in table.foreign_keys):
        return None
    keys = [key for key in table.foreign_keys if _is_detail_of(draft, name, key)]
    named = [key for key in keys if names.table_words(key.table)[-1] in names.table_words(name)]
    keys = named or keys  # `order_items` belong to their order, even if they also name a shipment
    earlier = {ancestor for key in keys for ancestor in _ancestors(draft.schema, key.table) - {key.table}}
    keys = [key for key in keys if key.table not in earlier]
    return keys[0] if len(keys) == 1 else None


def _is_detail_of(draft: Draft, name: str, key: ForeignKey) -> bool:
    if (
        key.table == name
        or name in _ancestors(draft.schema, key.table)
        or names.is_pointer(key.name)
        or names.names_aftermath(name, key.table)
        or not (holds_events(draft, key.table) or _is_dated_header(draft, key.table, name))
    ):
        return False
    rows, present = draft.measure(f"SELECT count(*), count({quote(key.columns[0])}) FROM {draft.store.table(name)}")
    return bool(present >= 0.5 * rows)


def _is_dated_header(draft: Draft, parent: str, name: str) -> bool:
    return draft.schema.tables[parent].dated and names.is_header_of(parent, name) and not names.ends_in_thing(name)


def _ancestors(schema: Schema, name: str) -> set[str]:
    found: set[str] = set()
    waiting = [name]
    while waiting:
        parents = {key.table for key in schema.tables[waiting.pop()].foreign_keys} - found
        found |= parents
        waiting += parents
    return found


def _is_static(draft: Draft, name: str) -> tuple[bool, str]:
    table = draft.schema.tables[name]
    if name in draft.unread_times and not names.names_things(name):
        return False, f"{draft.unread_times[name]} may say when each was written, but is not read as a date"
    if not table.foreign_keys:
        if column := _unlinked(draft, name):
            return False, f"nothing says when each row for a {column} was written"
        if _is_loose_log(draft, name):
            return False, "they seem to arrive over time, and nothing says when"
        return True, "it has no time column and no foreign keys"
    if names.names_collection(name) or names.names_events(name):
        return False, "it is named like rows that arrive over time, and nothing says when"
    if names.names_things(name):
        return True, "it is named like a table of things"
    for column in table.columns:
        if names.names_event_id(column) and column not in table.key_columns:
            return False, f"{column} is named like the id of an event, and leads to no table that dates it"
    parents = sorted({key.table for key in table.foreign_keys})
    for parent in parents:
        if holds_events(draft, parent) and name not in _ancestors(draft.schema, parent):
            return False, f"it points at events in {parent}, but may have been written after them"
    for key in table.foreign_keys:
        if _is_one_per_parent(draft, name, key):
            return True, f"it has one row for each row of {key.table}"
    foreign = {column for key in table.foreign_keys for column in key.columns}
    for child, key in draft.schema.children(name):
        if not set(draft.schema.referenced(key)) <= foreign and (child != name or len(table.foreign_keys) <= 2):
            return True, f"they have their own key, and {child} points at them"
    return False, f"nothing says when each was linked to {' and '.join(parents)}"


def _unlinked(draft: Draft, name: str) -> str | None:
    """A repeating id that other tables have too. It makes a link table, even if its parent is missing."""
    table = draft.schema.tables[name]
    if names.names_things(name):
        return None
    others = {
        column for other, described in draft.schema.tables.items() if other != name for column in described.columns
    }
    for column in table.columns:
        is_shared = column in others and names.is_code(column) and len(table.primary_key) != 1
        if (column,) != table.primary_key and (is_shared or (column in others and names.names_party(column))):
            return column
    return None


def _is_loose_log(draft: Draft, name: str) -> bool:
    """Rows such as bookings, with an id of their own. A query may link them by any column that another table has."""
    is_planned = any(names.date_hint(name, column) is Hint.PLANNED for column in draft.dates(name))
    arrives = names.names_events(name) or names.names_collection(name) or (is_planned and not names.ends_in_thing(name))
    return arrives and not draft.schema.children(name)


def _is_one_per_parent(draft: Draft, name: str, key: ForeignKey) -> bool:
    """By the primary key. By the data only if this is the sole key, since a short link table is unique by chance."""
    table = draft.schema.tables[name]
    if names.names_aftermath(name, key.table):
        return False
    if set(table.primary_key) == set(key.columns):
        return True
    if len(table.foreign_keys) > 1:
        return False
    rows, distinct = draft.measure(
        f"SELECT count(*), count(DISTINCT ({quote_all(key.columns)})) FROM {draft.store.table(name)}"
    )
    return bool(0 < rows == distinct)
