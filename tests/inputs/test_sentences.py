import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

import reldl
from reldl.errors import ModelError
from reldl.inputs import sentences
from reldl.inputs.sentences import SentenceEncoder, embeddings, load_text_model
from reldl.inputs.text_cache import FILE, TextCache
from reldl.models import gnn
from reldl.notes import collecting

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
VECTOR = np.array([0.5, -1], dtype=np.float16)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RELDL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "texts" / FILE


@pytest.fixture(scope="module")
def weights():
    try:
        return load_text_model(MODEL)[1]
    except ModelError as error:
        pytest.skip(f"the text model cannot be fetched: {error}")


def reviews():
    """Synthetic. The last 80 rows, the test split, share no word with the others."""

    def worded(things, bad, good, rows):
        texts = [(f"{word} {thing}", word in bad.split()) for thing, word in product(things, f"{bad} {good}".split())]
        return [texts[i] for i in np.random.default_rng(0).permutation(rows) % len(texts)]

    bad, good = "terrible awful bad poor disappointing nasty", "great excellent good lovely amazing perfect"
    seen = worded(["service", "food", "staff"], bad, good, 320)
    unseen = worded(["meal", "waiter"], "horrible dreadful lousy worst", "wonderful superb fantastic delightful", 80)
    frame = pd.DataFrame(seen + unseen, columns=["body", "refunded"]).rename_axis("id").reset_index()
    frame["at"] = pd.date_range("2024-01-01 12:00", periods=400, freq="6h")
    return reldl.connect({"reviews": frame}, schema={"tables": {"reviews": {"columns": {"body": "text"}}}}), frame["at"]


def test_a_text_model_reads_wording_that_training_never_saw(weights, tmp_path, cache, monkeypatch):
    monkeypatch.setattr(gnn, "MAX_ROUNDS", 3)
    (db, times), query = reviews(), "PREDICT reviews.refunded FOR EACH reviews.id"
    options = {"val_at": times[240], "test_at": times[320], "threads": 1}
    assert reldl.fit(db, query, "gnn-plain", **options).metrics["test"]["roc_auc"] < 0.7
    model = reldl.fit(db, query, "gnn-plain", config={"text_model": MODEL}, **options)
    assert model.metrics["test"]["roc_auc"] > 0.95

    expected = model.predict(db, entities=[390, 3])
    model.save(tmp_path / "model")
    cache.unlink()
    assert_frame_equal(reldl.load(tmp_path / "model").predict(db, entities=[390, 3]), expected, check_exact=True)
    monkeypatch.setattr(sentences, "load_text_model", None)  # now the cache has every text
    assert_frame_equal(reldl.load(tmp_path / "model").predict(db, entities=[390, 3]), expected, check_exact=True)


def test_an_embedding_does_not_depend_on_its_batch(weights, cache):
    texts = ["", "late", "Größe 東京", "the parcel came late and it was wet " * 6, *(f"order {i}" for i in range(8))]
    together = np.concatenate(list(embeddings(MODEL, weights, texts)))
    cache.unlink()
    assert np.array_equal(together, [next(embeddings(MODEL, weights, [text]))[0] for text in texts])


def test_nulls_are_zeros_and_other_weights_are_refused(weights):
    encoder = SentenceEncoder.fit(pa.array(["same", None, "same"]), MODEL)
    assert encoder.dense(pa.array(["new", None])).tolist() == [[0.5], [0]]
    assert encoder.dense(pa.array([], pa.string())).shape == (0, 1)
    with pytest.raises(ModelError, match="other weights"):
        encoder.model_copy(update={"weights": "0"}).dense(pa.array(["same"]))


def test_a_folder_without_a_model_is_named(weights, tmp_path):
    with pytest.raises(ModelError, match="Cannot load the text model"):
        load_text_model(str(tmp_path))


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(ModelError, match=r"pip install 'reldl\[text\]'"):
        load_text_model("any")


def test_the_cache_is_private_and_keyed_by_model_and_text(cache):
    TextCache("a").put({"a secret": VECTOR})
    assert {k: v.tolist() for k, v in TextCache("a").get(["a secret", "other"]).items()} == {"a secret": [0.5, -1]}
    assert TextCache("b").get(["a secret"]) == {}
    assert cache.parent.stat().st_mode & 0o077 == 0
    assert b"secret" not in cache.read_bytes()


def test_runs_at_once_lose_nothing():
    def run(start):
        for i in range(start, start + 10):
            TextCache("a").put({str(i): VECTOR * i})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, range(0, 20, 5)))
    assert [v[1] for v in TextCache("a").get(list(map(str, range(25)))).values()] == [-i for i in range(25)]


def test_a_damaged_cache_acts_as_empty_and_says_so(cache):
    cache.parent.mkdir(parents=True)
    cache.write_bytes(b"not a database" * 100)
    with collecting() as notes:
        TextCache("a").put({"text": VECTOR})
        assert TextCache("a").get(["text"]) == {}
    assert "RELDL_CACHE" in notes[0]
