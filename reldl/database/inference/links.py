"""Judges whether one column points at another, by their names and their values together.

Any two counters overlap, so small whole numbers prove nothing: they need a name. Texts and sparse or long numbers
can speak for themselves.
"""

from dataclasses import dataclass

from reldl.database.inference import key_names, key_values, names
from reldl.database.inference.draft import Draft
from reldl.database.inference.key_names import Match, Name
from reldl.database.inference.key_values import Overlap, Profile

ENOUGH = 10
"""With fewer distinct values than this, their spread says nothing."""

_NAMED = {
    Match.TABLE: "it is named after that table",
    Match.KEY: "it is named like that key",
    Match.PART: "its name resembles that table's or its key's",
    Match.ROLE: "it is named like a role of such rows",
    Match.NONE: "its name does not say so",
}


@dataclass(frozen=True)
class Link:
    child: Name
    parent: Name
    match: Match
    overlap: Overlap
    doubt: str = ""
    """Why it is only a suggestion."""
    distinctive: bool = False
    """Whether the values alone rule out chance."""

    @property
    def evidence(self) -> str:
        found = str(self.overlap) if self.overlap.distinct else "it has no values"
        return f"{_NAMED[self.match]}; {found}{', which is beyond chance' if self.distinctive else ''}"


def judge(draft: Draft, child: Name, parent: Name) -> Link | None:
    """None where there is nothing worth suggesting."""
    match = key_names.match(child, parent)
    is_primary = draft.schema.tables[parent.table].primary_key in ((parent.column,), ())
    if not is_primary and match < Match.PART:
        return None
    if not child.marked and match < Match.KEY and names.is_quantity(child.column):
        return None
    theirs = key_values.profile(draft, parent.table, parent.column)
    if theirs is None or not (match or child.marked or _is_rare(theirs)):
        return None
    own = key_values.profile(draft, child.table, child.column)
    if own is None:
        return None
    if not own.distinct:
        is_plain = child.marked and match is Match.TABLE and is_primary
        return Link(child, parent, match, Overlap(0, 0, 0, 0)) if is_plain else None
    if match < Match.PART and not _may_fit(child, own, theirs, match):
        return None
    ends = (str(own.low), str(own.high))
    if not match and not own.whole and not key_values.holds_any(draft, parent.table, parent.column, ends):
        return None  # two values stand for the rest, so that not every pair of text ids needs a join
    overlap = key_values.overlap(draft, child.table, [child.column], parent.table, [parent.column])
    if not overlap.holds:
        is_partial = match >= Match.KEY and child.marked and overlap.share >= 0.05
        return Link(child, parent, match, overlap, f"{parent.table} lacks too many of them") if is_partial else None
    distinctive = _is_distinctive(draft, own, parent, theirs)
    doubt = "" if distinctive else _doubt(draft, child, own, parent, theirs, match)
    return None if doubt is None else Link(child, parent, match, overlap, doubt, distinctive)


def _is_rare(key: Profile) -> bool:
    """Whether a key has values that other columns would not hold by chance."""
    return not key.whole or key.width > 2 * key.distinct or int(key.low) >= 10_000


def _may_fit(child: Name, own: Profile, theirs: Profile, match: Match) -> bool:
    """A test on ranges alone, which spares most pairs of columns a join."""
    if own.whole != theirs.whole or own.distinct > 2 * theirs.distinct:
        return False
    if own.whole:
        inside = int(theirs.low) <= int(own.low) and int(own.high) <= int(theirs.high)
        if not match and not _is_rare(theirs):
            return inside and _spans(own, theirs, 0.98)
    elif own.lengths[1] < theirs.lengths[0] or own.lengths[0] > theirs.lengths[1]:
        return False
    else:
        inside = str(theirs.low) <= str(own.low) and str(own.high) <= str(theirs.high)
    return inside or child.marked or bool(match)


def _spans(own: Profile, theirs: Profile, share: float) -> bool:
    """Whether numbers reach about as far as a key does. Counts and ratings stay at its low end."""
    return not (own.whole and theirs.whole) or share <= (int(own.high) - int(theirs.low) + 1) / theirs.width <= 1.1


def _is_distinctive(draft: Draft, own: Profile, parent: Name, theirs: Profile) -> bool:
    if not own.whole:
        return own.distinct >= 5
    if own.distinct < ENOUGH or not theirs.whole or not _is_rare(theirs):
        return False
    if int(theirs.low) >= max(10_000, 2 * theirs.width) and _spans(own, theirs, 0.8):
        return True
    chance = key_values.density(draft, parent.table, parent.column, int(own.low), int(own.high))
    return chance <= 0.5 and chance**own.distinct < 1e-12


def _doubt(draft: Draft, child: Name, own: Profile, parent: Name, theirs: Profile, match: Match) -> str | None:
    """For values that could overlap by chance: nothing if the name settles it, None if it is not worth a look."""
    by_chance = "such values can overlap by chance"
    if match >= Match.PART and child.marked:
        return "" if match > Match.PART or child.table == parent.table or _spans(own, theirs, 0.2) else by_chance
    if match >= Match.KEY:
        if names.is_plural(child.column) and own.whole:
            return None  # `orders` beside a table of orders is a count
        if own.whole and own.distinct < ENOUGH and (match is Match.KEY or child.table == parent.table):
            return by_chance  # any two columns called `size` or `level` hold 1, 2 and 3
        return "" if _spans(own, theirs, 0.8) else by_chance if _spans(own, theirs, 0.2) else None
    if match is Match.PART:
        return by_chance if _spans(own, theirs, 0.8) and not names.is_plural(child.column) else None
    if match is Match.ROLE:
        if key_names.points_upward(child, parent.table):
            return ""
        if own.distinct >= ENOUGH and _spans(own, theirs, 0.8):
            return ""
        return by_chance if _spans(own, theirs, 0.2) else None
    is_close = child.marked and own.distinct >= ENOUGH and own.distinct < own.present and _spans(own, theirs, 0.98)
    return by_chance if is_close and child.table != parent.table else None
