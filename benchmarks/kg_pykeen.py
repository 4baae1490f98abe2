"""PyKEEN's side of benchmarks/kg.py. It runs in an environment that has PyKEEN, and does not import reldl.

python benchmarks/kg_pykeen.py JOB.json
"""

import contextlib
import json
import logging
import sys
import time
from pathlib import Path

import numpy as np
import torch
from pykeen.evaluation import RankBasedEvaluator
from pykeen.losses import CrossEntropyLoss
from pykeen.models import ComplEx
from pykeen.regularizers import Regularizer
from pykeen.training import LCWATrainingLoop, TrainingCallback
from pykeen.triples import CoreTriplesFactory

METRIC = "both.realistic.inverse_harmonic_mean_rank"


class N3(Regularizer):
    """The cubed moduli of the vectors looked up. PyKEEN gives it the whole table when it scores all tails."""

    def forward(self, x):
        return (x.abs() ** 3).sum(-1).mean()


class PerFact(CrossEntropyLoss):
    """Every fact weighs the same, as in reldl and in the metric. PyKEEN's own loss weighs every question the same."""

    def process_lcwa_scores(self, predictions, labels, **_):
        return -(labels * predictions.log_softmax(-1)).sum() / labels.sum()


class Finished(Exception):
    pass


def mrr(model, facts, others):
    result = RankBasedEvaluator().evaluate(
        model, facts, batch_size=256, additional_filter_triples=others, use_tqdm=False
    )
    return result.get_metric(METRIC)


def evaluate(job, arrays, factory, train, valid, test):
    """Time PyKEEN's evaluator on reldl's embeddings."""
    model = ComplEx(triples_factory=factory, embedding_dim=job["dim"] // 2, random_seed=0)
    count = job["relations"]
    relations = arrays["relation"].reshape(2, count, -1).swapaxes(0, 1).reshape(2 * count, -1)  # r, r', s, s', ...
    for (table,), values in (
        (model.entity_representations, arrays["entity"]),
        (model.relation_representations, relations),
    ):
        next(table.parameters()).data.copy_(torch.from_numpy(values))
    seconds = []
    for _ in range(3):
        start = time.process_time()
        score = mrr(model, test, [train, valid])
        seconds.append(time.process_time() - start)
    return {"mrr": score, "seconds": min(seconds)}


def race(job, regularization, factory, train, valid, test):
    """Train until validation MRR reaches the goal, or the cap. Time spent on validation is not counted."""
    model = ComplEx(
        triples_factory=factory,
        embedding_dim=job["dim"] // 2,
        loss=PerFact(),
        regularizer=N3(weight=regularization),
        entity_initializer=lambda x: torch.nn.init.normal_(x, std=1e-3),
        relation_initializer=lambda x: torch.nn.init.normal_(x, std=1e-3),
        random_seed=0,
    )
    curve = []

    class Watch(TrainingCallback):
        spent, since = 0.0, None

        def pre_batch(self, **_):
            self.since = self.since or time.process_time()

        def post_epoch(self, epoch, epoch_loss, **_):
            self.spent, self.since = self.spent + time.process_time() - self.since, None
            if not curve or self.spent > min(1.15 * curve[-1][0], job["cap"]):
                curve.append([self.spent, mrr(model, valid, [train, test])])
                if curve[-1][1] >= job["goal"] or self.spent > job["cap"]:
                    raise Finished

    optimizer = torch.optim.Adagrad(model.get_grad_params(), lr=job["learning_rate"])
    loop = LCWATrainingLoop(
        model=model, triples_factory=factory, optimizer=optimizer, automatic_memory_optimization=False
    )
    with contextlib.suppress(Finished):
        loop.train(factory, num_epochs=10**4, batch_size=job["batch_size"], callbacks=Watch(), use_tqdm=False)
    return curve


def main():
    torch.set_num_threads(1)
    logging.disable(logging.WARNING)  # one at each evaluation, about memory on a CPU
    job = json.loads(Path(sys.argv[1]).read_text())
    arrays = np.load(job["arrays"])
    splits = [torch.from_numpy(arrays[split]) for split in ("train", "valid", "test")]
    factory = CoreTriplesFactory.create(splits[0], job["entities"], job["relations"], create_inverse_triples=True)
    evaluation = evaluate(job, arrays, factory, *splits)
    curves = [race(job, weight, factory, *splits) for weight in job["regularization"]]
    print(json.dumps({"evaluation": evaluation, "curves": curves}))


if __name__ == "__main__":
    main()
