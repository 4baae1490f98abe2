"""Seeds a second of reldl's temporal neighbour sampler, beside pyg-lib's.

python benchmarks/samplers.py DATASET TASK --reference-python PYTHON [--seconds 3]

Both sample the whole database from the task's training rows, in the same shuffled batches, and return disjoint
subgraphs without features. Threads take whole batches. The nodes and edges for each seed show that the work is equal.
"""

import argparse
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd

FAN_OUT, BATCH = [128, 64], 512
STRATEGIES, THREADS = ("uniform", "latest"), (1, 2)


def reldl_samplers(dataset, task_name):
    """The number of seeds, and for each strategy a function from some of their positions to (nodes, edges)."""
    import reldl
    from reldl.benchmarks.relbench import load_benchmark
    from reldl.graph.graph import TemporalGraph
    from reldl.graph.neighbors import NeighborSampler

    task = load_benchmark(dataset, task_name, reldl.connect(dataset, threads=1)).task
    graph, train = TemporalGraph(task.db), task.splits.train
    train = train[np.lexsort((task.db.keys(task.entity, train.rows).iloc[:, 0], train.cutoffs))]

    def sampling(strategy):
        sampler = NeighborSampler(graph, FAN_OUT, strategy)

        def sample(batch):
            found = sampler.sample(task.entity, train.rows[batch], train.cutoffs[batch])
            return sum(map(len, found.rows.values())), sum(len(ends[0]) for ends in found.edges.values())

        return sample

    return len(train), sampling


def pyg_lib_samplers(dataset, task_name):
    import relbench
    import torch
    import torch_geometric.typing
    from torch_geometric.data import HeteroData
    from torch_geometric.sampler import NeighborSampler, NodeSamplerInput

    assert torch_geometric.typing.WITH_PYG_LIB, "this environment lacks pyg-lib"
    torch.set_num_threads(1)

    def times(column):
        return torch.tensor(pd.to_datetime(column).dt.as_unit("us").astype("int64").to_numpy())

    task, graph = relbench.load_dataset(dataset).load_task(task_name), HeteroData()
    for name, table in task.get_db(upto_test_timestamp=False).table_dict.items():
        graph[name].num_nodes = len(table.df)
        if table.time_col:
            graph[name].time = times(table.df[table.time_col])
        for column, parent in table.fkey_col_to_pkey_table.items():
            keys = table.df[column].reset_index(drop=True).dropna()
            edges = torch.tensor(np.stack([keys.index, keys.astype("int64")]))
            graph[name, column, parent].edge_index = edges
            graph[parent, f"rev_{column}", name].edge_index = edges.flip(0)
    train = task.get_table("train").df.sort_values([task.time_col, task.entity_col])
    rows, cutoffs = torch.tensor(train[task.entity_col].to_numpy("int64")), times(train[task.time_col])

    def sampling(strategy):
        named = "last" if strategy == "latest" else strategy
        sampler = NeighborSampler(graph, FAN_OUT, time_attr="time", temporal_strategy=named)

        def sample(batch):
            found = sampler.sample_from_nodes(NodeSamplerInput(None, rows[batch], cutoffs[batch], task.entity_table))
            return sum(map(len, found.node.values())), sum(map(len, found.row.values()))

        return sample

    return len(train), sampling


def measure(sample, seeds, threads, seconds):
    """Whole passes over the seeds, after one that warms up and counts."""
    batches = np.split(np.random.default_rng(0).permutation(seeds), range(BATCH, seeds, BATCH))
    with ThreadPoolExecutor(threads) as pool:
        nodes, edges = np.sum(list(pool.map(sample, batches)), axis=0) / seeds
        done, wall, cpu = 0, time.perf_counter(), time.process_time()
        while time.process_time() - cpu < seconds:
            list(pool.map(sample, batches))
            done += seeds
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    return {"cpu": done / cpu, "wall": done / wall, "nodes": nodes, "edges": edges}


def compare(options):
    results = {}
    for side, python in (("pyg-lib", options.reference_python), ("reldl", sys.executable)):
        command = [python, __file__, options.dataset, options.task, "--side", side, "--seconds", str(options.seconds)]
        results[side] = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    print("strategy  threads  sampler  seeds a CPU second  seeds a second  nodes a seed  edges a seed  times pyg-lib's")
    for strategy in STRATEGIES:
        for threads in THREADS:
            theirs = results["pyg-lib"][f"{strategy} {threads}"]
            for side, measured in results.items():
                row = measured[f"{strategy} {threads}"]
                ratios = f"{row['cpu'] / theirs['cpu']:.1f} by CPU, {row['wall'] / theirs['wall']:.1f} by the clock"
                print(
                    f"{strategy:8}  {threads:7}  {side:7}  {row['cpu']:18,.0f}  {row['wall']:14,.0f}  "
                    f"{row['nodes']:12.1f}  {row['edges']:12.1f}  {ratios if side == 'reldl' else ''}".rstrip()
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset")
    parser.add_argument("task")
    parser.add_argument("--seconds", type=float, default=3, help="CPU time for each row of the table")
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("--reference-python", help="the Python of the reference's environment")
    which.add_argument("--side", choices=("pyg-lib", "reldl"), help="measure one sampler, and print JSON")
    options = parser.parse_args()
    if not options.side:
        compare(options)
        return
    seeds, sampling = (reldl_samplers if options.side == "reldl" else pyg_lib_samplers)(options.dataset, options.task)
    results = {}
    for strategy in STRATEGIES:
        sample = sampling(strategy)
        results |= {f"{strategy} {threads}": measure(sample, seeds, threads, options.seconds) for threads in THREADS}
    print(json.dumps(results))


if __name__ == "__main__":
    main()
