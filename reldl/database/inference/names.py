"""What the words in a name suggest. The passes weigh this against the data."""

import re
from enum import Enum, auto
from functools import lru_cache


def words(name: str) -> list[str]:
    """`InvoiceLines` and `invoice_lines` both give [invoice, line]."""
    return list(_split(name))


@lru_cache(maxsize=16_384)
def _split(name: str) -> tuple[str, ...]:
    """Kept, since every column's name is compared with every table's."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return tuple(_singular(word) for word in re.findall(r"[^\W\d_]+", spaced.lower()))


def table_words(table: str) -> list[str]:
    """The words of a table's name, without its SQL schema or a warehouse's prefixes."""
    every = words(table.rpartition(".")[2])
    return [word for word in every if word not in _DECORATIONS] or every or [table]


def _singular(word: str) -> str:
    return re.sub(r"(?<=..[^su])s$|(?<=ss)es$", "", re.sub(r"(?<=[^v])ies$", "y", word))


def word_set(text: str) -> frozenset[str]:
    return frozenset(map(_singular, text.split()))


_DECORATIONS = word_set("tbl tb t table dim fact fct stg raw src data dataset header")
_CODES = word_set(
    "id ids uuid guid key code zip zipcode postcode postalcode sku isbn ean upc phone fax ssn iban fk pk sk uid nr"
)
_NUMBERED = word_set("account order invoice ticket card serial tracking customer phone part item reference")
_DOCUMENTS = word_set("invoice receipt")
"""A column with just such a name holds that document's number."""
_FLAGS = word_set("is has was can flag active enabled deleted")
_QUANTITIES = word_set(
    "count cnt quantity qty num n number amount total price cost fee score point unit rank value sum"
)
_DATE_WORDS = word_set("date time timestamp datetime ts dt at on day utc")

_THINGS = word_set(
    "customer client user member account person people employee staff patient student player subscriber author "
    "profile product article book movie song course store shop supplier vendor seller merchant company "
    "organization team brand category warehouse device vehicle"
)
_PARTIES = word_set(
    "customer client user member account person people employee staff patient student player subscriber household "
    "visitor contact team"
)
_HEADERS = word_set("description desc header head info master")
_ORDINARY = word_set(
    "unpaid prepaid repaid overpaid underpaid postpaid valid invalid solid liquid fluid hybrid rapid humid covid lipid "
    "avoid turbid vivid rigid monkey turkey hockey donkey jockey whiskey lowbid highbid maxbid minbid medicaid offgrid"
)
_EVENTS = word_set(
    "order invoice purchase sale transaction payment shipment delivery receipt booking reservation visit session "
    "encounter trip ride checkout basket transfer refund return claim"
)
_COLLECTED = word_set("wishlist wish watchlist favorite favourite bookmark saved follow follower like cart")
_AFTERMATH = word_set(
    "refund refunded return returned review rating feedback cancellation cancelled canceled chargeback dispute "
    "complaint comment reply vote lab outcome verdict"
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


_REWRITTEN = word_set(
    "last latest recent next current update updated modified modification changed edited refreshed synced lastupdate "
    "lastmodified lastlogin mtime"
)
_BIRTH = word_set("birth birthday birthdate dateofbirth dob born")
_PLANNED = word_set("due duedate deadline expected scheduled planned required promised estimated eta")
_HINTS = {
    Hint.OVERWRITTEN: word_set("status seen active activity accessed expires expiry expiration renewal renewed until"),
    Hint.LATER: word_set(
        "ship shipped shipdate dispatched delivered delivery return returned refund refunded close closed resolved "
        "resolution cancel cancelled canceled cancellation completed completion finished end ended enddate paid "
        "payment settled approved confirmed deleted churn churned terminated termination death died discharge "
        "discharged first"
    ),
    Hint.CREATION: word_set(
        "create created creation createdat inserted added signup signed registered registration join joined since "
        "open opened start started hire hired enrolled launch launched release released founded published"
    ),
    Hint.EVENT: word_set("event occurred happened placed ordered purchased sold sent submitted booked logged recorded"),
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


def is_backdated(column: str) -> bool:
    """A `value_date` or `effective_date` may lie before anyone knew of its row."""
    return bool(set(words(column)) & word_set("value valuta effective backdated"))


def is_past_tense(column: str) -> bool:
    return any(word.endswith("ed") for word in words(column))


def is_date(column: str) -> bool:
    return bool(set(words(column)[-1:]) & {"date", "timestamp", "datetime", "ts", "at", "on"})


def is_code(column: str) -> bool:
    """`customer_id`, `raceID`, `id_shop`, `zip`, `order_no`; not `paid` or `code_length`."""
    parts = words(column) or [""]
    numbered = parts[-1] in ("no", "nr", "number", "num") and bool(set(parts[-2:-1]) & (_NUMBERED | _THINGS | _EVENTS))
    fused = bool(re.fullmatch(r".{3,}(id|key|nummer|nr)", parts[-1])) and not is_ordinary(parts[-1])
    marked = parts[-1] in _CODES or parts[0] in ("id", "zip", "fk", "pk", "cod", "codigo")
    is_document = column.strip().lower() in _DOCUMENTS
    return marked or numbered or fused or is_document or names_one_thing(column)


def is_row_number(column: str) -> bool:
    """What spreadsheets and data frames call the index that they export."""
    return "".join(words(column)) in ("", "index", "idx", "unnamed", "row", "rownum", "rownumber", "column", "level")


def is_ordinary(word: str) -> bool:
    """A word that only happens to end like an id."""
    return word in _ORDINARY or word.endswith(("paid", "valid", "acid", "roid"))


def is_plural(column: str) -> bool:
    return column.lower().endswith("s") and not column.lower().endswith("".join(words(column)[-1:]))


def names_one_thing(column: str) -> bool:
    """`customer`, `sender` or `created_by`, whose numbers say which one; not `customers`, whose numbers count them."""
    parts = words(column) or [""]
    is_thing = len(parts) == 1 and parts[0] in _THINGS | _PARTIES | {"sender", "receiver", "recipient", "buyer", "item"}
    return (is_thing and parts[0] not in ("people", "staff") and not is_plural(column)) or parts[1:] == ["by"]


def names_party(column: str) -> bool:
    """`customer_id`: it tells individuals apart, however few there are."""
    return "".join(words(column)).removesuffix("id").removesuffix("key").removeprefix("id") in _PARTIES - {"team"}


def names_event_id(column: str) -> bool:
    """`order_id`."""
    return "".join(words(column)[-2:]).removesuffix("id").removesuffix("key") in _EVENTS and is_code(column)


def names_parties(table: str) -> bool:
    """Rows that can act, as senders or owners."""
    return table_words(table)[-1] in _PARTIES


def is_header_of(parent: str, table: str) -> bool:
    """`mailing_headers` and `mailings`: one record, split in two."""
    *subject, last = words(parent.rpartition(".")[2]) or [""]
    return last in _HEADERS and [word for word in subject if word not in _DECORATIONS] == table_words(table)


def is_flag(column: str) -> bool:
    return bool(set(words(column)) & _FLAGS)


def is_quantity(column: str) -> bool:
    return bool(set(words(column)) & _QUANTITIES)


def is_pointer(column: str) -> bool:
    """A key such as `last_order_id`, which is set after its row was made."""
    return is_rewritten(column) or "first" in words(column)


def is_rewritten(column: str) -> bool:
    return bool(set(words(column)) & _REWRITTEN)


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
