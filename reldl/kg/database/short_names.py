"""Finds a row by its key or its label alone, where its name has both."""

import re
from collections.abc import Iterable

from reldl.errors import ModelError, listed


def full_name(short: str, names: Iterable[str], types: Iterable[str]) -> str:
    """`Genre:1 (Rock)` for `Genre:1`, or else for `Genre:rock`. What stands for no row is returned as it is."""
    table = max((kind for kind in types if short.startswith(f"{kind}:")), key=len, default=None)
    if table is None:
        return short
    rows = [name for name in names if name.startswith(f"{table}:")]
    label = re.compile(rf'(?:[^("]|"[^"]*")* \({re.escape(short[len(table) + 1 :].strip())}\)', re.IGNORECASE)
    meant = [name for name in rows if name.startswith(f"{short} (")]
    meant = meant or [name for name in rows if label.fullmatch(name, len(table) + 1)]
    if len(meant) > 1:
        raise ModelError(f"Several rows are called {short!r}: {listed(meant)}. Give the key in place of the label.")
    return meant[0] if meant else short
