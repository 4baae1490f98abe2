"""Chooses the column that says when each row came to be."""

from reldl.database.inference import evidence, names
from reldl.database.inference.draft import Draft
from reldl.database.inference.names import Hint
from reldl.schemas.schema import Known

_MOST_NULLS = {Hint.EVENT: 0.5, Hint.CREATION: 0.5, Hint.NONE: 0.05, Hint.LATER: 0.0}
"""The hints that a time column may have, best first, each with the share of nulls that it can bear."""
_NAMED = {
    Hint.EVENT: "it is named like the time of the event",
    Hint.CREATION: "it is named like a creation time",
    Hint.NONE: "no date has a more telling name",
    Hint.LATER: "nothing else dates these rows",
}


def infer_time_columns(draft: Draft) -> None:
    ranked = {name: _ranked(draft, name) for name in draft.schema.tables if draft.is_open(name, "time_column")}
    likely = evidence.own_times(draft) | {name: columns[0] for name, columns in ranked.items() if columns}
    for name, columns in ranked.items():
        for column in columns:
            if objection := _objection(draft, name, column, likely):
                draft.explain(name, f"{column} is not the time column: {objection}.")
                continue
            draft.set_table(name, time_column=column)
            nulls = evidence.date_counts(draft, name, column).null_share
            filled = f"null in {nulls:.1%} of rows" if nulls else "never null"
            draft.explain(name, f"{column} is the time column: {_NAMED[names.date_hint(name, column)]}; {filled}.")
            break


def _ranked(draft: Draft, table: str) -> list[str]:
    """The dates that could be the time column, best first: by name, then whichever comes first within a row."""
    columns = [column for column in draft.dates(table) if _is_candidate(draft, table, column)]

    def rank(column: str) -> tuple[object, ...]:
        counts, hint = evidence.date_counts(draft, table, column), names.date_hint(table, column)
        orders = [evidence.order_by_day(draft, table, column, other) for other in columns if other != column]
        return (
            counts.distinct == 1 and counts.present > 20,  # the moment of a bulk load
            hint is Hint.LATER,
            counts.null_share > 0.05,
            names.is_backdated(column),
            hint is Hint.NONE,
            sum(after > before for before, after in orders),
            bool(draft.schema.tables[table].columns[column].day_only),
            list(_MOST_NULLS).index(hint),
            column,
        )

    return sorted(columns, key=rank)


def _is_candidate(draft: Draft, table: str, column: str) -> bool:
    described, hint = draft.schema.tables[table], names.date_hint(table, column)
    settings = described.columns[column]
    if settings.known in (Known.WHEN_REACHED, Known.OVERWRITTEN) or settings.known_at or column == described.valid_to:
        return False
    if hint not in _MOST_NULLS or (hint is Hint.LATER and not _is_log(draft, table)):
        return False
    nulls = evidence.date_counts(draft, table, column).null_share
    return nulls <= _MOST_NULLS[hint]


def _is_log(draft: Draft, table: str) -> bool:
    """Whether a date such as `completed_at` may date the rows: they are neither things nor an event's details."""
    parents = [key.table for key in draft.schema.tables[table].foreign_keys]
    is_detail = any(draft.dates(parent) and not names.ends_in_thing(parent) for parent in parents)
    return names.names_events(table) or not (is_detail or names.ends_in_thing(table) or draft.schema.children(table))


def _objection(draft: Draft, table: str, column: str, likely: dict[str, str]) -> str | None:
    """What the children's times say against a date. An event may well follow its children, as an order its clicks."""
    if names.names_events(table):
        return None
    may_be_event = names.date_hint(table, column) is Hint.EVENT and not names.ends_in_thing(table)
    for family in evidence.families(draft, table, column, likely):
        if family.after_first > 0.5 and not may_be_event:
            return f"in {family.after_first:.0%} of rows it falls after the row's first {family.child}"
        if family.on_latest > 0.5:
            return f"in {family.on_latest:.0%} of rows it is the day of the row's latest {family.child}"
    return None
