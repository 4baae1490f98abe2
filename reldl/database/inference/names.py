"""What the words in a name suggest. The passes weigh this against the data."""

import re
from enum import Enum, auto


def words(name: str) -> list[str]:
    """`InvoiceLines` and `invoice_lines` both give [invoice, line]."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return [_singular(word) for word in re.findall(r"[^\W\d_]+", spaced.lower())]


def table_words(table: str) -> list[str]:
    """The words of a table's name, without its SQL schema or a warehouse's prefixes."""
    every = words(table.rpartition(".")[2])
    return [word for word in every if word not in _DECORATIONS] or every or [table]


def _singular(word: str) -> str:
    return re.sub(r"(?<=..[^su])s$|(?<=ss)es$", "", re.sub(r"(?<=[^v])ies$", "y", word))


def _set(text: str) -> frozenset[str]:
    return frozenset(map(_singular, text.split()))


_DECORATIONS = _set("tbl table dim fact fct stg raw src data dataset header")
_CODES = _set("id ids uuid guid key code zip zipcode postcode postalcode sku isbn ean upc phone fax ssn iban fk pk")
_NUMBERED = _set("account order invoice ticket card serial tracking customer phone part item reference")
_FLAGS = _set("is has was can flag active enabled deleted")
_QUANTITIES = _set("count cnt quantity qty num n number amount total price cost fee score point unit rank value sum")
_DATE_WORDS = _set("date time timestamp datetime ts dt at on day utc")

_THINGS = _set(
    "customer client user member account person people employee staff patient student player subscriber author "
    "profile product article book movie song course store shop supplier vendor seller merchant company "
    "organization team brand category warehouse device vehicle"
)
_EVENTS = _set(
    "order invoice purchase sale transaction payment shipment delivery receipt booking reservation visit session "
    "encounter trip ride checkout basket transfer refund return claim"
)
_COLLECTED = _set("wishlist wish watchlist favorite favourite bookmark saved follow follower like cart")
_AFTERMATH = _set(
    "refund refunded return returned review rating feedback cancellation cancelled canceled chargeback dispute "
    "complaint comment reply vote"
)


class Hint(Enum):
    """What a date column's name says it is."""

    EVENT = auto()
    CREATION = auto()
    LATER = auto()
    BIRTH = auto()
    PLANNED = auto()
    OVERWRITTEN = auto()
    NONE = auto()


_REWRITTEN = _set(
    "last latest recent next current update updated modified modification changed edited refreshed synced lastupdate "
    "lastmodified lastlogin mtime"
)
_BIRTH = _set("birth birthday birthdate dateofbirth dob born")
_PLANNED = _set("due duedate deadline expected scheduled planned required promised estimated eta")
_HINTS = {
    Hint.OVERWRITTEN: _set("status seen active activity accessed expires expiry expiration renewal renewed until"),
    Hint.LATER: _set(
        "ship shipped shipdate dispatched delivered delivery return returned refund refunded close closed resolved "
        "resolution cancel cancelled canceled cancellation completed completion finished end ended enddate paid "
        "payment settled approved confirmed deleted churn churned terminated termination death died discharge "
        "discharged first"
    ),
    Hint.CREATION: _set(
        "create created creation createdat inserted added signup signed registered registration join joined since "
        "open opened start started hire hired enrolled launch launched release released founded published"
    ),
    Hint.EVENT: _set("event occurred happened placed ordered purchased sold sent submitted booked logged recorded"),
}


def date_hint(table: str, column: str) -> Hint:
    telling = set(words(column)) - _DATE_WORDS
    for hint, known in ((Hint.OVERWRITTEN, _REWRITTEN), (Hint.BIRTH, _BIRTH), (Hint.PLANNED, _PLANNED)):
        if telling & known:
            return hint
    subject = table_words(table)[-1]
    if all(_same_stem(word, subject) for word in telling):  # `date`, or `returned_at` in `returns`
        return Hint.EVENT
    hinted = (hint for hint, known in _HINTS.items() if telling & known)
    return next(hinted, Hint.EVENT if telling & _EVENTS else Hint.NONE)


def _same_stem(word: str, subject: str) -> bool:
    stem = "pay" if word == "paid" else re.sub(r"(?<=(.))\1?(ed|ing)$|date$", "", word)
    return len(stem) >= 3 and subject.startswith(stem)


def is_past_tense(column: str) -> bool:
    return any(word.endswith("ed") for word in words(column))


def is_date(column: str) -> bool:
    return bool(set(words(column)[-1:]) & {"date", "timestamp", "datetime", "ts", "at", "on"})


def is_code(column: str) -> bool:
    """`customer_id`, `raceID`, `id_shop`, `zip`, `order_no`; not `paid` or `code_length`."""
    parts = words(column) or [""]
    numbered = parts[-1] in ("no", "nr", "number", "num") and bool(set(parts[-2:-1]) & _NUMBERED)
    fused = parts[-1].endswith(("id", "key")) and re.sub("(id|key)$", "", parts[-1]) in _THINGS | _EVENTS | _NUMBERED
    return parts[-1] in _CODES or parts[0] in ("id", "zip") or numbered or fused


def is_flag(column: str) -> bool:
    return bool(set(words(column)) & _FLAGS)


def is_quantity(column: str) -> bool:
    return bool(set(words(column)) & _QUANTITIES)


def is_pointer(column: str) -> bool:
    """A key such as `last_order_id`, which is set after its row was made."""
    return bool(set(words(column)) & (_REWRITTEN | {"first"}))


def names_things(table: str) -> bool:
    """`products`; not `order_products`, which links them."""
    return set(table_words(table)) <= _THINGS and len(table_words(table)) == 1


def ends_in_thing(table: str) -> bool:
    return table_words(table)[-1] in _THINGS


def names_events(table: str) -> bool:
    return table_words(table)[-1] in _EVENTS


def names_collection(table: str) -> bool:
    """Rows that people add whenever they like, such as a wishlist."""
    return bool(set(table_words(table)) & _COLLECTED)


def names_aftermath(table: str, parent: str) -> bool:
    """Rows that follow their parent by an unknown time, such as an order's refunds."""
    return bool((set(table_words(table)) - set(table_words(parent))) & _AFTERMATH)
