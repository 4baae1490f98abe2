"""Training, validation and test examples, chosen so that no label of one split looks into the next."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from reldl.database import clock
from reldl.database.clock import TimeLike, Times
from reldl.database.span import Span
from reldl.database.sql import literal, quote
from reldl.errors import TaskError, listed
from reldl.notes import note
from reldl.tasks.cutoffs import complete_cutoffs, data_span, note_gaps, parse_times, show, window_ends
from reldl.tasks.task import MAX_EXAMPLES, Examples, Kind, Splits, Task

SAMPLED_EXAMPLES = 1_000_000
ENOUGH_EXAMPLES = 200
ENOUGH_OF_A_CLASS = 20
FREQUENT = 0.05
"""The share from which one of many classes is frequent. Both classes of a binary task always are."""


def make_splits(
    task: Task,
    *,
    val_at: TimeLike | None = None,
    test_at: TimeLike | None = None,
    every: str | int | None = None,
    data_end: TimeLike | None = None,
    seed: int = 0,
    sample: bool = False,
) -> Splits:
    """Split by time. Only a bare column of an undated table, which has none, is split at random.

    With `sample`, a large forecast keeps only as many entities as training can use.
    """
    val, test = (None if at is None else clock.parse_time(at, task.db.schema.timezone) for at in (val_at, test_at))
    if val is not None and test is not None and val >= test:
        raise TaskError(f"--val-at ({show(task, val)}) must be before --test-at ({show(task, test)}).")
    task.note_caveats()
    span = data_span(task, data_end)
    if task.horizon is None:
        if every is not None:
            raise TaskError("A bare column has one example a row, and no cutoffs to space out. Leave out --every.")
        return _split_column(task, span, val, test, seed)
    cutoffs = _cutoffs(task, span, every, val, test)
    examples = task.sampled(cutoffs, SAMPLED_EXAMPLES) if sample else _labelled(task, cutoffs)
    note_gaps(task, span)
    return _split_by_time(task, examples, span, val, test)


def labelled_at(task: Task, at: TimeLike | Iterable[TimeLike], data_end: TimeLike | None = None) -> Examples:
    """The examples at cutoffs that the user chose."""
    task.note_caveats()
    cutoffs = parse_times(task, at)
    if not len(cutoffs):
        raise TaskError("`at` is empty. Give at least one cutoff.")
    if task.horizon:
        _check_complete(task, int(cutoffs[-1]), data_span(task, data_end), "--at")
    if (own := task.own_cutoffs()) is not None and len(absent := np.setdiff1d(cutoffs, own)):
        nearest = np.sort(own[np.argsort(np.abs(own - absent[0]))[:3]])
        raise TaskError(
            f"The task has no labels at {show(task, absent[0])}. "
            f"Its nearest cutoffs: {listed(show(task, cutoff) for cutoff in nearest) or 'none'}."
        )
    return _labelled(task, cutoffs)


def later_cutoffs(task: Task, first: int, every: str | int | None = None, data_end: TimeLike | None = None) -> Times:
    """The cutoffs from `first` on whose labels are complete. There may be none."""
    span = data_span(task, data_end)
    if task.horizon is None:
        cutoffs = np.unique(task.all_labelled(span.end).cutoffs)
    else:
        cutoffs = complete_cutoffs(task, Span(first, span.end), every, first)
    return cutoffs[cutoffs >= first]


def check_trainable(task: Task, splits: Splits) -> None:
    """Refuse a split with one class: nothing can be learned from it, nor scored on it."""
    if task.kind not in (Kind.BINARY, Kind.MULTICLASS):
        return
    for name, examples in (("training", splits.train), ("validation", splits.val), ("test", splits.test)):
        if len(pd.unique(examples.labels)) == 1:
            fix = "Change the target or its WHERE"
            if not is_random(task):
                fix += ", or move the splits with --val-at and --test-at"
            raise TaskError(
                f"The {name} split has only one class: all {len(examples):,} label(s) are {examples.labels[0]}. "
                f"{fix}. `reldl labels` shows each split's balance."
            )
    is_query = "query" in task.to_dict()
    if (
        is_query
        and task.kind is Kind.MULTICLASS
        and len(classes := pd.Series(splits.train.labels).value_counts().index) == 2
    ):
        rarer = literal(str(classes[1]))
        note(f"The target has two classes. For one probability and its roc_auc, put = {rarer} after it.")


def is_random(task: Task) -> bool:
    """Whether the task has no time to be split by."""
    return task.horizon is None and not task.db.schema.tables[task.entity].dated


def _cutoffs(task: Task, span: Span, every: str | int | None, val: int | None, test: int | None) -> Times:
    for option, given in (("--val-at", val), ("--test-at", test)):
        if given is not None:
            _check_complete(task, given, span, option)
    cutoffs = complete_cutoffs(task, span, every, test if val is None else val)
    if val is not None and test is not None:
        later = complete_cutoffs(task, span, every, test)
        cutoffs = np.concatenate([cutoffs[cutoffs < test], later[later >= test]])
    if not len(cutoffs) and task.own_cutoffs() is None:
        raise TaskError(
            f"The horizon, {task.horizon}, is longer than the data, which runs from {show(task, span.start)} to "
            f"{show(task, span.end)}. Training, validation and test need one horizon each: shorten the window."
        )
    return cutoffs


def _check_complete(task: Task, cutoff: int, span: Span, option: str) -> None:
    if (end := int(window_ends(task, cutoff)[0])) > span.end:
        raise TaskError(
            f"The window of {task.horizon} from {option} {show(task, cutoff)} runs to {show(task, end)}, past the end "
            f"of the data, {show(task, span.end)}. Choose an earlier time or a shorter horizon, or give --data-end "
            "if the data is complete beyond that."
        )


def _labelled(task: Task, cutoffs: Times) -> Examples:
    """Where the table could pass the limit, a few cutoffs are labelled first to see if it will."""
    if task.horizon and task.own_cutoffs() is None and task.db.size(task.entity) * len(cutoffs) > MAX_EXAMPLES:
        probes = np.unique(cutoffs[np.arange(1, 8, 2) * len(cutoffs) // 8])
        if (expected := len(task.labelled(probes)) * len(cutoffs) // len(probes)) > MAX_EXAMPLES:
            raise TaskError(
                f"{len(cutoffs):,} cutoffs would make about {expected:,} examples, and the limit is {MAX_EXAMPLES:,}. "
                "Space the cutoffs out with --every, or narrow the entities with WHERE."
            )
    return task.labelled(cutoffs)


def _split_column(task: Task, span: Span, val: int | None, test: int | None, seed: int) -> Splits:
    examples = task.all_labelled(span.end)
    if not is_random(task):
        splits = _split_by_time(task, examples, span, val, test)
        train = _known_by(task, splits.train, int(splits.val.cutoffs[0]), "training")
        return Splits(train, _known_by(task, splits.val, int(splits.test.cutoffs[0]), "validation"), splits.test)
    if val is not None or test is not None:
        raise TaskError(
            f"{task.entity} has no time column, so it is split at random. Leave out --val-at and --test-at."
        )
    if len(examples) < 3:
        raise TaskError(f"Only {len(examples)} row(s) of {task.entity} have a label, which is too few to split.")
    key = ", ".join(f"CAST(t.{quote(c)} AS VARCHAR)" for c in task.db.schema.tables[task.entity].primary_key)
    hashes = task.db.select(task.entity, f"md5_number_lower(concat_ws(chr(31), {int(seed)}, {key}))").column(0)
    order = np.argsort(hashes.to_numpy()[examples.rows], kind="stable")
    ranks = np.arange(len(order))
    line = _Line.of(task, examples[order], ranks, ranks + 1)
    test_from = line.widen(len(order))
    parts = np.split(order, [line.widen(test_from), test_from])
    return Splits(*(examples[np.sort(part)] for part in parts))


def _known_by(task: Task, examples: Examples, time: int, split: str) -> Examples:
    """A value that is filled in later than its row must not reach into the next split."""
    known = task.known_at(examples) <= time
    if not known.any():
        raise TaskError(
            f"No label of the {split} split was known by {show(task, time)}, when the next split begins. "
            "Lengthen it with --val-at and --test-at."
        )
    if not known.all():
        note(f"Left out {(~known).sum():,} {split} label(s) that were not yet known at {show(task, time)}.")
    return examples[known]


def _split_by_time(task: Task, examples: Examples, span: Span, val: int | None, test: int | None) -> Splits:
    if not len(examples):
        raise TaskError(f"No example has a label up to {show(task, span.end)}, the end of the data. Check the task.")
    cutoffs, starts = np.unique(examples.cutoffs, return_index=True)
    ends = window_ends(task, cutoffs) if task.horizon else cutoffs + 1
    line = _Line.of(task, examples, starts, np.maximum.accumulate(ends))
    if test is None:
        earliest = 0 if val is None else int(np.searchsorted(cutoffs, val))
        if val is not None and earliest < len(cutoffs):  # leave validation its first cutoff
            earliest = int(np.searchsorted(cutoffs, line.ends[earliest]))
        test = int(cutoffs[line.widen(len(cutoffs), earliest)])
    if val is None:
        val = int(cutoffs[line.widen(stop)]) if (stop := line.ended_by(test)) else test
    places = {
        "test": (int(np.searchsorted(cutoffs, test)), len(cutoffs)),
        "validation": (int(np.searchsorted(cutoffs, val)), line.ended_by(test)),
        "training": (0, line.ended_by(val)),
    }
    for name, (first, stop) in places.items():
        if first >= stop:
            raise _empty(task, name, cutoffs, span)
    return Splits(*(examples[line.starts[first] : line.starts[stop]] for first, stop in reversed(places.values())))


def _empty(task: Task, split: str, cutoffs: Times, span: Span) -> TaskError:
    found = f"Examples exist at {len(cutoffs):,} cutoff(s), from {show(task, cutoffs[0])} to {show(task, cutoffs[-1])}"
    if task.horizon is None:
        return TaskError(f"The {split} split is empty. {found}. Each split needs one: see --val-at and --test-at.")
    return TaskError(
        f"The {split} split is empty. {found}, and the data ends at {show(task, span.end)}. Each split needs a whole "
        f"horizon ({task.horizon}) before the next begins: shorten the horizon, or move --val-at and --test-at."
    )


@dataclass(frozen=True)
class _Line:
    """Examples in order, in groups that stay together: one for each cutoff."""

    starts: Times
    """Each group's first example, and then the number of examples."""
    ends: Times
    """When each group's labels are all known, ascending."""
    classes: list[Times]
    """For each frequent class, the positions of its examples."""
    by_row: bool
    """Whether groups are single rows, or nearly: then a held-out split starts from a tenth of the examples."""

    @classmethod
    def of(cls, task: Task, examples: Examples, starts: Times, ends: Times) -> "_Line":
        classes = []
        if task.kind in (Kind.BINARY, Kind.MULTICLASS):
            codes, _ = pd.factorize(examples.labels)
            early = codes[: len(codes) * 3 // 5 + 1]
            counts = np.bincount(codes if task.kind is Kind.BINARY else early)
            frequent = counts >= (0 if task.kind is Kind.BINARY else FREQUENT * len(early))
            classes = [np.flatnonzero(codes == code) for code in np.flatnonzero(frequent)]
        return cls(np.append(starts, len(examples)), ends, classes, by_row=task.horizon is None)

    def ended_by(self, time: int) -> int:
        """How many groups have labels that look no further than a time."""
        return int(np.searchsorted(self.ends, time, side="right"))

    def widen(self, stop: int, earliest: int = 0) -> int:
        """The first group of the shortest run up to `stop` that has enough examples, or else of the longest allowed."""
        end = self.starts[stop]
        first = end - max(ENOUGH_EXAMPLES, self.starts[-1] // 10 if self.by_row else 0)
        for positions in self.classes:
            before = np.searchsorted(positions, end)
            first = min(first, positions[before - ENOUGH_OF_A_CLASS] if before >= ENOUGH_OF_A_CLASS else -1)
        wanted = np.searchsorted(self.starts, first, side="right") - 1
        widest = np.searchsorted(self.starts, end - self.starts[-1] // 5) if self.by_row else stop - len(self.ends) // 5
        return int(min(stop - 1, max(wanted, widest, earliest, 0)))
