"""A query as it was written, before it meets a schema. Each `at` is an offset into its text."""

from dataclasses import dataclass

from reldl.database.clock import Duration
from reldl.errors import TaskError

ARITHMETIC = ("+", "-", "*", "/")


class QueryError(TaskError):
    """A mistake at one place. The passes do not know the text; `shown_in` adds it."""

    def __init__(self, at: int, problem: str) -> None:
        super().__init__(problem)
        self.at = at

    def shown_in(self, text: str) -> TaskError:
        before = text[: self.at].split("\n")
        after = text[self.at :].split("\n")[0]
        place = (f"line {len(before)}, " if "\n" in text.strip() else "") + f"column {len(before[-1]) + 1}"
        left = before[-1] if len(before[-1]) <= 50 else "..." + before[-1][-47:]
        right = after if len(after) <= 25 else after[:22] + "..."
        excerpt = "".join(c if c.isprintable() else " " for c in left + right)
        return TaskError(f"In the query, at {place}: {self}\n  {excerpt}\n  {' ' * len(left)}^")


@dataclass(frozen=True)
class Name:
    """`column`, `table.column` or `table.*`."""

    at: int
    table: str | None
    column: str | None
    """None for `*`."""


@dataclass(frozen=True)
class Literal:
    at: int
    value: bool | int | float | str


@dataclass(frozen=True)
class Window:
    """The times after cutoff + start, up to and including cutoff + end."""

    start: Duration | None
    """None for -INF."""
    end: Duration


@dataclass(frozen=True)
class Call:
    at: int
    function: str
    argument: "Node"
    via: tuple[Name, ...]
    filter: "Node | None"
    window: Window | None
    window_at: int


@dataclass(frozen=True)
class Operation:
    at: int
    operator: str
    """AND, OR, NOT, a comparison, IS NULL, IN, LIKE, CONTAINS, STARTS WITH, ENDS WITH or one of ARITHMETIC."""
    operands: tuple["Node", ...]


Node = Name | Literal | Call | Operation


@dataclass(frozen=True)
class Rank:
    at: int
    top: int | None


@dataclass(frozen=True)
class Query:
    target: Node
    rank: Rank | None
    entity: tuple[Name, ...]
    where: Node | None
    assuming: Node | None
