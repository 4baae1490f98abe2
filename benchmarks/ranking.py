"""Time and memory to rank a catalogue for every customer of a synthetic shop.

    python benchmarks/ranking.py [--customers 100000] [--items 100000] [--model auto]

It trains on a tenth of the customers, then scores them all in a new process. Beside that it times the dense search
that embedding models use, over all pairs, and `torch.topk` on blocks of the same vectors.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import reldl
from reldl.ranking.top import top_k

QUERY = "PREDICT LIST_DISTINCT(sales.product_id, 0, 14, days) RANK TOP 10 FOR EACH customers.id"


def write_shop(folder: Path, customers: int, items: int) -> None:
    """Twenty sales a customer, most of them in a favourite aisle, where a few products sell best."""
    rng, aisles = np.random.default_rng(0), max(items // 500, 1)
    who = rng.integers(0, customers, 20 * customers)
    aisle = np.where(rng.random(len(who)) < 0.7, who % aisles, rng.integers(0, aisles, len(who)))
    what = aisle + aisles * (rng.random(len(who)) ** 3 * (items // aisles)).astype(int)
    at = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 140 * 86400, len(who)), unit="s")
    folder.mkdir()
    products = pd.DataFrame({"id": range(items), "aisle": [f"aisle {i % aisles}" for i in range(items)]})
    products.to_parquet(folder / "products.parquet")
    pd.DataFrame({"id": range(customers)}).to_parquet(folder / "customers.parquet")
    pd.DataFrame({"customer_id": who, "product_id": what, "at": at}).to_parquet(folder / "sales.parquet")


def train(folder: Path, model: str, threads: int) -> None:
    fitted = reldl.fit(folder / "some", QUERY, model, threads=threads)
    fitted.save(folder / "model")


def predict(folder: Path, threads: int) -> None:
    start = time.monotonic()
    lists = reldl.load(folder / "model").predict(folder / "all", threads=threads)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{len(lists):,} places: {time.process_time():.0f} CPU s, {time.monotonic() - start:.0f} s, {peak:.2f} GB")


def search(customers: int, items: int, threads: int) -> None:
    import torch

    torch.set_num_threads(threads)
    rng = np.random.default_rng(0)
    left, right = (rng.standard_normal((count, 64), dtype=np.float32) for count in (customers, items))
    start = time.process_time()
    ours = top_k(left, right, np.arange(items), 10)
    print(f"dense search, 64 channels: {time.process_time() - start:.0f} CPU s")
    start, some = time.process_time(), torch.from_numpy(left[: max(customers // 20, 1)])
    theirs = torch.cat([(block @ torch.from_numpy(right).T).topk(10).indices for block in some.split(256)])
    seconds, same = (time.process_time() - start) * customers / len(some), theirs.numpy() == ours.items[: len(some)]
    print(f"torch.topk, scaled up from a twentieth: {seconds:.0f} CPU s, {same.mean():.2%} of places the same")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--customers", type=int, default=100_000)
    parser.add_argument("--items", type=int, default=100_000)
    parser.add_argument("--model", default="auto")
    parser.add_argument("--threads", type=int, default=1)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_shop(folder / "some", given.customers // 10, given.items)
        write_shop(folder / "all", given.customers, given.items)
        for step, *arguments in (
            (train, folder, given.model),
            (predict, folder),
            (search, given.customers, given.items),
        ):
            process = multiprocessing.get_context("spawn").Process(target=step, args=(*arguments, given.threads))
            process.start()
            process.join()
            if process.exitcode:
                raise SystemExit(process.exitcode)


if __name__ == "__main__":
    main()
