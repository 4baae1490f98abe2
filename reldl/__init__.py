"""Deep learning on relational databases: from a one-line query to predictions.

The names in `__all__` and the module `reldl.pyg` are the public interface. They load on first use, so
that `import reldl` is instant and inspecting a database never loads torch.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "connect": "reldl.connectors.connect",
    "labels": "reldl.api",
    "features": "reldl.api",
    "audit": "reldl.api",
    "fit": "reldl.api",
    "load": "reldl.api",
    "Database": "reldl.database.database",
    "Model": "reldl.models.model",
    "Schema": "reldl.schemas.schema",
    "ReldlError": "reldl.errors",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'reldl' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
