"""Reads a query such as `(virus -> causes AND bacterium -> causes) <- treats`.

query := all (OR all)*
all   := path (AND path)*
path  := (entity | "(" query ")") (("->" | "<-") relation)*
"""

import re
from collections.abc import Callable
from itertools import compress
from typing import NamedTuple

import numpy as np

from reldl.errors import ModelError, TaskError
from reldl.kg.graph import Graph
from reldl.kg.queries.traversal import answer_types
from reldl.kg.queries.tree import Anchor, And, Follow, Or, Query, count_disjuncts
from reldl.tasks.query.syntax import QueryError

MAX_LENGTH = 10_000
MAX_NAMES = 64
MAX_NESTING = 16
MAX_DISJUNCTS = 64

_TOKEN = re.compile(r"""->|<-|[()]|"(?:[^"]|"")*"|'(?:[^']|'')*'|["']|(?:(?!->|<-)[^\s()])+""")
_SIGNS = ("->", "<-", "(", ")", "AND", "OR", "NOT")


class _Token(NamedTuple):
    at: int
    kind: str
    """One of `_SIGNS`, "name" or "end"."""
    text: str


def parse(text: str, graph: Graph) -> Query:
    """A batch of one query, with its names looked up in a graph."""
    if len(text) > MAX_LENGTH:
        raise TaskError(f"The query has {len(text):,} characters, and the limit is {MAX_LENGTH:,}.")
    try:
        return _Parser(_tokens(text), graph).whole()
    except QueryError as error:
        raise error.shown_in(text) from None


def _tokens(text: str) -> list[_Token]:
    tokens = []
    for match in _TOKEN.finditer(text):
        at, word = match.start(), match[0]
        if word in ("'", '"'):
            raise QueryError(at, "This quote is never closed.")
        if word.upper() in _SIGNS:
            tokens.append(_Token(at, word.upper(), word))
        else:
            tokens.append(_Token(at, "name", word[1:-1].replace(word[0] * 2, word[0]) if word[0] in "'\"" else word))
    if len(names := [token for token in tokens if token.kind == "name"]) > MAX_NAMES:
        raise QueryError(names[MAX_NAMES].at, f"A query may have {MAX_NAMES} names at most.")
    return [*tokens, _Token(len(text.rstrip()), "end", "")]


class _Parser:
    def __init__(self, tokens: list[_Token], graph: Graph) -> None:
        self.waiting, self.graph, self.depth = tokens[::-1], graph, 0

    def whole(self) -> Query:
        query = self.union()
        self.expect("end", "->, <-, AND or OR")
        if (count := count_disjuncts(query)) > MAX_DISJUNCTS:
            raise TaskError(f"Multiplied out, the ORs give {count:,} alternatives, and the limit is {MAX_DISJUNCTS}.")
        return query

    def union(self) -> Query:
        parts = [self.intersection()]
        while self.accept("OR"):
            parts.append(self.intersection())
        return Or(tuple(parts)) if parts[1:] else parts[0]

    def intersection(self) -> Query:
        parts = [self.path()]
        while word := self.accept("AND"):
            parts.append(self.path())
            if not self.types(And(tuple(parts))):
                left, right = self.types(And(tuple(parts[:-1]))), self.types(parts[-1])
                raise QueryError(word.at, f"Nothing is both of the type {left} and of the type {right}.")
        return And(tuple(parts)) if parts[1:] else parts[0]

    def path(self) -> Query:
        query = self.start()
        while arrow := self.accept("->") or self.accept("<-"):
            at, count = self.waiting[-1].at, len(self.graph.relations)
            relation = self.name(self.graph.relation, "a relation") + count * (arrow.kind == "<-")
            back = Follow(query, np.array([(relation + count) % (2 * count)]))
            if not self.types(And((query, back))):
                turn = " Turn the arrow round." if self.types(And((query, Follow(query, np.array([relation]))))) else ""
                raise QueryError(at, f"This step starts from {self.types(back)}, not from {self.types(query)}.{turn}")
            query = Follow(query, np.array([relation]))
        return query

    def start(self) -> Query:
        if bracket := self.accept("("):
            self.depth += 1
            if self.depth > MAX_NESTING:
                raise QueryError(bracket.at, f"Brackets may be nested {MAX_NESTING} deep at most.")
            query = self.union()
            self.expect(")", "->, <-, AND, OR or ')'")
            self.depth -= 1
            return query
        at = self.waiting[-1].at
        anchor = Anchor(np.array([self.name(self.graph.entity, "an entity")]))
        if self.depth == 0 and self.waiting[-1].kind in ("AND", "OR", "end"):
            raise QueryError(at, "An entity alone asks nothing. Follow it with -> or <- and a relation.")
        return anchor

    def name(self, find: Callable[[str], int], wanted: str) -> int:
        token = self.expect("name", wanted)
        try:
            return find(token.text)
        except ModelError as error:
            hint = " A name with spaces or brackets goes in quotes." * (self.waiting[-1].kind in ("name", "("))
            raise QueryError(token.at, f"{error}{hint}") from None

    def types(self, query: Query) -> str:
        """Those that its answers can have, for a message. Empty if there are none."""
        allowed = answer_types(query, self.graph)
        return "any" if allowed is None else " or ".join(compress(self.graph.types, allowed[0]))

    def accept(self, kind: str) -> _Token | None:
        return self.waiting.pop() if self.waiting[-1].kind == kind else None

    def expect(self, kind: str, wanted: str) -> _Token:
        if (token := self.waiting[-1]).kind == kind:
            return self.waiting.pop()
        if token.kind == "NOT":
            raise QueryError(token.at, "There is no NOT: what lies outside a box is not a box.")
        if token.kind == "end":
            raise QueryError(token.at, f"The query ends too soon. Expected {wanted}.")
        hint = " A name with spaces or brackets goes in quotes." * (token.kind in ("name", "("))
        raise QueryError(token.at, f"Unexpected {token.text[:40]!r}. Expected {wanted}.{hint}")
