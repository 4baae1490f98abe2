"""Accuracy and speed of graph embeddings, kernels and centralities.

python benchmarks/graphs.py cora FOLDER     node2vec with a linear model (tables: papers, citations)
python benchmarks/graphs.py mutag FOLDER    graph kernels with an SVM (tables: molecules, atoms, bonds)
python benchmarks/graphs.py large FILE      walks and PageRank on a synthetic edge list, written to FILE if absent
python benchmarks/graphs.py peer            node measures beside NetworkX's, on a synthetic graph

Times are CPU seconds.
"""

import argparse
import resource
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

import reldl
from reldl import analytics


@contextmanager
def timed(title):
    start = time.process_time()
    yield
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{title}: {time.process_time() - start:.2f} s, peak so far {peak:.2f} GB", flush=True)


def cora(folder):
    """p, q and the penalty are chosen by the mean validation accuracy of three seeds."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import normalize

    view, scores = analytics.view(folder, "citations"), []
    papers = view.keys.merge(pd.read_parquet(folder / "papers.parquet"))
    train, val, test = (papers["split"].eq(name).to_numpy() for name in ("train", "val", "test"))
    for p, q in ((1, 1), (1, 0.5)):
        for seed in range(3):
            with timed(f"p={p} q={q} seed={seed}"):
                table = analytics.node_embeddings(view, p=p, q=q, seed=seed)
            vectors = normalize(table.filter(like="embedding_").to_numpy())
            for penalty in (0.1, 1, 10):
                model = LogisticRegression(C=penalty, max_iter=1000).fit(vectors[train], papers["topic"][train])
                right = (model.predict(vectors) == papers["topic"]).to_numpy()
                scores.append({"p": p, "q": q, "C": penalty, "val": right[val].mean(), "test": right[test].mean()})
    means = pd.DataFrame(scores).groupby(["p", "q", "C"]).agg(["mean", "std"])
    print(means.loc[[means["val", "mean"].idxmax()]].round(3))


def mutag(folder):
    """Ten folds for each of three seeds. Five folds within each training part choose the rounds and the penalty."""
    from sklearn.model_selection import StratifiedKFold
    from sklearn.svm import SVC

    view = analytics.view(folder, "bonds")
    labels = pd.read_csv(folder / "molecules.csv", index_col="molecule_id")["mutagenic"]
    choices = {
        "wl": [analytics.graph_kernel(view, node_label="element", rounds=rounds) for rounds in (1, 2, 3, 5)],
        "graphlet": [analytics.graph_kernel(view, "graphlet")],
    }
    y = labels[choices["wl"][0].index].to_numpy()

    def accuracy(kernel, penalty, train, test):
        model = SVC(C=penalty, kernel="precomputed").fit(kernel[np.ix_(train, train)], y[train])
        return np.mean(model.predict(kernel[np.ix_(test, train)]) == y[test])

    for name, kernels in choices.items():
        settings, means = [(kernel.to_numpy(), penalty) for kernel in kernels for penalty in (1, 10, 100, 1000)], []
        for seed in range(3):
            scores = []
            for train, test in StratifiedKFold(10, shuffle=True, random_state=seed).split(y, y):
                inner = list(StratifiedKFold(5, shuffle=True, random_state=seed).split(train, y[train]))
                within = [np.mean([accuracy(*each, train[a], train[b]) for a, b in inner]) for each in settings]
                scores.append(accuracy(*settings[np.argmax(within)], train, test))
            means.append(np.mean(scores))
        print(f"{name}: {np.mean(means):.3f} (by seed: {np.round(means, 3)})")


def synthetic(nodes, edges):
    """Sources are uniform and targets skewed, so that there are hubs."""
    rng = np.random.default_rng(0)
    targets = rng.permutation(nodes)[(rng.random(edges) ** 2 * nodes).astype(int)]
    return pd.DataFrame({"source": rng.integers(nodes, size=edges), "target": targets})


def large(path):
    from reldl.analytics.embedding.walks import random_walks

    if not path.exists():
        synthetic(1_000_000, 10_000_000).to_parquet(path)
    with timed("read, infer the schema and take the view"):
        view = analytics.view(reldl.connect(path, threads=1), path.stem)
    print(view)
    with timed("PageRank"):
        analytics.node_features(view, "pagerank")
    with timed("10 walks of 40 nodes from each node, p=1, q=0.5"):
        print(f"{sum(batch.size for batch in random_walks(view.adjacency, 10, 40, q=0.5)):,} steps")


def peer(_):
    import networkx as nx

    view = analytics.view({"edges": synthetic(1000, 10_000)}, "edges")
    graph = view.to_networkx()
    analytics.node_features(view)  # compiles
    for name, theirs in {
        "betweenness": nx.betweenness_centrality,
        "clustering": nx.clustering,
        "community": nx.community.louvain_communities,
    }.items():
        with timed(f"{name}, reldl"):
            analytics.node_features(view, name)
        with timed(f"{name}, NetworkX"):
            theirs(graph)


if __name__ == "__main__":
    runs = {run.__name__: run for run in (cora, mutag, large, peer)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", choices=runs)
    parser.add_argument("path", type=Path, nargs="?")
    arguments = parser.parse_args()
    runs[arguments.run](arguments.path)
