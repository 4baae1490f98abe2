"""What a column's name says about the table that it identifies or points at."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property, lru_cache

from reldl.database.inference import names

_IDS = names.word_set("id uuid guid uid key pk fk sk")
_MARKERS = _IDS | names.word_set("code cod codigo cd no nr num number nummer numero ref")
_FUSED = re.compile(r"(.{3,}?)(uuid|id|key|code|nummer|number|nr)")
_ENDINGS = ("", "e", "s", "es", "n", "en", "i", "o", "a", "x")
_IRREGULAR = {"people": "person", "children": "child", "men": "man", "women": "woman"}

_STAFF = names.word_set("employee staff agent worker personnel user")
_STAFF_ROLES = names.word_set("manager mgr supervisor boss rep representative salesperson clerk cashier agent approver")
_ROLES = names.word_set(
    "sender receiver recipient payer payee buyer seller owner author creator assignee reporter reviewer follower "
    "followee followed friend host guest referrer inviter invitee caller callee lender borrower winner loser by"
)
_ENDS = names.word_set("source target src dst from to origin destination")
_UPWARD = names.word_set("parent manager mgr supervisor boss reportto replyto inreplyto referredby referrer")
_SEQUENCES = names.word_set("line linenumber lineno seq sequence pos position step stop lap version revision index")


class Match(IntEnum):
    """How plainly a column's name points at a parent's key, weakest first."""

    NONE = 0
    ROLE = 1
    """`sender_id` and `users`: the name is a part that such a row can play."""
    PART = 2
    """`billing_address_id` and `addresses`; `cust_id` and `customers`."""
    KEY = 3
    """`o_custkey` and `c_custkey`."""
    TABLE = 4
    """`customer_id` and `customers`."""


@dataclass(frozen=True)
class Name:
    table: str
    column: str
    stem: tuple[str, ...]
    """Its words, without those that only say "id"."""
    marked: bool
    """Whether it says that it is an id."""

    def __str__(self) -> str:
        return f"{self.table}.{self.column}"

    @cached_property
    def subject(self) -> str:
        return "".join(self.stem)

    @cached_property
    def is_plain_id(self) -> bool:
        return not self.stem and bool(set(names.words(self.column)) & _IDS)

    @cached_property
    def is_role(self) -> bool:
        return bool({self.subject, *self.stem[-1:]} & (_ROLES | _STAFF_ROLES | _UPWARD | _ENDS))

    @cached_property
    def is_sequence(self) -> bool:
        """`line_no`, which counts within a parent."""
        return bool({self.subject, *self.stem[-1:]} & _SEQUENCES)

    def naming(self, table: str) -> Match:
        """How plainly it names a table."""
        words = [_IRREGULAR.get(word, word) for word in names.table_words(table)]
        whole = "".join(words)
        if not self.stem:
            return Match.NONE
        prefixed = names.table_words(self.table)[-1] + self.subject  # `status` in `orders`, for `order_statuses`
        if _same(self.subject, whole) or (len(self.subject) > 2 and _same(prefixed, whole)):
            return Match.TABLE
        tails = ["".join(self.stem[start:]) for start in range(1, len(self.stem))]
        heads = [self.stem[0]] if set(self.stem[1:]) <= _ENDS | {"a", "b"} else []
        is_part = any(_same(part, name) for part in (self.subject, *tails, *heads) for name in (whole, words[-1]))
        is_short = len(self.subject) >= 3 and any(name.startswith(self.subject) for name in (whole, words[-1]))
        return Match.PART if is_part or (is_short and self.marked and len(words) == 1) else Match.NONE

    @cached_property
    def is_own(self) -> bool:
        """Whether it is named like the id of its own table: `id`, or `order_id` in `orders`."""
        if not self.marked or len(self.stem) > len(names.table_words(self.table)) or self.is_role:
            return False
        return self.is_plain_id or self.naming(self.table) >= Match.PART


def read_names(table: str, columns: Collection[str]) -> dict[str, Name]:
    """A short prefix that all columns share, as in `c_custkey` and `c_name`, is no part of their meaning."""
    split = {column: names.words(column) for column in columns}
    firsts = {words[0] if len(words) > 1 else "" for words in split.values()}
    prefix = firsts.pop() if len(firsts) == 1 and len(split) > 1 else ""
    skip = int(0 < len(prefix) <= 3 and prefix not in _MARKERS and prefix not in names.table_words(table))
    return {column: _read(table, column, words[skip:]) for column, words in split.items()}


def _read(table: str, column: str, words: list[str]) -> Name:
    counts = len(words) > 1 and words[0] in ("no", "num", "number", "nr")  # `num_orders`
    stem = [word for word in words if word not in _MARKERS]
    if counts or not words:
        return Name(table, column, tuple(words), marked=False)
    if len(stem) < len(words):
        return Name(table, column, tuple(stem), marked=True)
    if (fused := _FUSED.fullmatch(words[-1])) and not names.is_ordinary(words[-1]):
        return Name(table, column, (*words[:-1], *names.words(fused[1])), marked=True)
    return Name(table, column, tuple(words), marked=names.is_code(column) and not names.names_one_thing(column))


def match(child: Name, parent: Name) -> Match:
    """How plainly one column's name points at another, which is a key of its table."""
    named = child.naming(parent.table)
    if parent.stem and not parent.is_own and named and child.subject != parent.subject and not parent.marked:
        named = min(named, Match.PART)
    if named is Match.TABLE and (child.table != parent.table or not child.is_own):
        return Match.TABLE
    if parent.stem and child.subject == parent.subject:
        return Match.KEY
    if named or (parent.stem and child.marked and child.stem[-len(parent.stem) :] == parent.stem):
        return Match.PART
    return Match.ROLE if _plays_role(child, parent.table) else Match.NONE


def points_upward(child: Name, table: str) -> bool:
    """`parent_id`, or an employee's `manager_id`: another row of the same table."""
    if child.table != table or not {child.subject, *child.stem[-1:]} & _UPWARD:
        return False
    last = names.table_words(table)[-1]
    if child.stem[-1] in _STAFF_ROLES or child.subject == "reportto":
        return last in _STAFF or last in ("people", "person")
    return True


def _plays_role(child: Name, table: str) -> bool:
    role = child.stem[-1] if child.stem else ""
    if points_upward(child, table):
        return True
    if role in _STAFF_ROLES:
        return names.table_words(table)[-1] in _STAFF
    if role in _ROLES:
        return names.names_parties(table)
    return child.subject in _ENDS and child.table != table


def _same(one: str, other: str) -> bool:
    """The same word, but for an ending such as a plural's: `kunde` and `kunden`, `cliente` and `clienti`."""
    return one == other or bool(_stems(one) & _stems(other))


@lru_cache(maxsize=16_384)
def _stems(word: str) -> set[str]:
    return {stem for ending in _ENDINGS if len(stem := word.removesuffix(ending)) >= 3}
