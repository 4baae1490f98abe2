"""Text columns read by a pretrained sentence-transformers model."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import BaseModel

from reldl.errors import ModelError
from reldl.inputs.text_cache import TextCache
from reldl.notes import progress

COMPONENTS = 64
FIT_TEXTS = 10_000
CHUNK = 512
"""Texts are embedded and cached this many at a time, so an interrupted run keeps its work."""


class SentenceEncoder(BaseModel):
    """A text's embedding along the main axes of the training texts' embeddings, and that it is there."""

    kind: Literal["sentence"] = "sentence"
    model: str
    weights: str
    """A digest. A name can come to stand for other weights, whose embeddings would mean nothing to the network."""
    center: list[float]
    axes: list[list[float]]

    @classmethod
    def fit(cls, values: pa.Array, model: str) -> Self | None:
        texts = values.drop_null().unique().to_pylist()
        if not texts:
            return None
        weights = load_text_model(model)[1]
        some = texts[:: -(-len(texts) // FIT_TEXTS)]
        vectors = np.concatenate(list(embeddings(model, weights, some)))
        center = vectors.mean(axis=0)
        _, sizes, axes = np.linalg.svd(vectors - center, full_matrices=False)
        axes = axes[: min(COMPONENTS, (sizes > 1e-6 * sizes[0]).sum())]
        spread = ((vectors - center) @ axes.T).std() if len(axes) else 1.0
        return cls(model=model, weights=weights, center=center.tolist(), axes=(axes / spread).round(6).tolist())

    @property
    def width(self) -> int:
        return len(self.axes) + 1

    def dense(self, values: pa.Array) -> NDArray[np.float32]:
        distinct, axes = values.dictionary_encode(), np.reshape(self.axes, (-1, len(self.center)))
        parts = [
            np.column_stack([((chunk - self.center) @ axes.T).clip(-8, 8), np.full(len(chunk), 0.5)]).astype(np.float32)
            for chunk in embeddings(self.model, self.weights, distinct.dictionary.to_pylist())
        ]
        rows = np.concatenate([*parts, np.zeros((1, self.width), dtype=np.float32)])
        return rows[np.asarray(distinct.indices.fill_null(len(distinct.dictionary)))]


def embeddings(name: str, weights: str, texts: Sequence[str]) -> Iterator[NDArray[np.float64]]:
    """[texts, dimensions], in chunks. The model is loaded only if the cache lacks a text.

    In single precision, an embedding's last bits depend on its batch. It is computed in double precision and
    rounded to half, so that it is the same whatever was embedded with it, and whether or not it was cached.
    """
    cache = TextCache(f"{name} {weights}")
    with progress("Reading texts", len(texts)) as update:
        for start in range(0, len(texts), CHUNK):
            chunk = texts[start : start + CHUNK]
            found = cache.get(chunk)
            if missing := [text for text in chunk if text not in found]:
                model, loaded = load_text_model(name)
                if loaded != weights:
                    raise ModelError(
                        f"The text model {name} has other weights than it had in training. "
                        "Put the earlier ones back, or train again."
                    )
                vectors = model.encode(missing, normalize_embeddings=True, show_progress_bar=False)
                fresh = dict(zip(missing, vectors.astype(np.float16), strict=True))
                cache.put(fresh)
                found |= fresh
            update(start + len(chunk), "")
            yield np.array([found[text] for text in chunk], dtype=np.float64)


@lru_cache(maxsize=1)
def load_text_model(name: str) -> tuple[Any, str]:
    """A model from the Hugging Face hub or a folder, and a digest of its weights. No code of its own is run."""
    try:
        library, logging = import_module("sentence_transformers"), import_module("transformers.utils.logging")
    except ImportError:
        raise ModelError(f"The text model {name} needs an extra: pip install 'reldl[text]'.") from None
    bars = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        where = str(Path(name).expanduser()) if name.startswith("~") else name
        model = library.SentenceTransformer(where, device="cpu", trust_remote_code=False)
    except Exception as error:  # the hub's client, the file readers and the model's classes each have their own
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise ModelError(
            f"Cannot load the text model {name}: {cause}. `text_model` takes a folder, or a name on the Hugging Face "
            "hub, such as sentence-transformers/all-MiniLM-L6-v2."
        ) from error
    finally:
        if bars:
            logging.enable_progress_bar()
    digest = hashlib.sha256()
    for weight in model.double().parameters():
        digest.update(weight.detach().float().contiguous().numpy())
    return model, digest.hexdigest()
