"""Columns that were overwritten with what happened later, and tables without time whose rows came later."""

from collections.abc import Iterator

from reldl.auditing import agreement, names
from reldl.auditing.finding import Finding, Severity, overwritten_fix, table_fix
from reldl.auditing.history import History, histories, repeated
from reldl.auditing.scope import Scope, Values


def overwritten_columns(scope: Scope, table: str, until: int, severity: Severity) -> Iterator[Finding]:
    """Compares what describes a table's rows with their events up to a time. Nothing later is read."""
    set_aside = scope.set_aside(table)
    for history in histories(scope, table, until):
        if not (history.last > history.first + 1).any():
            continue
        for values in [*scope.attributes(table, history.rows), *repeated(scope, table, history, until)]:
            if evidence := _evidence(values, history, severity):
                yield from_the_future(values, table, evidence, severity)
        for values in scope.read(table, set_aside, history.rows):
            if evidence := agreement.equals_a_total(values, history):
                reason = f"It is overwritten: {evidence}. It is no input already; the fix makes that explicit."
                yield Finding(table, values.column, Severity.INFO, reason, overwritten_fix(table, str(values.column)))


def from_the_future(values: Values, owner: str, evidence: str, severity: Severity) -> Finding:
    if values.column is None:
        reason = f"It has no time, and its number of rows for each of {owner} reveals the future: {evidence}."
        return Finding(values.table, None, Severity.WARNING, reason, table_fix(values.table, static=False))
    reason = (
        f"It {'was' if severity is Severity.ERROR else 'seems to have been'} written later than its row: {evidence}."
    )
    return Finding(values.table, values.column, severity, reason, overwritten_fix(values.table, values.column))


def undated_tables(scope: Scope) -> Iterator[Finding]:
    """The tables that are left out for want of a time, unless the user has said that they are not static."""
    for name, table in scope.schema.tables.items():
        linked = any(key.table in scope.tables for key in table.foreign_keys)
        if linked and name not in scope.graph.tables and "static" not in table.model_fields_set:
            reason = (
                "Nothing says when its rows were written, so they may reveal the future, and it is no input. "
                "To use it, give it a `time_column` or `time_from`; the fix keeps it out."
            )
            yield Finding(name, None, Severity.INFO, reason, table_fix(name, static=False))


def _evidence(values: Values, history: History, severity: Severity) -> str | None:
    if names.is_planned(values.table, values.column or ""):
        # Finished rows add up to their plan. Only the end of the data shows whether unfinished ones do too.
        exact = None if severity is Severity.ERROR else agreement.equals_a_total(values, history, everywhere=True)
        return exact or agreement.marks_leavers(values, history)
    # A fixed limit or a list price equals its events' highest value too, so only the name tells them apart.
    extremes = names.is_record(values.column or "")
    return (
        agreement.equals_a_total(values, history, extremes=extremes)
        or agreement.follows_a_total(values, history)
        or agreement.marks_leavers(values, history, scores=severity is not Severity.ERROR)
    )
