"""A trained knowledge-graph model: its embeddings, and the graph that it learned them from."""

import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.torch
import torch

from reldl import __version__
from reldl.errors import ModelError, listed, suggest
from reldl.evaluation.scorecard import Scorecard
from reldl.kg.caveats import warn_about
from reldl.kg.evaluation import CELLS, scorecard
from reldl.kg.graph import Graph, Ids
from reldl.kg.queries.answers import answer
from reldl.kg.queries.evaluation import query_scorecard
from reldl.kg.scoring import scorer_class
from reldl.kg.scoring.base import Scorer
from reldl.kg.settings import Settings
from reldl.kg.source import read
from reldl.models.folder import KG_FORMAT, Contents, damaged, read_files, write_files
from reldl.notes import note
from reldl.training.runtime import torch_job

NAMES, FACTS, WEIGHTS = "names.json", "facts.safetensors", "weights.safetensors"


class Manifest(Contents):
    format: str = KG_FORMAT
    model: str
    settings: Settings
    results: dict[str, Any]
    notes: list[str]


class Model:
    """Made by `reldl.kg.fit` or `reldl.kg.load`."""

    def __init__(
        self, name: str, scorer: Scorer, graph: Graph, settings: Settings, results: dict[str, Any], notes: list[str]
    ) -> None:
        self.name, self.graph, self.metrics, self.notes = name, graph, Scorecard(**results), notes
        self._scorer, self._settings = scorer, settings

    def __repr__(self) -> str:
        return f"<reldl.kg.Model {self.name} of {self.graph}>"

    def predict(
        self,
        *,
        head: str | Sequence[str] | None = None,
        relation: str,
        tail: str | Sequence[str] | None = None,
        top: int = 10,
        include_known: bool = False,
        threads: int | None = None,
    ) -> pd.DataFrame:
        """The likeliest tails of some heads, or heads of some tails: head, relation, tail, rank, score and known.

        A known fact is one in any split of the graph.
        """
        if (head is None) == (tail is None):
            raise ModelError("Give a head, to predict its tails, or a tail, to predict its heads, but not both.")
        graph, names = self.graph, tail if head is None else head
        given = self._entities([names] if isinstance(names, str) or not np.iterable(names) else list(names))
        asked = graph.relation(relation)
        if asked not in graph.train[:, 1]:
            note(f"No training fact has the relation {relation!r}, so its answers are arbitrary.")
        asked += len(graph.relations) if head is None else 0
        self._check_types(given, asked)
        found: list[tuple[str, str, int, float, bool]] = []
        with torch_job("cpu", threads, 0), torch.no_grad():
            for chunk in np.array_split(given, 1 + len(given) * len(graph.entities) // CELLS):
                relations = np.full(len(chunk), asked)
                scores = self._scorer(torch.from_numpy(chunk), torch.from_numpy(relations)).numpy()
                known = np.zeros(scores.shape, bool)
                known[graph.known.of(chunk, relations)] = True
                fitting = graph.fitting(relations)
                allowed = (known & include_known) | (~known if fitting is None else ~known & fitting)
                for row, entity in enumerate(chunk):
                    for rank, other in enumerate(_best(scores[row], allowed[row], top), 1):
                        pair = graph.entities[entity], graph.entities[other]
                        found.append((*pair, rank, float(scores[row, other]), bool(known[row, other])))
        ends = ["tail", "head"] if head is None else ["head", "tail"]
        frame = pd.DataFrame(found, columns=[*ends, "rank", "score", "known"]).assign(relation=relation)
        return frame[["head", "relation", "tail", "rank", "score", "known"]]

    def query(self, text: str, top: int = 10, *, threads: int | None = None) -> pd.DataFrame:
        """A query's known answers, then the likeliest others: entity, known, rank and score."""
        with torch_job("cpu", threads, 0):
            return answer(self._scorer, self.graph, text, top)

    def nearest(self, entity: str, top: int = 10) -> pd.DataFrame:
        """The other entities, of the same type if there are types, by the cosine similarity of their vectors."""
        (position,), types = self._entities([entity]), self.graph.entity_types
        vectors = torch.nn.functional.normalize(self._vectors())
        similarity = (vectors @ vectors[position]).numpy()
        allowed = np.ones(len(vectors), bool) if types is None else types == types[position]
        allowed[position] = False
        best = _best(similarity, allowed, top)
        names = [self.graph.entities[other] for other in best]
        return pd.DataFrame({"entity": names, "rank": np.arange(len(best)) + 1, "similarity": similarity[best]})

    def embeddings(self) -> pd.DataFrame:
        """Each entity's name, its type if there are types, and its vector."""
        graph = self.graph
        types = {} if graph.entity_types is None else {"type": [graph.types[kind] for kind in graph.entity_types]}
        return pd.DataFrame({"entity": graph.entities, **types, "embedding": list(self._vectors().numpy().copy())})

    def evaluate(
        self,
        source: Graph | str | Path | None = None,
        *,
        queries: bool = False,
        device: str = "auto",
        threads: int | None = None,
    ) -> dict[str, Any]:
        """Score the validation and test facts of a source, or else of the model's own graph, and perhaps queries."""
        graph = self.graph if source is None else self._aligned(read(source))
        warn_about(graph)
        with torch_job(device, threads, 0) as where:
            try:
                card = scorecard(self._scorer.to(where), graph, where)
                if queries:
                    card["queries"] = query_scorecard(self._scorer, graph)
            finally:
                self._scorer.cpu()
        return Scorecard(model=self.name, graph=graph.sizes(), **card)

    def save(self, path: str | Path) -> None:
        graph = self.graph
        names = {"entities": list(graph.entities), "relations": list(graph.relations), "types": list(graph.types)}
        arrays = graph.splits | ({} if graph.entity_types is None else {"entity_types": graph.entity_types})
        files = {
            NAMES: json.dumps(names).encode(),
            FACTS: safetensors.torch.save({name: torch.from_numpy(array.copy()) for name, array in arrays.items()}),
            WEIGHTS: safetensors.torch.save(self._scorer.state_dict()),
        }
        content = {"model": self.name, "settings": self._settings, "results": self.metrics, "notes": self.notes}
        write_files(path, Manifest, content, files, writer=f"reldl {__version__}")

    def _vectors(self) -> torch.Tensor:
        with torch.no_grad():
            return self._scorer.vectors().detach()

    def _entities(self, names: Sequence[Any]) -> Ids:
        positions = np.array([self.graph.entity(name) for name in dict.fromkeys(names)], np.int64)
        if len(untrained := positions[~np.isin(positions, self.graph.train[:, [0, 2]])]):
            names = [repr(self.graph.entities[position]) for position in untrained]
            note(f"No training fact names {listed(names)}, so the model knows nothing about it.")
        return positions

    def _check_types(self, given: Ids, asked: int) -> None:
        """An entity at the wrong end of a relation would get answers that look like any others."""
        graph, count = self.graph, len(self.graph.relations)
        if graph.entity_types is None:
            return
        starts = graph.tail_types[(asked + count) % (2 * count)]
        if len(wrong := given[~starts[graph.entity_types[given]]]):
            end, other = ("head", "tail") if asked < count else ("tail", "head")
            turn = f" Give it as the {other}." if graph.tail_types[asked, graph.entity_types[wrong[0]]] else ""
            raise ModelError(
                f"The {end}s of {graph.relations[asked % count]!r} are of the type "
                f"{' or '.join(compress(graph.types, starts))}, and {graph.entities[wrong[0]]!r} is not.{turn}"
            )

    def _aligned(self, given: Graph) -> Graph:
        """Another graph in this model's terms. What the model learned from is training there too, never held out."""
        ours, aligned = self.graph, given.in_terms_of(self.graph)
        total = len(given.valid) + len(given.test)
        if lost := total - len(aligned.valid) - len(aligned.test):
            held_out = np.concatenate([given.valid, given.test])
            kind, known = "entity", ours.entities
            if not (new := {given.entities[at] for at in np.unique(held_out[:, [0, 2]])} - set(known)):
                kind, known = "relation", ours.relations
                new = {given.relations[at] for at in np.unique(held_out[:, 1])} - set(known)
            cause = f"The model has no {kind} {min(new)!r}. {suggest(min(new), known)}"
            if not len(aligned.test):
                same = " Read the database with the folds and tables that training had." * bool(ours.types)
                raise ModelError(f"No test fact can be scored. {cause}{same}")
            note(f"{lost:,} of {total:,} validation and test facts hold unknown names, and are left out. {cause}")
        learned = ours.train[~_among(ours.train, aligned.train)]
        valid, test = (facts[~_among(facts, learned)] for facts in (aligned.valid, aligned.test))
        if lost := len(aligned.valid) + len(aligned.test) - len(valid) - len(test):
            cause = f"The model learned from {lost:,} of the {total:,} validation and test facts of this source"
            advice = "To score its own, give no source, or the split and seed that training had."
            if not len(test):
                raise ModelError(f"{cause}, which leaves none to test. {advice}")
            note(f"{cause}, so those are left out. {advice}")
        return replace(
            aligned, train=np.unique(np.concatenate([aligned.train, learned]), axis=0), valid=valid, test=test
        )


def load(path: str | Path) -> Model:
    """Open a folder that `Model.save` or `reldl kg train` wrote."""
    manifest, files = read_files(path, Manifest)
    try:
        arrays: dict[str, Any] = {name: tensor.numpy() for name, tensor in safetensors.torch.load(files[FACTS]).items()}
        graph = Graph(**json.loads(files[NAMES]), **arrays)
        with torch.random.fork_rng(devices=[]):
            scorer = scorer_class(manifest.model)(len(graph.entities), 2 * len(graph.relations), manifest.settings.dim)
        scorer.load_state_dict(safetensors.torch.load(files[WEIGHTS]))
    except (KeyError, RuntimeError):
        raise damaged(path, "its files do not fit its manifest") from None
    return Model(manifest.model, scorer.eval(), graph, manifest.settings, manifest.results, manifest.notes)


def _among(facts: Ids, others: Ids) -> np.ndarray:
    return pd.MultiIndex.from_arrays(list(facts.T)).isin(pd.MultiIndex.from_arrays(list(others.T)))


def _best(scores: np.ndarray, allowed: np.ndarray, top: int) -> Ids:
    """The allowed positions with the highest scores, best first. Ties go by position."""
    if top < 1:
        raise ModelError(f"top must be at least 1, not {top}.")
    positions = np.flatnonzero(allowed)
    if len(positions) > top:
        positions = positions[scores[positions] >= np.partition(scores[positions], -top)[-top]]
    return positions[np.argsort(-scores[positions], kind="stable")[:top]]
