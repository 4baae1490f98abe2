"""Runs every check, and tells training what to leave out."""

import re
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from reldl.auditing import events, labels, overwritten
from reldl.auditing.finding import Finding, Severity
from reldl.auditing.scope import Scope
from reldl.database import clock
from reldl.graph.graph import TemporalGraph
from reldl.notes import note
from reldl.tasks.cutoffs import window_ends
from reldl.tasks.splits import is_random
from reldl.tasks.task import Examples, Splits, Task

Check = Callable[[], Iterable[Finding]]
_UNFIXED = "Training does not act on this: `reldl audit` prints the fix."


def audit_task(task: Task, splits: Splits, graph: TemporalGraph | None = None) -> list[Finding]:
    """At most one finding for each column or table, the gravest first.

    Only the checks that stop at the test period can give an error, so nothing in that period changes the errors.
    """
    scope = Scope(task, graph or TemporalGraph(task.db, task.hidden, undated=task.horizon is None))
    findings: dict[tuple[str, str | None], Finding] = {}
    for check in _checks(scope, splits):
        try:
            with np.errstate(all="ignore"):
                for finding in check():
                    findings.setdefault((finding.table, finding.column), finding)
        except Exception as error:  # an audit is advice, and must not cost the user a training run
            note(f"One check of the audit failed and was skipped, so it may have missed a leak: {error!r}")
    return sorted(findings.values(), key=lambda finding: (list(Severity).index(finding.severity), finding.subject))


def screen(task: Task, splits: Splits, graph: TemporalGraph) -> list[Finding]:
    """Audit before training, tell the user, and hide the errors' columns in the graph. None of them is a key."""
    findings = audit_task(task, splits, graph)
    graph.hidden |= {(found.table, str(found.column)) for found in findings if found.severity is Severity.ERROR}
    for finding in findings:
        if finding.severity is Severity.ERROR:
            note(f"Left out {finding.subject}. {finding.reason} To keep it, give it `known: in_advance` in the schema.")
            if is_named(task, str(finding.column)):
                note(f"If the task's WHERE reads {finding.subject}, it still picks examples by the future.")
        elif finding.severity is Severity.WARNING:
            note(f"Audit warning on {finding.subject}. {finding.reason} {_UNFIXED}")
    return findings


def is_named(task: Task, column: str) -> bool:
    """Whether the task's text might name a column, in any quoting."""
    text = " ".join(str(task.to_dict().get(part) or "") for part in ("query", "sql")).lower()
    name, text = (re.sub('["`]', "", part) for part in (column.lower(), text))
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text))


def _checks(scope: Scope, splits: Splits) -> list[Check]:
    task, known = scope.task, Examples.join([splits.train, splits.val])
    everything = Examples.join([known, splits.test]) if len(splits.test.labels) else known
    telltales = partial(labels.telltale_columns, scope, everything, Severity.WARNING)
    unfilled = partial(labels.filled_with_the_label, scope, everything)
    if is_random(task):  # its examples are as of today, so no row is from the future
        return [unfilled, telltales]

    # A bare column's first test row is dated at the first test cutoff; a forecast's test labels begin after it.
    until = int(splits.test.cutoffs.min() if len(splits.test) else known.cutoffs.max()) - (task.horizon is None)
    settled = known[window_ends(task, known.cutoffs) <= until]
    checks: list[Check] = [
        *(partial(overwritten.overwritten_columns, scope, name, until, Severity.ERROR) for name in scope.tables),
        partial(labels.telltale_columns, scope, settled, Severity.ERROR),
        *(
            partial(overwritten.overwritten_columns, scope, name, clock.now(), Severity.WARNING)
            for name in scope.tables
        ),
        unfilled,
        telltales,
        *(partial(events.early_children, scope, name) for name in scope.tables),
        *(partial(events.unsettled_columns, scope, name) for name in scope.tables),
        partial(labels.unseen_entities, scope, everything),
        partial(overwritten.undated_tables, scope),
    ]
    if task.horizon:
        end = int(window_ends(task, everything.cutoffs.max())[0])
        sources = task.label_tables() or [
            s.child for s in scope.downs(task.entity) if scope.schema.tables[s.child].dated
        ]
        checks += [partial(events.partial_period, scope, name, end) for name in sources]
    return checks
