"""Finds the foreign keys that nobody declared. `links.py` judges one pair of columns; this chooses among them."""

from dataclasses import replace

from reldl.database.inference import key_names, key_values, names, primary_keys
from reldl.database.inference.draft import Draft
from reldl.database.inference.key_names import Match, Name
from reldl.database.inference.links import Link, judge
from reldl.schemas.schema import ForeignKey, Known

MOST_SUGGESTED = 3


def infer_foreign_keys(draft: Draft) -> list[Link]:
    """Sets the keys that are sure, and returns the doubtful ones."""
    unique = [name for table in sorted(draft.schema.tables) for name in _targets(draft, table)]
    parents = [name for name in unique if not _is_borrowed(draft, name)]
    options = []
    for table, described in draft.schema.tables.items():
        linked = {column for key in described.foreign_keys for column in key.columns}
        if not draft.is_given(table, "foreign_keys"):
            children = [name for name in primary_keys.key_candidates(draft, table) if name.column not in linked]
            options += [_options(draft, child, parents, child in unique) for child in children]
    partial = {link.parent for links in options for link in links[:1] if _shows_partial_parent(link)}
    doubtful = []
    for links in filter(None, options):
        best = links[0]
        rivals = [link for link in links[1:] if _are_tied(best, link)]
        if not best.doubt and rivals:
            doubtful += [replace(link, doubt="more than one table fits") for link in (best, *rivals)][:MOST_SUGGESTED]
        elif best.doubt:
            doubtful += [link for link in links if link.match == best.match][:MOST_SUGGESTED]
        elif best.parent in partial and best.match is Match.KEY:
            doubtful.append(replace(best, doubt=f"{best.parent.table} lacks many of the values that other tables have"))
        else:
            _use(draft, best)
    draft.ids |= {(link.child.table, link.child.column) for link in doubtful if link.child.marked}
    return doubtful


def infer_composite_keys(draft: Draft) -> None:
    """Keys of several columns, where a table repeats every column of another's primary key."""
    for table in draft.schema.tables:
        if draft.is_given(table, "foreign_keys"):
            continue
        own = {name.subject: name.column for name in primary_keys.key_candidates(draft, table) if name.stem}
        for parent, described in sorted(draft.schema.tables.items()):
            if len(described.primary_key) < 2:
                continue
            theirs = key_names.read_names(parent, described.columns)
            columns = tuple(own.get(theirs[c].subject, "") for c in described.primary_key)
            if len(set(columns)) == len(columns) and all(columns) and _may_extend(draft, table, columns, parent):
                overlap = key_values.overlap(draft, table, columns, parent, described.primary_key)
                if overlap.holds:
                    key = ForeignKey(columns=columns, table=parent)
                    _add(draft, table, key)
                    draft.explain(table, f"{key.name} points at {parent}: it is named like that key; {overlap}.")


def hide_pointers(draft: Draft) -> None:
    """`last_order_id` leads to a visible row exactly for those who never ordered again."""
    for table, described in draft.schema.tables.items():
        for key in described.foreign_keys:
            column, settings = key.columns[0], described.columns[key.columns[0]]
            is_open = not (settings.known or settings.known_at or key.columns == described.time_from)
            is_pointer = names.is_rewritten(column) and not names.is_rewritten(key.table)
            if is_open and is_pointer and column not in described.primary_key:
                draft.set_column(table, column, known=Known.OVERWRITTEN)
                draft.explain(
                    table, f"{column} is taken as overwritten, so it is no input: it is named like a key that changes."
                )


def suggest_links(draft: Draft, links: list[Link]) -> None:
    """A stated `foreign_keys` lists them all, so each line repeats the keys that are in use."""
    for link in links:
        table = link.child.table
        keys = (*draft.schema.tables[table].foreign_keys, _key(draft, link))
        draft.suggest(
            table,
            f"{link.child.column} may point at {link.parent}: {link.evidence}; but {link.doubt}.",
            foreign_keys=[key.model_dump(mode="json", exclude_defaults=True) for key in keys],
        )


def _targets(draft: Draft, table: str) -> list[Name]:
    """What other tables could point at: the primary key, other unique ids, and a unique first column."""
    described = draft.schema.tables[table]
    foreign = {column for key in described.foreign_keys for column in key.columns}
    first, is_long = next(iter(described.columns)), key_values.count_rows(draft, table) >= 20
    found = []
    for name in primary_keys.key_candidates(draft, table):
        is_natural = name.column == first and not described.primary_key
        is_other_id = name.marked and name.column not in foreign and (is_long or name.is_own or not name.stem)
        if described.primary_key == (name.column,) or (
            (is_natural or is_other_id) and primary_keys.identifies(draft, name)
        ):
            found.append(name)
    return found


