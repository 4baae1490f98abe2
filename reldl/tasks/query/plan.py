"""A query once resolved: real names, checked types and chosen paths. Equal parts compare equal."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from reldl.schemas.schema import ForeignKey
from reldl.tasks.query.syntax import Window
from reldl.tasks.task import Kind


class Sort(StrEnum):
    """What a value can be compared with. The values are the words that messages use."""

    NUMBER = "a number"
    TEXT = "text"
    BOOLEAN = "true or false"
    DATE = "a date"
    LIST = "a list"
    VECTOR = "a vector"
    UNKNOWN = "always null"
    """A category or key with no values, whose storage therefore says nothing."""


@dataclass(frozen=True)
class Hop:
    """One step from a child table to its parent."""

    table: str
    key: ForeignKey


Path = tuple[Hop, ...]


@dataclass(frozen=True)
class Column:
    table: str
    name: str
    sort: Sort
    step: int | None
    """The place of its table on the enclosing aggregate's path, or None for the entity."""

    def __str__(self) -> str:
        return f"{self.table}.{self.name}"


@dataclass(frozen=True)
class Formula(Column):
    """Arithmetic inside an aggregate: a computed column of the aggregated table, whose name is its text."""

    value: "Value"

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Constant:
    value: bool | int | float | str
    """For a date, UTC microseconds."""
    sort: Sort


@dataclass(frozen=True)
class Aggregate:
    function: str
    column: Column | None
    path: Path
    filter: "Value | None"
    window: Window | None
    sort: Sort

    @property
    def table(self) -> str:
        return self.path[0].table

    @property
    def forward(self) -> bool:
        return self.window is not None and self.window.end.count > 0


@dataclass(frozen=True)
class Condition:
    """An operator and its operands. Arithmetic is one too, whose sort is a number."""

    operator: str
    operands: tuple["Value", ...]
    sort: Sort = Sort.BOOLEAN


Value = Column | Constant | Aggregate | Condition


@dataclass(frozen=True)
class Plan:
    entity: str
    target: Value
    kind: Kind
    top_k: int | None
    where: Value | None
    assuming: Value | None


def walk(*values: Value | None) -> Iterator[Value]:
    """Some values and everything inside them."""
    for value in values:
        if isinstance(value, Formula):
            yield from walk(value.value)
        elif value is not None:
            yield value
        if isinstance(value, Condition):
            yield from walk(*value.operands)
        elif isinstance(value, Aggregate):
            yield from walk(value.column, value.filter)


def conjuncts(value: Value | None) -> list[Value]:
    """The conditions that AND joins."""
    if isinstance(value, Condition) and value.operator == "AND":
        return [part for operand in value.operands for part in conjuncts(operand)]
    return [value] if value else []


def aggregates(*values: Value | None) -> list[Aggregate]:
    """Each different aggregate, in order of appearance."""
    return list(dict.fromkeys(value for value in walk(*values) if isinstance(value, Aggregate)))


def columns_read(value: Value) -> set[tuple[str, str]]:
    """Each (table, column) that a value depends on, with the foreign keys of its paths."""
    named = {(part.table, part.name) for part in walk(value) if isinstance(part, Column)}
    return named | {(hop.table, name) for part in aggregates(value) for hop in part.path for name in hop.key.columns}
