"""Decides when each date other than the time column may be seen. In doubt, never."""

from reldl.database.inference import evidence, names
from reldl.database.inference.draft import Draft
from reldl.database.inference.names import Hint
from reldl.database.inference.undated import holds_events
from reldl.notes import note
from reldl.schemas.schema import Known

_PHRASES = {
    Known.IN_ADVANCE: "is known in advance",
    Known.WHEN_REACHED: "is hidden until it is reached",
    Known.OVERWRITTEN: "is taken as overwritten, so it is no input",
}
_IN_DOUBT = "nothing shows that it is written only once"


def infer_known(draft: Draft) -> None:
    for name, table in draft.schema.tables.items():
        for column in draft.dates(name):
            settings = table.columns[column]
            if settings.undecided or (table.own_time and table.columns[table.own_time].undecided):
                continue  # judged once the dates can be compared
            if not (settings.known or settings.known_at or column in (table.own_time, table.valid_to)):
                known, why = _choose(draft, name, column)
                has_stand_in = known is Known.WHEN_REACHED and _notes_stand_in(draft, name, column)
                if has_stand_in and not _is_gate(draft, name, column):
                    known, why = Known.OVERWRITTEN, "a day in the past stands for no date"
                draft.set_column(name, column, known=known)
                draft.explain(name, f"{column} {_PHRASES[known]}: {why}.")
                if why == _IN_DOUBT and table.dated and not evidence.date_counts(draft, name, column).null_share:
                    reason = f"{column} may be fixed when its row is written, as a booked day is: it is never null."
                    draft.suggest(name, reason, columns={column: {"known": str(Known.IN_ADVANCE)}})
            elif settings.known is Known.WHEN_REACHED or column == table.valid_to:
                _notes_stand_in(draft, name, column)


def _notes_stand_in(draft: Draft, name: str, column: str) -> bool:
    if found := evidence.stand_in(draft, name, column):
        note(
            f"{name}.{column} is {found[0]} in {found[1]:,} row(s), which seems to mean no date. A real date is hidden "
            "until it comes and this one is not, so the column would give away who gets one. Empty those cells."
        )
    return bool(found)


def _is_gate(draft: Draft, name: str, column: str) -> bool:
    return any(other.known_at == column for other in draft.schema.tables[name].columns.values())


def _choose(draft: Draft, name: str, column: str) -> tuple[Known, str]:
    table, hint = draft.schema.tables[name], names.date_hint(name, column)
    if _is_gate(draft, name, column):
        return Known.WHEN_REACHED, "another column is known at it"
    if hint is Hint.OVERWRITTEN:
        return Known.OVERWRITTEN, "it is named like a date that changes"
    if hint is Hint.BIRTH:
        return Known.IN_ADVANCE, "it is named like a birth date"
    for family in evidence.families(draft, name, column, evidence.own_times(draft)):
        if family.on_latest > 0.5 and not (hint is Hint.CREATION and _is_constant(draft, name, column)):
            why = f"in {family.on_latest:.0%} of rows it is the day of the row's latest {family.child}"
            return Known.OVERWRITTEN, why
    if hint is Hint.PLANNED:
        return Known.IN_ADVANCE, "it is named like a planned date"
    present, later = evidence.against_row(draft, name, column) if table.dated else (0, 0)
    if present and not later:
        return Known.IN_ADVANCE, "it is never later than its row"
    seen = f", and follows its row in {later / present:.0%} of rows that have it" if present else ""
    if hint is Hint.CREATION:
        return Known.WHEN_REACHED, f"it is named like a creation time{seen}"
    if hint is Hint.LATER or (names.is_past_tense(column) and holds_events(draft, name)):
        return Known.WHEN_REACHED, f"it is named like a date that is filled in once{seen}"
    return Known.OVERWRITTEN, _IN_DOUBT


def _is_constant(draft: Draft, name: str, column: str) -> bool:
    return evidence.date_counts(draft, name, column).distinct == 1
