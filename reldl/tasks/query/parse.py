"""From a query's text to its syntax."""

import math
import re
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache
from typing import Any

from lark import Lark, Token, Transformer, Tree, UnexpectedCharacters, UnexpectedToken, v_args
from lark.exceptions import VisitError

from reldl.database.clock import UNITS, Duration
from reldl.errors import TaskError, suggest
from reldl.tasks.query.syntax import Call, Literal, Name, Node, Operation, Query, QueryError, Rank, Window

MAX_LENGTH = 10_000
MAX_NESTING = 32
"""Levels of brackets, NOT and arithmetic."""
MAX_TOP = 10_000
MAX_DIGITS = 20

FUNCTIONS = ("COUNT", "COUNT_DISTINCT", "SUM", "AVG", "MIN", "MAX", "FIRST", "LAST", "LIST_DISTINCT")

_NAME_PART = re.compile(r'"(?:[^"]|"")+"|`(?:[^`]|``)+`|\w+|\*')
_DESCRIPTIONS = {
    "$END": "the end of the query",
    "NAME": "a name",
    "NUMBER": "a number",
    "STRING": "'text'",
    "COMPARISON": "a comparison",
    "INF": "-INF",
    "COMMA": "','",
    "_COMMA_BEFORE_NAME": "','",
    "LPAR": "'('",
    "RPAR": "')'",
    "DOT": "",
    "PLUS_OR_MINUS": "",
    "TIMES_OR_OVER": "",
    "SEMICOLON": "",
}


def parse(text: str) -> Query:
    return _parse(text, "start")


def parse_condition(text: str) -> Node:
    return _parse(text, "condition")


def _parse(text: str, rule: str) -> Any:
    if len(text) > MAX_LENGTH:
        raise TaskError(f"The query has {len(text):,} characters, and the limit is {MAX_LENGTH:,}.")
    try:
        tree = _parser(rule).parse(text)
    except UnexpectedToken as error:
        at = len(text.rstrip()) if error.token.type == "$END" else error.token.start_pos or 0
        raise QueryError(at, _unexpected(error.token, error.accepts or error.expected, text[:at])) from None
    except UnexpectedCharacters as error:
        problem = "This quote is never closed." if error.char in "'\"`" else f"{error.char!r} cannot stand here."
        raise QueryError(error.pos_in_stream or 0, problem) from None
    _check_nesting(tree)
    try:
        return _Syntax().transform(tree)
    except VisitError as error:
        raise error.orig_exc from None


@cache
def _parser(rule: str) -> Lark:
    return Lark.open("grammar.lark", rel_to=__file__, parser="lalr", start=rule, propagate_positions=True)


def _unexpected(token: Token, expected: Iterable[str], before: str) -> str:
    options = sorted({_DESCRIPTIONS.get(name, name.lstrip("_")) for name in expected} - {""})
    wanted = " or ".join(filter(None, [", ".join(options[:-1]), *options[-1:]]))
    if token.type == "$END":
        return f"The query ends too soon. Expected {wanted}."
    nearest = get_close_matches(token.upper(), [option for option in options if option.isupper()], n=1)
    advice = f"Did you mean {nearest[0]}?" if nearest else f"Expected {wanted}."
    if token.type == "NAME" and re.search(r"[(.]\w+ $|\bEACH \w+ $", before, re.IGNORECASE):
        advice += ' A name with spaces goes in "double quotes".'
    return f"Unexpected {token[:40]!r}. {advice}"


def _check_nesting(tree: Tree[Token]) -> None:
    """Without recursion, since this is what keeps the later passes' recursion short."""
    waiting = [(tree, 0)]
    while waiting:
        node, depth = waiting.pop()
        depth += node.data in ("group", "negate", "call", "calculate")
        if depth > MAX_NESTING:
            raise QueryError(node.meta.start_pos, f"Brackets, NOT and sums may be nested {MAX_NESTING} deep at most.")
        waiting += [(child, depth) for child in node.children if isinstance(child, Tree)]


def _at(token: Token) -> int:
    return token.start_pos or 0


def _unquote(text: str) -> str:
    mark = text[0]
    return text[1:-1].replace(mark * 2, mark) if mark in "'\"`" else text


def _number(token: Token) -> int | float:
    if not math.isfinite(float(token)):
        raise QueryError(_at(token), "This number is too large.")
    if not token.lstrip("+-").isdigit():
        return float(token)
    if len(token.lstrip("+-")) > MAX_DIGITS:
        raise QueryError(_at(token), f"A whole number may have {MAX_DIGITS} digits at most.")
    return int(token)


