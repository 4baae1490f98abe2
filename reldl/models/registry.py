"""The values of `--model`. A learner's module is imported only when it is used."""

from pkgutil import resolve_name

from reldl.errors import ModelError, suggest
from reldl.models.learner import Learner
from reldl.models.recommenders.base import Recommender
from reldl.tasks.task import Kind

LEARNERS = {
    "auto": "reldl.models.auto:Auto",
    "trees": "reldl.models.trees:Trees",
    "gnn": "reldl.models.gnn:GNN",
    "gnn-plain": "reldl.models.gnn:PlainGNN",
}
RECOMMENDERS = {
    "auto": "reldl.models.recommenders.two_stage:TwoStage",
    "popular": "reldl.models.recommenders.simple:Popular",
    "history": "reldl.models.recommenders.simple:History",
    "two-tower": "reldl.models.recommenders.two_tower:TwoTower",
    "id-gnn": "reldl.models.recommenders.id_gnn:IdGNN",
    "context-gnn": "reldl.models.recommenders.context_gnn:ContextGNN",
    "lightgcn": "reldl.models.recommenders.lightgcn:LightGCN",
    "ngcf": "reldl.models.recommenders.ngcf:NGCF",
    "pinsage": "reldl.models.recommenders.pinsage:PinSAGE",
    "complex": "reldl.kg.ranking.recommender:ComplExRecommender",
    "distmult": "reldl.kg.ranking.recommender:DistMultRecommender",
    "rotate": "reldl.kg.ranking.recommender:RotatERecommender",
    "transe": "reldl.kg.ranking.recommender:TransERecommender",
    "transr": "reldl.kg.ranking.recommender:TransRRecommender",
}
"""For ranking tasks."""


def check_name(name: str) -> None:
    if name not in (names := LEARNERS | RECOMMENDERS):
        raise ModelError(f"There is no model called {name!r}. {suggest(name, names)}")


def learner_class(name: str, kind: Kind) -> type[Learner] | type[Recommender]:
    check_name(name)
    if name not in (models := RECOMMENDERS if kind is Kind.RANKING else LEARNERS):
        raise ModelError(f"The model {name} is not for {kind} tasks. Choose one of {', '.join(models)}.")
    return resolve_name(models[name])
