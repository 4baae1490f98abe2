"""The frozen protocol for tasks about a row, whose test rows are themselves later than the test time.

Such a row is predicted as if it had arrived alone at the test time: it shows its own columns and keys, and beyond those
only what was known by then. It is in no history, so no test row sees another.
"""

from dataclasses import replace

import numpy as np

from reldl.graph.graph import Link, Step, TemporalGraph
from reldl.tasks.task import Task


class FrozenGraph(TemporalGraph):
    """For examples whose cutoffs are at most `time`. Only the way up from the entity's rows differs."""

    def __init__(self, task: Task, time: int) -> None:
        super().__init__(task.db, task.hidden, undated=task.horizon is None)
        own_times = task.db.times(task.entity)
        self._early: dict[Step, Link] = {}
        for step in self.steps(task.entity):
            if not step.down:
                link = super().link(step)
                with_row = link.since == own_times  # a key that is filled in later stays unknown
                self._early[step] = replace(link, since=np.where(with_row, np.minimum(own_times, time), link.since))

    def link(self, step: Step) -> Link:
        return self._early.get(step) or super().link(step)
