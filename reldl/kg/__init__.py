"""Knowledge graphs: learn embeddings of (head, relation, tail) facts, and complete the missing ones.

The names in `__all__` are the public interface. They load on first use.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "read": "reldl.kg.source",
    "fit": "reldl.kg.fitting",
    "load": "reldl.kg.model",
    "Graph": "reldl.kg.graph",
    "Model": "reldl.kg.model",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'reldl.kg' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
