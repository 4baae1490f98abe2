"""How much memory a job may take, and whether it can fit. Mapped files do not count: the system pages them out."""

import math
import os
import re
import shutil

from reldl import cache
from reldl.errors import SourceError

GB = 10**9
LEAST = GB
"""For Python, torch and the training examples' aggregates."""
BYTES_A_ROW = 40
"""Building an index holds a few arrays as long as the largest table."""
DISK_BYTES_A_ROW = 100
_UNITS = {"m": 10**6, "g": GB, "t": 1000 * GB}


def parse_memory(given: str | float | None) -> int | None:
    """`8GB`, `500 MB`, or a number of bytes."""
    if given is None:
        return None
    match = re.fullmatch(r"\s*(\d+\.?\d*)\s*([mgt])(?:i?b)?\s*", str(given).lower())
    size = float(match[1]) * _UNITS[match[2]] if match else 0 if isinstance(given, str) else given
    if not LEAST <= size < math.inf:
        raise SourceError(f"Cannot work with --memory {given}. Give {LEAST // GB}GB or more, such as 8GB.")
    return int(size)


def query_memory(limit: int | None) -> int:
    """DuckDB's part. Past it, queries spill to disk."""
    return int(0.35 * limit if limit else max(0.35 * min(_installed(), 8 * GB), 0.125 * _installed()))


def check_fits(table: str, rows: int, limit: int | None) -> None:
    """Refuse to index a table if memory or the disk would run out along the way."""
    if (needed := (LEAST / 2 + BYTES_A_ROW * rows) / 0.65) > (limit or _installed()):
        fix = f"--memory allows {limit / GB:.1f} GB. Raise it" if limit else "the machine has less. Use a larger one"
        raise SourceError(
            f"Indexing {table} ({rows:,} rows) takes about {needed / GB:.1f} GB of memory, and {fix}, or leave the "
            "table out with --exclude."
        )
    if (needed := DISK_BYTES_A_ROW * rows) > (free := shutil.disk_usage(cache.home()).free):
        raise cache.unusable(f"indexing {table} takes about {needed / GB:.1f} GB, and {free / GB:.1f} GB is free")


def _installed() -> float:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else 16 * GB
