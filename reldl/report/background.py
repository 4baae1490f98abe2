"""The sections that say what a model was trained on, and what the audit found."""

from collections.abc import Mapping, Sequence
from typing import Any

from reldl.database import clock
from reldl.html import Html, join, table, tag
from reldl.report import charts
from reldl.tasks.cutoffs import show, window_ends
from reldl.tasks.task import Task

SPLITS = {"train": "Learned from", "val": "Tuned on", "test": "Tested on", "now": "Scored here"}
SEVERITIES = {"error": "Left out", "warning": "Check", "info": "Not used"}


def timeline(task: Task, splits: Mapping[str, Mapping[str, Any]]) -> Html:
    """A period runs from its first cutoff to the end of its last label's window."""
    if splits["train"]["first"] is None:
        rows = [(SPLITS[name], split["examples"]) for name, split in splits.items() if name != "now"]
        return join(tag("p", "The rows have no dates, so they were split at random."), charts.bars(rows, "{:,}".format))
    periods = []
    for name, split in splits.items():
        if split["first"] and (name != "now" or split["last"] != splits["test"]["last"]):
            first, last = (clock.parse_time(split[end], task.db.schema.timezone) for end in ("first", "last"))
            remark = join(tag("b", f"{split['examples']:,}"), f" cases from {split['first'][:10]}")
            periods.append((SPLITS[name], first, int(window_ends(task, last)[0]), remark))
    ends = (show(task, time)[:10] for time in (periods[0][1], max(period[2] for period in periods)))
    lead = (
        "The model learns from the first period, and its settings are chosen on the second. It then learns from both, "
        "and is tested on a later one, as it will be in use."
    )
    return join(tag("p", lead), charts.spans(periods, *ends))


def audit(findings: Sequence[Mapping[str, Any]], notes: Sequence[str]) -> Html:
    lead = "Before training, reldl looks for columns that give the answer away because they were filled in later. "
    rows = [
        [
            tag("span", SEVERITIES[finding["severity"]], class_=f"pill {finding['severity']}"),
            join(tag("b", ".".join(filter(None, [finding["table"], finding["column"]]))), " ", finding["reason"]),
        ]
        for finding in findings
    ]
    found = table(["Outcome", "Finding"], rows) if rows else None
    remarks = join(tag("h3", "Notes from training"), tag("ul", (tag("li", note) for note in notes), class_="notes"))
    return join(tag("p", lead, None if rows else "It found none."), found, remarks if notes else None)
