"""Hides a fifth of the genres of Chinook's tracks, and recovers them from the rest of the database.

python benchmarks/kg_genres.py Chinook_Sqlite.sqlite
"""

import sys
import time
from dataclasses import replace

import numpy as np

from reldl import kg


def main() -> None:
    whole = kg.read(sys.argv[1], threads=1)
    facts, genre = np.concatenate(list(whole.splits.values())), whole.relation("Track.GenreId")
    genres = np.random.default_rng(0).permutation(np.flatnonzero(facts[:, 1] == genre))
    valid, test = np.split(genres[: len(genres) // 10 * 2], 2)
    graph = replace(whole, train=np.delete(facts, [*valid, *test], axis=0), valid=facts[valid], test=facts[test])

    start = time.process_time()
    model = kg.fit(graph, config={"dim": 64, "epochs": 30}, threads=1)
    tracks, truth = ([graph.entities[entity] for entity in facts[test, end]] for end in (0, 2))
    found = model.predict(head=tracks, relation="Track.GenreId", top=1, include_known=True)["tail"]
    commonest = np.bincount(graph.train[graph.train[:, 1] == genre, 2]).argmax()
    print(f"{graph}, {time.process_time() - start:.0f} CPU s")
    print(f"Genres right: complex {np.mean(found == truth):.3f}, frequency {np.mean(facts[test, 2] == commonest):.3f}")


if __name__ == "__main__":
    main()
