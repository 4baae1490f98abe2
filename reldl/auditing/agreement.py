"""Ways to show that a column was computed from its row's events, and does not merely drive them.

A plan that makes customers order more also agrees better with a long history than with a short one, so each test
asks for something that a cause cannot do. Each returns its evidence as a clause, or None.
"""

import numpy as np
from scipy.stats import rankdata

from reldl.auditing import names
from reldl.auditing.history import History, Total
from reldl.auditing.scope import Flags, Floats, Values

FEWEST = 15
MAX_CLASSES = 12


def equals_a_total(values: Values, history: History, everywhere: bool = False, extremes: bool = False) -> str | None:
    """It equals a count, a sum, a mean or the last event's time; with `extremes`, also a lowest or highest value.

    That can be seen before the data ends, in the rows that have been silent longest, since their totals are final.
    With `everywhere`, it must hold for the others too.
    """
    x = values.numbers
    if values.classes is not None:
        return None
    last = Total(f"the time of its last {history.table} row", history.last, history.last, history.first)
    totals = [*history.sums, *history.means, *history.wins, *(history.extremes if extremes else ())]
    for total in [last] if values.is_date else [*totals, last, history.last_year]:
        timed = total is last
        whole = np.all(np.nan_to_num(x) % 1 == 0) and np.any(total.now % 1 > 0)
        tolerance = 1.0 if timed else 0.5 if whole else 0.006
        rows = np.flatnonzero(np.isfinite(x) & (np.abs(total.now - total.first) > 2 * tolerance))
        rows = rows[np.argsort(history.last[rows], kind="stable")]
        parts = (2, 5) if total is history.last_year else (5, 20, 60)  # those silent longest all share one year
        sizes = [len(rows)] if everywhere else [max(len(rows) // part, FEWEST) for part in parts]
        for some in (rows[:size] for size in dict.fromkeys(sizes) if FEWEST <= size <= len(rows)):
            own, expected = x[some], total.now[some]
            if timed:  # a date may be some days after it, and a number may count the days since
                expected = expected if values.is_date else -expected
                expected = expected + np.median(own - expected)
            allowed = tolerance if timed else tolerance + 1e-6 * np.abs(own)
            share = np.mean(np.abs(own - expected) <= allowed)
            if share < (0.95 if everywhere else 0.75):
                continue
            chance = np.mean(np.abs(np.random.default_rng(0).permutation(own) - expected) <= allowed)
            if 1 - share <= 0.4 * (1 - chance) and (share - chance) * len(some) >= 6:
                verb = "follows" if timed else "equals"
                return f"it {verb} {total.name} in {share:.0%} of {len(some):,} rows checked"
    return None


def follows_a_total(values: Values, history: History) -> str | None:
    """It orders the rows as a total does, far better than the same total did earlier, and better than its rate.

    A cause gains only what the longer history loses in noise, which is less than half of its disagreement.
    """
    rows = np.flatnonzero(np.isfinite(values.numbers) & (history.first <= history.cutoff))
    x = values.numbers[rows]
    distinct = len(np.unique(x))
    if len(rows) < 60 or distinct < 2 or values.is_date or (values.classes and distinct > MAX_CLASSES):
        return None
    graded = distinct <= MAX_CLASSES
    own = rankdata(x)
    disagreement = _misordered if graded else _rank_distance
    age = history.end - np.minimum(history.born, history.first)[rows] + 1
    for total in history.sums:
        if (now := disagreement(own, total.now[rows])) > (0.02 if graded else 0.1):
            continue
        earlier, rate = disagreement(own, total.earlier[rows]), disagreement(own, total.now[rows] / age)
        # Where all rows are about as old, a rate and a total are the same thing.
        beats_rate = rate >= (max(1.5 * now, 0.005) if age.std() > 0.2 * age.mean() else 0.9 * now)
        gains = beats_rate and earlier >= max((5 if graded else 3.5) * now, 0.01)
        if gains and (not graded or _classes_touch(own, total.now[rows])):
            return (
                f"it follows {total.name}, with an agreement of {1 - now:.3f} over the whole history and only "
                f"{1 - earlier:.3f} at an earlier cutoff"
            )
    return None


def marks_leavers(values: Values, history: History, scores: bool = False) -> str | None:
    """Nearly all rows that fell silent for good have one value, and those that have it leave ever faster.

    They must, if they are all to be gone when the data ends. A plan with high churn loses rows at a steady rate.
    With `scores`, the lower or the upper end of a number's range may stand for that value.
    """
    if len(history.gaps) < 50:
        return None
    usual, long = np.quantile(history.gaps, [0.8, 0.97])
    is_state = names.is_state(values.column or values.table)
    flags = [(f"is {name}", rows) for name, rows in values.frequent()]
    flags += [(text.replace("is", "is not", 1), ~rows) for text, rows in flags]
    for silence in (long, 2 * long, 4 * long):
        gone, here = history.last < history.end - silence, history.last > history.end - usual
        if gone.any() and not is_state:  # newcomers differ from leavers in much that is fixed, such as their cohort
            here &= history.first <= np.quantile(history.first[gone], 0.9)
        if min(gone.sum(), here.sum()) < FEWEST:
            break
        for text, marked in [*flags, *(_ends(values, gone) if scores and not is_state else ())]:
            of_gone, of_here = marked[gone].mean(), marked[here].mean()
            if of_gone < (0.7 if is_state else 0.85) or of_gone - of_here < 0.5:
                continue
            if is_state or _leave_ever_faster(marked, history, usual):
                return (
                    f"it {text} for {of_gone:.0%} of the rows whose {history.table} have stopped, and for "
                    f"{of_here:.0%} of those still active"
                )
    return None


def _ends(values: Values, gone: Flags) -> list[tuple[str, Flags]]:
    """The lowest numbers, and the highest, each as far as it takes to hold nearly all rows that are gone."""
    x = values.numbers
    known = x[gone & np.isfinite(x)]
    if values.classes is not None or values.is_date or len(np.unique(known)) <= MAX_CLASSES:
        return []
    low, high = np.quantile(known, [0.05, 0.95], method="nearest")
    return [(f"is at most {high:g}", x <= high), (f"is at least {low:g}", x >= low)]


def _leave_ever_faster(marked: Flags, history: History, window: float) -> bool:
    """Compares the share of active rows that miss the next window, lately and in the first half of the history."""
    start = float(np.quantile(history.time, 0.02))
    window = max(window, (history.end - start) / 24)
    edges = np.arange(history.end, start, -window)[::-1]
    if len(edges) < 6:
        return False
    active = np.array([history.active(edge - window, edge) for edge in edges])
    late = max(len(edges) // 6, 2)

    def rise(group: Flags) -> tuple[float, float]:
        at_risk = active[:-1, group].sum(axis=1)
        lapsed = (active[:-1, group] & ~active[1:, group]).sum(axis=1)
        parts = [slice(len(at_risk) // 2), slice(-late, None)]
        (a, b), (m, n) = ([counts[part].sum() + 0.5 for part in parts] for counts in (lapsed, at_risk - lapsed))
        return float(np.log(b / n) - np.log(a / m)), float(np.sqrt(1 / a + 1 / b + 1 / m + 1 / n))

    (own, error), (others, _) = rise(marked), rise(~marked)
    return own - max(others, 0) >= max(np.log(1.7), 3.5 * error)


def _rank_distance(ranks: Floats, total: Floats) -> float:
    """One minus the size of Spearman's correlation."""
    return 1.0 if np.ptp(total) == 0 else float(1 - abs(np.corrcoef(ranks, rankdata(total))[0, 1]))


def _grades(codes: Floats, total: Floats) -> list[Floats]:
    """Each class's totals, sorted, from the lowest class to the highest."""
    return sorted((np.sort(total[codes == code]) for code in np.unique(codes)), key=lambda part: part[len(part) // 2])


def _misordered(codes: Floats, total: Floats) -> float:
    """Of the pairs of rows from different classes, the share that the total puts in the wrong order."""
    grades = _grades(codes, total)
    wrong = pairs = 0.0
    for i, upper in enumerate(grades[1:], 1):
        lower = np.sort(np.concatenate(grades[:i]))
        below = np.searchsorted(lower, upper).sum() + np.searchsorted(lower, upper, side="right").sum()
        wrong, pairs = wrong + len(lower) * len(upper) - below / 2, pairs + len(lower) * len(upper)
    return wrong / pairs


def _classes_touch(codes: Floats, total: Floats) -> bool:
    """Whether classes are cut out of one crowd. Classes that cause the total leave a valley between them."""
    sizes = [len(grade) for grade in _grades(codes, total)]
    ordered, ratios = np.sort(total), []
    step = np.diff(np.unique(total)).min(initial=np.inf)
    for i, border in enumerate(np.cumsum(sizes)[:-1]):
        if (k := min(sizes[i : i + 2]) // 4) >= 4:
            far_low, low, high, far_high = ordered[border + k * np.array([-2, -1, 1, 2])]
            ratios.append((high - low) / (2 * np.sqrt(max(far_high - high, step) * max(low - far_low, step))))
    return bool(ratios) and float(np.mean(ratios)) <= 1.35
