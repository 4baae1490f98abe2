"""Makes the examples of the docs and notebooks quick without changing them: a small shop, and little training."""

from reldl.models import tuning
from reldl.training.loop import Schedule

EVENTS = 4000
STEPS, TREES, TRIALS = 4, 20, 2


def shrink(patch):
    """The limits are counts, not times, so that a slow machine runs the same code."""
    make_schedule = Schedule.__init__

    def one_short_round(self, steps_per_round, rounds, *others, **named):
        make_schedule(self, min(steps_per_round, STEPS), 1, *others, **named)

    patch.setattr(Schedule, "__init__", one_short_round)
    patch.setattr(tuning._Trials, "room", lambda self: TRIALS - len(self.done))
    patch.setattr("reldl.demo.shop.DEFAULT_EVENTS", EVENTS)
    patch.setattr("reldl.models.trees.MAX_TREES", TREES)
    patch.setattr("reldl.models.recommenders.ranker.PILOT_TREES", TREES // 4)
    patch.setattr("reldl.models.recommenders.ranker.PATIENCE", TREES // 4)
