"""From a database to a graph with its three splits."""

from collections.abc import Sequence

from reldl.database import clock
from reldl.database.clock import ALWAYS, TimeLike
from reldl.database.database import Database
from reldl.errors import SourceError, suggest
from reldl.graph.graph import TemporalGraph
from reldl.kg.database import splits
from reldl.kg.database.facts import Facts, facts_at
from reldl.kg.database.folds import EXAMPLE, read_fold
from reldl.kg.graph import Graph
from reldl.notes import note

SPLITTINGS = ("auto", "time", "random")


def read_database(
    db: Database,
    at: TimeLike | None = None,
    fold: str | Sequence[str] = (),
    split: str = "auto",
    val_at: TimeLike | None = None,
    test_at: TimeLike | None = None,
    seed: int = 0,
) -> Graph:
    """The graph as it stood `at` a cutoff. Tables that may hold the future are read only if nothing is in the past."""
    zone = db.schema.timezone
    cutoff = clock.now() if at is None else clock.parse_time(at, zone)
    given = _given_boundaries(split, val_at, test_at, cutoff, zone)
    timed = split == "time" or given is not None

    def read(undated: bool, standing_at: int | None = None) -> tuple[TemporalGraph, Facts]:
        graph = TemporalGraph(db, undated=undated)
        folds = [read_fold(text, graph) for text in ([fold] if isinstance(fold, str) else fold)]
        return graph, facts_at(graph, cutoff, folds, standing_at)

    graph, facts = read(undated=at is None and not timed)
    if (
        split != "random"
        and splits.boundaries(facts)
        and any(db.schema.tables[t].may_hold_future for t in graph.tables)
    ):
        graph, facts = read(undated=False)
    bounds = None if split == "random" else given or splits.boundaries(facts)
    graph.report_left_out()
    if bounds:
        if any(table.valid_to for table in db.schema.tables.values()):  # training must not know what will expire
            _, facts = read(undated=False, standing_at=bounds[0])
        return _by_time(facts, *bounds, zone)
    advice = f"Fold a table of events into a relation, with a fold such as {EXAMPLE}"
    if timed:
        raise SourceError(f"Too few facts link entities that existed before, so time has nothing to test. {advice}.")
    if split == "auto" and (facts.times > ALWAYS).any():
        note(
            "The split is at random, so the scores are for filling gaps, not for forecasts: too few dated facts link "
            f"entities that existed before. {advice}, to split by time."
        )
    found = splits.at_random(facts, seed)
    if not len(found.test):
        raise SourceError(f"The database has {len(facts.triples):,} fact(s), and none can be spared for a test.")
    return found


def _given_boundaries(
    split: str, val_at: TimeLike | None, test_at: TimeLike | None, cutoff: int, zone: str
) -> tuple[int, int] | None:
    if split not in SPLITTINGS:
        raise SourceError(f"There is no split {split!r}. {suggest(split, SPLITTINGS)}")
    if val_at is None and test_at is None:
        return None
    if val_at is None or test_at is None or split == "random":
        raise SourceError("The start of validation and that of test go together, and only with a split by time.")
    bounds = clock.parse_time(val_at, zone), clock.parse_time(test_at, zone)
    if not bounds[0] < bounds[1] < cutoff:
        raise SourceError("The start of validation must come before that of test, and that before the cutoff.")
    return bounds


def _by_time(facts: Facts, val_at: int, test_at: int, zone: str) -> Graph:
    graph = splits.by_time(facts, val_at, test_at)
    first, second = (clock.show(time + time % 2, zone) for time in (val_at, test_at))
    for name, part in graph.splits.items():
        if not len(part):
            raise SourceError(
                f"Split by time at {first} and {second}, the {name} split has no facts about entities known before. "
                "Start validation and test at other times, or choose a random split."
            )
    note(f"The split is by time: validation begins at {first}, and test at {second}.")
    if lost := len(facts.triples) - sum(map(len, graph.splits.values())):
        note(
            f"Left out {lost:,} later fact(s), since they name an entity or relation that has none in training. The "
            "model does not know those names. With a random split it knows all."
        )
    return graph
