"""RelBench's reference GNN with its published settings, assembled from the `relbench` package's own parts.

REFERENCE_PYTHON benchmarks/reference.py DATASET TASK

It runs in an environment of its own (docs/benchmarks.md), and prints its scores as one JSON object. The database stops
at the data set's test time, so the test score is a frozen one.
"""

import argparse
import copy
import itertools
import json
import sys
import time

import pandas as pd
import relbench
import torch
from relbench.base import TaskType
from relbench.modeling.graph import get_node_train_table_input, make_pkey_fkey_graph
from relbench.modeling.nn import HeteroEncoder, HeteroGraphSAGE, HeteroTemporalEncoder
from relbench.modeling.utils import get_stype_proposal
from sentence_transformers import SentenceTransformer
from sklearn.metrics import mean_absolute_error, roc_auc_score
from torch_frame.config import TextEmbedderConfig
from torch_geometric import seed_everything
from torch_geometric.loader import NeighborLoader

CHANNELS, FAN_OUT, BATCH, LEARNING_RATE, EPOCHS = 128, [128, 64], 512, 0.005, 10
TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


class Network(torch.nn.Module):
    def __init__(self, graph, statistics, entity):
        super().__init__()
        self.entity = entity
        columns = {table: graph[table].tf.col_names_dict for table in graph.node_types}
        self.rows = HeteroEncoder(CHANNELS, columns, statistics)
        self.ages = HeteroTemporalEncoder(list(graph.time_dict), CHANNELS)
        self.layers = HeteroGraphSAGE(graph.node_types, graph.edge_types, CHANNELS, "sum", len(FAN_OUT))
        self.head = torch.nn.Linear(CHANNELS, 1)

    def forward(self, batch):
        cutoffs = batch[self.entity].seed_time
        ages = self.ages(cutoffs, batch.time_dict, batch.batch_dict)
        states = {table: state + ages.get(table, 0) for table, state in self.rows(batch.tf_dict).items()}
        return self.head(self.layers(states, batch.edge_index_dict)[self.entity][: len(cutoffs)]).squeeze(1)


def in_nanoseconds(table):
    """`relbench` reads a timestamp's integer as nanoseconds, whatever its unit."""
    for name, column in table.df.items():
        if pd.api.types.is_datetime64_any_dtype(column):
            table.df[name] = column.dt.as_unit("ns")
    return table


def graph_of(task):
    db = task.get_db()
    for table in db.table_dict.values():
        in_nanoseconds(table)
    encoder = SentenceTransformer(TEXT_MODEL, device="cpu")
    text = TextEmbedderConfig(lambda texts: torch.from_numpy(encoder.encode(list(map(str, texts)))), batch_size=256)
    return make_pkey_fkey_graph(db, get_stype_proposal(db), text)


def loader_of(graph, task, table, shuffle):
    seeds = get_node_train_table_input(table, task)
    return NeighborLoader(
        graph,
        FAN_OUT,
        input_nodes=seeds.nodes,
        input_time=seeds.time,
        transform=seeds.transform,
        time_attr="time",
        temporal_strategy="uniform",
        batch_size=BATCH,
        shuffle=shuffle,
    )


def run(dataset, task_name, epochs, batches):
    task = relbench.load_dataset(dataset).load_task(task_name)
    if task.task_type not in (TaskType.BINARY_CLASSIFICATION, TaskType.REGRESSION) or task.kind != "forecast":
        sys.exit("This driver runs binary and regression forecasts.")
    binary = task.task_type is TaskType.BINARY_CLASSIFICATION
    metric, measure, sign = ("roc_auc", roc_auc_score, 1) if binary else ("mae", mean_absolute_error, -1)
    loss = torch.nn.BCEWithLogitsLoss() if binary else torch.nn.L1Loss()

    graph, statistics = graph_of(task)
    tables = {split: in_nanoseconds(task.get_table(split, False)) for split in ("train", "val", "test")}
    loaders = {split: loader_of(graph, task, table, split == "train") for split, table in tables.items()}
    network = Network(graph, statistics, task.entity_table)
    optimizer = torch.optim.Adam(network.parameters(), LEARNING_RATE)
    low, high = tables["train"].df[task.target_col].astype(float).quantile([0.02, 0.98])

    @torch.no_grad()
    def score(split):
        network.eval()
        outputs = torch.cat([network(batch) for batch in loaders[split]])
        return float(measure(tables[split].df[task.target_col], outputs if binary else outputs.clamp(low, high)))

    best, weights = None, None
    for epoch in range(1, epochs + 1):
        network.train()
        for batch in itertools.islice(loaders["train"], batches):
            optimizer.zero_grad()
            loss(network(batch), batch[task.entity_table].y.float()).backward()
            optimizer.step()
        val = score("val")
        print(f"Epoch {epoch}: val {metric} {val:.4f}, {time.process_time():.0f} CPU seconds", file=sys.stderr)
        if best is None or sign * val > sign * best:
            best, weights = val, copy.deepcopy(network.state_dict())
    network.load_state_dict(weights)
    return {"metrics": {"val": {metric: best}, "test": {metric: score("test")}}, "history": "frozen", "epochs": epochs}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset")
    parser.add_argument("task")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--epochs", type=int, default=EPOCHS)
    parser.add_argument("--batches", type=int, help="stop each epoch early, to check an installation")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    seed_everything(options.seed)
    print(json.dumps(run(options.dataset, options.task, options.epochs, options.batches)))
