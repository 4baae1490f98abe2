"""Queries as trees. One tree holds a batch of queries of the same shape: its arrays have an element for each."""

from dataclasses import dataclass
from itertools import product
from math import prod

from reldl.kg.graph import Ids


@dataclass(frozen=True, eq=False)
class Anchor:
    entities: Ids


@dataclass(frozen=True, eq=False)
class Follow:
    """The tails of any member of `source`. A reciprocal relation gives the heads."""

    source: "Query"
    relations: Ids


@dataclass(frozen=True, eq=False)
class And:
    parts: tuple["Query", ...]


@dataclass(frozen=True, eq=False)
class Or:
    parts: tuple["Query", ...]


Query = Anchor | Follow | And | Or


def disjuncts(query: Query) -> list[Query]:
    """The disjunctive normal form: queries without `Or`, whose union has the same answers."""
    match query:
        case Anchor():
            return [query]
        case Follow(source, relations):
            return [Follow(branch, relations) for branch in disjuncts(source)]
        case And(parts):
            return [And(choice) for choice in product(*map(disjuncts, parts))]
        case Or(parts):
            return [branch for part in parts for branch in disjuncts(part)]


def count_disjuncts(query: Query) -> int:
    """Without building them, since there can be exponentially many."""
    match query:
        case Anchor():
            return 1
        case Follow(source):
            return count_disjuncts(source)
        case And(parts):
            return prod(map(count_disjuncts, parts))
        case Or(parts):
            return sum(map(count_disjuncts, parts))


def take(query: Query, which: Ids | slice) -> Query:
    """Some of a batch's queries."""
    match query:
        case Anchor(entities):
            return Anchor(entities[which])
        case Follow(source, relations):
            return Follow(take(source, which), relations[which])
        case And(parts) | Or(parts):
            return type(query)(tuple(take(part, which) for part in parts))


def leaves(query: Query) -> list[Ids]:
    """Every array of the tree. Together they tell a batch's queries apart."""
    match query:
        case Anchor(entities):
            return [entities]
        case Follow(source, relations):
            return [*leaves(source), relations]
        case And(parts) | Or(parts):
            return [leaf for part in parts for leaf in leaves(part)]
