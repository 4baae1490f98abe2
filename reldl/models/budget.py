"""A time budget, as users write it."""

import math
import re
import time

from reldl.errors import ModelError

_SECONDS = {"seconds": 1, "minutes": 60, "hours": 3600}
CLOSING_SECONDS = 2.0
"""Kept back for saving the results and ending the process."""


def deadline_after(budget: str | float | None) -> float:
    """When a budget that starts now runs out, on the clock of `time.monotonic`."""
    if budget is None:
        return math.inf
    match = re.fullmatch(r"\s*(\d+\.?\d*)\s*([a-z]*)\s*", str(budget).lower())
    units = [seconds for unit, seconds in _SECONDS.items() if match and unit.startswith(match[2] or "s")]
    if not match or not units or float(match[1]) == 0:
        raise ModelError(f"Cannot read the budget {budget!r}. Write a positive time, such as 90s, 10m or 2h.")
    seconds = float(match[1]) * units[0]
    return time.monotonic() + seconds - min(CLOSING_SECONDS, seconds / 10)
