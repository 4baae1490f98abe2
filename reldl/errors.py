"""Errors that are the user's to fix. The command line prints them without a traceback and exits 2."""

from collections.abc import Iterable
from difflib import get_close_matches


class ReldlError(Exception):
    """Bad input. The message names what is wrong and how to fix it."""


class SourceError(ReldlError):
    """A source cannot be read, or an output cannot be written."""


class SchemaError(ReldlError):
    """A schema is malformed, or the data contradicts it."""


class TaskError(ReldlError):
    """A query or task file is malformed, or the data cannot answer it."""


class ModelError(ReldlError):
    """A model cannot be trained, saved, loaded or applied."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence to end an error with: the nearest known name, or else the choices."""
    by_lower = {option.lower(): option for option in known}
    if nearest := get_close_matches(name.lower(), by_lower, n=1):
        return f"Did you mean {by_lower[nearest[0]]!r}?"
    return f"Choose from: {listed(by_lower.values(), most=12)}." if by_lower else "There are none."


def listed(values: Iterable[object], most: int = 5) -> str:
    """The first few values, for a message."""
    texts = [str(value) for value in values]
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more