def _duration(token: Token, unit: str) -> Duration:
    if token.type == "INF":
        raise QueryError(_at(token), "A window may start at -INF, but its other bounds must be numbers.")
    if (count := _number(token)) != int(count):
        raise QueryError(_at(token), "A window's bounds are whole numbers. Use a smaller unit.")
    try:
        return Duration(int(count), unit)
    except TaskError as error:
        raise QueryError(_at(token), str(error)) from None


def _negated(negation: Token | None, operation: Operation) -> Operation:
    return Operation(operation.at, "NOT", (operation,)) if negation else operation


@v_args(inline=True)
class _Syntax(Transformer[Token, Query]):
    """One method for each rule of the grammar."""

    def start(self, *parts: Any) -> Query:
        return Query(*parts)

    @v_args(meta=True, inline=True)
    def rank(self, meta: Any, top: Token | None) -> Rank:
        if top is None:
            return Rank(meta.start_pos, None)
        if not isinstance(count := _number(top), int) or not 1 <= count <= MAX_TOP:
            raise QueryError(_at(top), f"RANK TOP takes a whole number from 1 to {MAX_TOP:,}.")
        return Rank(meta.start_pos, count)

    def group(self, inner: Node) -> Node:
        return inner

    assuming = group

    def entity(self, *names: Name) -> tuple[Name, ...]:
        return names

    via = entity

    def grouped_entity(self, table: Name, *columns: Name) -> tuple[Name, ...]:
        whole = ".".join(filter(None, [table.table, table.column]))
        return tuple(Name(table.at if i == 0 else c.at, c.table or whole, c.column) for i, c in enumerate(columns))

    def any_of(self, *operands: Node) -> Operation:
        return Operation(operands[0].at, "OR", operands)

    def all_of(self, *operands: Node) -> Operation:
        return Operation(operands[0].at, "AND", operands)

    def negate(self, word: Token, operand: Node) -> Operation:
        return Operation(_at(word), "NOT", (operand,))

    def compare(self, left: Node, sign: Token, right: Node) -> Operation:
        return Operation(left.at, {"==": "=", "!=": "<>"}.get(sign, str(sign)), (left, right))

    calculate = compare

    def is_null(self, value: Node, negation: Token | None, _: Token) -> Operation:
        return _negated(negation, Operation(value.at, "IS NULL", (value,)))

    def is_in(self, value: Node, negation: Token | None, *options: Literal) -> Operation:
        return _negated(negation, Operation(value.at, "IN", (value, *options)))

    def match(self, value: Node, negation: Token | None, word: Token, pattern: Literal) -> Operation:
        operator = f"{word.type} WITH" if word.type in ("STARTS", "ENDS") else word.type
        return _negated(negation, Operation(value.at, operator, (value, pattern)))

    def call(
        self,
        function: Token,
        argument: Node,
        via: tuple[Name, ...] | None,
        condition: Node | None,
        window: tuple[Window, int] | None,
    ) -> Call:
        if function.upper() not in FUNCTIONS:
            raise QueryError(_at(function), f"There is no aggregate {str(function)!r}. {suggest(function, FUNCTIONS)}")
        return Call(_at(function), function.upper(), argument, via or (), condition, *window or (None, _at(function)))

    def window(self, start: Token, end: Token, word: Token | None) -> tuple[Window, int]:
        unit = word.lower().removesuffix("s") + "s" if word else "days"
        if word and unit not in UNITS:
            raise QueryError(_at(word), f"There is no unit {str(word)!r}. {suggest(word, UNITS)}")
        window = Window(None if start.lower() == "-inf" else _duration(start, unit), _duration(end, unit))
        if window.start is not None and window.start.count >= window.end.count:
            raise QueryError(_at(start), "A window must start before it ends, as in (0, 30) or (-30, 0).")
        return window, _at(start)

    def name(self, token: Token) -> Name:
        *table, last = _NAME_PART.findall(token)
        return Name(_at(token), ".".join(map(_unquote, table)) or None, None if last == "*" else _unquote(last))

    def literal(self, token: Token) -> Literal:
        match token.type:
            case "NULL":
                raise QueryError(_at(token), "Nothing equals NULL. Write IS NULL or IS NOT NULL.")
            case "NUMBER":
                return Literal(_at(token), _number(token))
            case "STRING":
                return Literal(_at(token), _unquote(token))
        return Literal(_at(token), token.type == "TRUE")
