"""The only ways that a name or a value gets into SQL text."""

from collections.abc import Iterable

INTEGER_TYPES = frozenset(
    prefix + size for prefix in ("", "U") for size in ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT")
)


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def quote_all(names: Iterable[str]) -> str:
    return ", ".join(map(quote, names))


def literal(text: str) -> str:
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def is_numeric(storage: str) -> bool:
    """Whether a DuckDB type holds single numbers."""
    decimal = storage.startswith("DECIMAL") and storage.endswith(")")
    return storage in INTEGER_TYPES or storage in ("FLOAT", "DOUBLE") or decimal