def _options(draft: Draft, child: Name, parents: list[Name], is_unique: bool) -> list[Link]:
    """The parents that a column could have, best first."""
    judged = (judge(draft, child, parent) for parent in parents if parent != child and _may_point(draft, child, parent))
    links = [link for link in judged if link]
    if is_unique:
        links = [checked for link in links if (checked := _one_to_one(draft, link))]
    named = max((key_names.match(child, parent) for parent in parents if parent != child), default=Match.NONE)
    if named is Match.TABLE:  # a column that names one table points at no other, unless its values prove it
        links = [link for link in links if link.match >= Match.KEY or link.distinctive]
    return sorted(
        links,
        key=lambda link: (
            bool(link.doubt) and link.match is not Match.TABLE,
            -link.match,
            bool(link.doubt),
            not key_names.points_upward(child, link.parent.table),
            -link.overlap.share,
            not link.parent.is_own,
            link.parent.subject != child.subject,
            draft.schema.tables[link.parent.table].primary_key != (link.parent.column,),
            -key_values.count_rows(draft, link.parent.table),
        ),
    )


def _may_point(draft: Draft, child: Name, parent: Name) -> bool:
    described = draft.schema.tables[child.table]
    if described.primary_key == (child.column,) and child.naming(child.table) is Match.TABLE:
        return False
    return child.table != parent.table or (described.primary_key in ((parent.column,), ()) and not child.is_own)


def _is_borrowed(draft: Draft, name: Name) -> bool:
    """`profiles.customer_id` may be unique, but where `customers` exists, that is what other ids point at."""
    owners = (table for table in draft.schema.tables if table != name.table and name.naming(table) is Match.TABLE)
    return not name.is_own and any(len(draft.schema.tables[table].primary_key) == 1 for table in owners)


def _one_to_one(draft: Draft, link: Link) -> Link | None:
    """A unique column may be its table's own numbering. Of two that hold the same ids, only one is the parent."""
    child, parent = link.child, link.parent
    if link.match is not Match.TABLE:
        sizes = [(key_values.count_rows(draft, name.table), name.is_own) for name in (child, parent)]
        is_upward = sizes[0] < sizes[1] or (sizes[0] == sizes[1] and child.table > parent.table)
        if child.table == parent.table:
            return link if link.match else None
        if not link.overlap.holds or (link.match < Match.PART and not link.distinctive):
            return None
        if not is_upward and not (parent.is_own and not child.is_own):
            return None
        if child.is_own and link.match < Match.KEY:
            return replace(link, doubt="it may be this table's own id") if link.distinctive else None
    if not child.is_own or link.distinctive:
        return link
    for name in primary_keys.key_candidates(draft, child.table):
        is_shared = name.marked and name != child and name.column in draft.schema.tables[parent.table].columns
        if is_shared and key_values.profile(draft, child.table, name.column):
            agreed = key_values.agreement(draft, child.table, child.column, parent.table, parent.column, name.column)
            if agreed < 0.5:
                why = f"rows joined by it disagree on {name.column} in {1 - agreed:.0%} of cases"
                draft.explain(child.table, f"{child.column} does not point at {parent.table}: {why}.")
                return None
    own = key_values.profile(draft, child.table, child.column)
    return replace(link, doubt="it may be this table's own numbering") if own and own.is_counter else link


def _shows_partial_parent(link: Link) -> bool:
    return link.match is Match.KEY and not link.parent.is_own and 0 < link.overlap.share < 0.5


def _are_tied(best: Link, other: Link) -> bool:
    """Two keys of the same name, or with the same telling values, hold the same ids: either will do."""
    if other.doubt or other.match != best.match or other.parent.table == best.parent.table:
        return False
    same_ids = best.match is Match.KEY or (best.distinctive and best.parent.is_own and not other.parent.is_own)
    is_upward = key_names.points_upward(best.child, best.parent.table)
    return not same_ids and not is_upward and other.overlap.share >= best.overlap.share


def _may_extend(draft: Draft, table: str, columns: tuple[str, ...], parent: str) -> bool:
    """A pair of foreign keys is no reference to a link table that has the same pair: both point at the same rows."""
    own, theirs = draft.schema.tables[table], draft.schema.tables[parent]
    linked = {column for key in theirs.foreign_keys for column in key.columns}
    linked |= {column for name, column in draft.ids if name == parent}
    if table == parent or set(theirs.primary_key) <= linked or any(key.table == parent for key in own.foreign_keys):
        return False
    sizes = [(key_values.count_rows(draft, name), -len(name), name) for name in (table, parent)]
    is_twin = set(own.primary_key) == set(columns)
    return (not is_twin or sizes[0] < sizes[1]) and all(key_values.profile(draft, table, c) for c in columns)


def _use(draft: Draft, link: Link) -> None:
    if primary_keys.lacks_key(draft, link.parent.table):
        primary_keys.set_key(draft, link.parent.table, (link.parent.column,), f"{link.child} points at it")
    _add(draft, link.child.table, _key(draft, link))
    draft.explain(link.child.table, f"{link.child.column} points at {link.parent}: {link.evidence}.")


def _key(draft: Draft, link: Link) -> ForeignKey:
    referenced = (link.parent.column,)
    is_primary = draft.schema.tables[link.parent.table].primary_key == referenced
    return ForeignKey(
        columns=(link.child.column,), table=link.parent.table, references=() if is_primary else referenced
    )


def _add(draft: Draft, table: str, key: ForeignKey) -> None:
    keys = (*draft.schema.tables[table].foreign_keys, key)
    draft.set_table(table, foreign_keys=tuple(sorted(keys, key=lambda key: (key.columns, key.table, key.references))))
