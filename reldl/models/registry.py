"""The values of `--model`. A learner's module is imported only when it is used."""

from pkgutil import resolve_name

from reldl.errors import ModelError, suggest
from reldl.models.learner import Learner

LEARNERS = {
    "auto": "reldl.models.auto:Auto",
    "trees": "reldl.models.trees:Trees",
    "gnn": "reldl.models.gnn:GNN",
    "gnn-plain": "reldl.models.gnn:PlainGNN",
}


def learner_class(name: str) -> type[Learner]:
    if name not in LEARNERS:
        raise ModelError(f"There is no model called {name!r}. {suggest(name, LEARNERS)}")
    return resolve_name(LEARNERS[name])
