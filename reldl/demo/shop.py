"""A synthetic shop in which the cause of churn lies two foreign keys beyond a customer's orders.

Most customers who buy a product of one faulty supplier stop ordering within days. A few complain first, and a few
others leave over a billing problem. Each customer's whole future is drawn, then cut where they leave.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral

import numpy as np
import pyarrow as pa

from reldl.demo.catalogue import GOODS, Catalogue, make_catalogue
from reldl.errors import SourceError

CHURN_QUERY = "PREDICT COUNT(orders.*, 0, 30, days) = 0 FOR EACH customers.id WHERE COUNT(orders.*, -90, 0, days) > 0"
DEFAULT_EVENTS = 60_000
MIN_EVENTS = 1_000
MAX_EVENTS = 200_000_000

_DAY = 86_400
_START = np.datetime64("2024-01-01", "s")
_END = 547 * _DAY  # 1 July 2025. Times are seconds since the start until they go into a table.

_EVENTS_PER_CUSTOMER = 30.0  # the average that the settings below come to
_EVENTS_PER_CATALOGUE_DEPTH = 250_000
_BLOCK_CUSTOMERS = 20_000
_BLOCK_IDS = 100_000_000  # more than a block can have rows
_MOST_ORDERS = 96  # more than the keenest customer has time for

_SEGMENTS = ("family", "hobbyist", "business")
_COUNTRIES = ("DE", "FR", "GB", "NL", "ES", "SE")
_CHANNELS = ("web", "app", "store")
_COMPLAINTS = {
    "defect": ("It broke after two days.", "It does not work at all.", "A part came off the first time I used it."),
    "billing": ("I was charged twice.", "The invoice shows the wrong amount.", "My refund has not come."),
    "delivery": ("The parcel is late.", "Can I change the address?", "The tracking link shows nothing."),
    "question": ("Does it come in other colours?", "How do I clean it?", "Is there a manual?"),
}
_OPENINGS = ("Hello.", "Good morning.", "About my last order.", "I need some help.", "Hi there.")
_CLOSINGS = ("Thanks.", "Please reply soon.", "Let me know.", "Can you look into it?", "Best regards.")
_MESSAGES = np.array(
    [[f"{a} {b} {c}" for a in _OPENINGS for b in texts for c in _CLOSINGS] for texts in _COMPLAINTS.values()]
)
_DEFECT, _BILLING = 0, 1


def generate_shop(events: int = DEFAULT_EVENTS, seed: int = 0) -> dict[str, pa.Table]:
    """The shop's five tables, with about `events` orders, order items and support tickets in all."""
    parts: dict[str, list[pa.Table]] = {}
    for name, rows in stream_shop(events, seed):
        parts.setdefault(name, []).append(rows)
    return {name: pa.concat_tables(tables) for name, tables in parts.items()}


def stream_shop(events: int, seed: int) -> Iterator[tuple[str, pa.Table]]:
    """The same rows in pieces of bounded size, parents before children. Bad arguments are refused at once."""
    if not isinstance(events, Integral) or not MIN_EVENTS <= events <= MAX_EVENTS:
        raise SourceError(f"events must be a whole number from {MIN_EVENTS:,} to {MAX_EVENTS:,}, not {events!r}.")
    if not isinstance(seed, Integral) or seed < 0:
        raise SourceError(f"seed must be a whole number, 0 or more, not {seed!r}.")
    return _pieces(events, seed)


def _pieces(events: int, seed: int) -> Iterator[tuple[str, pa.Table]]:
    catalogue = make_catalogue(np.random.default_rng([seed, 0]), depth=1 + events // _EVENTS_PER_CATALOGUE_DEPTH)
    yield "products", catalogue.table
    customers = round(events / _EVENTS_PER_CUSTOMER)
    for block, first in enumerate(range(0, customers, _BLOCK_CUSTOMERS)):
        rng = np.random.default_rng([seed, 1 + block])
        yield from _block(rng, catalogue, block, min(_BLOCK_CUSTOMERS, customers - first)).items()


@dataclass(frozen=True)
class _Customers:
    joined: np.ndarray
    segment: np.ndarray
    category: np.ndarray
    """The one they like best."""
    staples: np.ndarray
    """A few products each that they buy again and again."""


@dataclass(frozen=True)
class _Orders:
    customer: np.ndarray
    time: np.ndarray


@dataclass(frozen=True)
class _Items:
    order: np.ndarray
    product: np.ndarray
    quantity: np.ndarray
    unit_price: np.ndarray


@dataclass(frozen=True)
class _Tickets:
    order: np.ndarray
    time: np.ndarray
    topic: np.ndarray


def _block(rng: np.random.Generator, catalogue: Catalogue, block: int, count: int) -> dict[str, pa.Table]:
    customers = _draw_customers(rng, catalogue, count)
    orders = _draw_orders(rng, customers)
    items = _draw_items(rng, catalogue, customers, orders)
    faulty = np.bincount(items.order, catalogue.faulty[items.product], len(orders.time)) > 0
    tickets = _draw_tickets(rng, orders, faulty)
    placed = orders.time <= _draw_departures(rng, customers, orders, tickets, faulty)[orders.customer]

    # Identifiers count only the rows that came before, so that no gap in them tells of later ones.
    customer_id = block * _BLOCK_CUSTOMERS + 1 + np.arange(count)
    first_id = block * _BLOCK_IDS + 1
    order_id = first_id - 1 + np.cumsum(placed)
    buyer_id = customer_id[orders.customer]
    return {
        "customers": _customer_table(rng, customers, customer_id),
        "orders": _numbered(_order_table(rng, orders, items, buyer_id), placed, first_id),
        "order_items": _numbered(_item_table(items, order_id), placed[items.order], first_id),
        "support_tickets": _numbered(_ticket_table(rng, tickets, buyer_id), placed[tickets.order], first_id),
    }


def _draw_customers(rng: np.random.Generator, catalogue: Catalogue, count: int) -> _Customers:
    segment = rng.choice(len(_SEGMENTS), count, p=(0.45, 0.35, 0.2))
    typical = 3 * segment + rng.integers(4, size=count)  # four categories a segment, shared at the edges
    category = np.where(rng.random(count) < 0.85, typical, rng.integers(len(GOODS), size=count))
    staples = catalogue.pick(rng, np.repeat(category[:, None], 3, axis=1))
    return _Customers(np.sort(rng.integers(_END, size=count)), segment, category, staples)


def _draw_orders(rng: np.random.Generator, customers: _Customers) -> _Orders:
    """The orders that would be placed if nobody left, earliest first."""
    count = len(customers.joined)
    shape = (count, _MOST_ORDERS)
    gaps = rng.gamma(3, 1 / 3, shape) * rng.uniform(10, 16, (count, 1))
    gaps += (rng.random(shape) < 0.095) * rng.uniform(35, 90, shape)  # a long silence need not be a departure
    gaps[rng.random(count) < 0.9, 0] = 0  # most sign up at their first checkout
    times = customers.joined[:, None] + (np.cumsum(gaps, axis=1) * _DAY).astype(np.int64)
    customer, nth = np.nonzero(times < _END)
    time = times[customer, nth]
    by_time = np.argsort(time, kind="stable")
    return _Orders(customer[by_time], time[by_time])


def _draw_items(rng: np.random.Generator, catalogue: Catalogue, customers: _Customers, orders: _Orders) -> _Items:
    order = np.repeat(np.arange(len(orders.time)), 1 + rng.binomial(4, 0.35, len(orders.time)))
    customer, count = orders.customer[order], len(order)
    category = np.where(rng.random(count) < 0.6, customers.category[customer], rng.integers(len(GOODS), size=count))
    staple = customers.staples[customer, rng.integers(customers.staples.shape[1], size=count)]
    product = np.where(rng.random(count) < 0.3, staple, catalogue.pick(rng, category))
    quantity = 1 + rng.poisson(np.array([0.4, 0.15, 1.2])[customers.segment[customer]])
    unit_price = np.round(catalogue.price[product] * rng.choice([1, 0.9, 0.8], count, p=(0.8, 0.15, 0.05)), 2)
    return _Items(order, product, quantity, unit_price)


def _draw_tickets(rng: np.random.Generator, orders: _Orders, faulty: np.ndarray) -> _Tickets:
    count = len(orders.time)
    complains = faulty & (rng.random(count) < 0.2)
    topic = np.where(complains, _DEFECT, rng.choice(len(_COMPLAINTS), count, p=(0.15, 0.15, 0.35, 0.35)))
    time = orders.time + rng.integers(_DAY, 7 * _DAY, count)
    order = np.flatnonzero((complains | (rng.random(count) < 0.1)) & (time < _END))
    order = order[np.argsort(time[order], kind="stable")]
    return _Tickets(order, time[order], topic[order])


def _draw_departures(
    rng: np.random.Generator, customers: _Customers, orders: _Orders, tickets: _Tickets, faulty: np.ndarray
) -> np.ndarray:
    """When each customer stops ordering. A few drift away for no reason that the tables show."""
    departure = customers.joined + rng.exponential(10_000 * _DAY, len(customers.joined))
    let_down = faulty & (rng.random(len(faulty)) < 0.95)
    breaks_at = orders.time + rng.uniform(0, 6 * _DAY, len(faulty))
    np.minimum.at(departure, orders.customer[let_down], breaks_at[let_down])
    overcharged = (tickets.topic == _BILLING) & (rng.random(len(tickets.time)) < 0.25)
    np.minimum.at(departure, orders.customer[tickets.order[overcharged]], tickets.time[overcharged])
    return departure


def _customer_table(rng: np.random.Generator, customers: _Customers, customer_id: np.ndarray) -> pa.Table:
    count = len(customer_id)
    age = np.clip(rng.normal(np.array([41, 34, 47])[customers.segment], 10), 18, 85)
    return pa.table(
        {
            "id": customer_id,
            "signed_up_at": _timestamps(customers.joined),
            "segment": pa.array(_SEGMENTS).take(pa.array(customers.segment, mask=rng.random(count) < 0.15)),
            "country": rng.choice(_COUNTRIES, count, p=(0.3, 0.2, 0.2, 0.12, 0.1, 0.08)),
            "birth_date": _START.astype("datetime64[D]") - (age * 365.25).astype("timedelta64[D]"),
            "newsletter": rng.random(count) < np.array([0.45, 0.6, 0.25])[customers.segment],
        }
    )


def _order_table(rng: np.random.Generator, orders: _Orders, items: _Items, buyer_id: np.ndarray) -> pa.Table:
    count = len(buyer_id)
    return pa.table(
        {
            "customer_id": buyer_id,
            "ordered_at": _timestamps(orders.time),
            "channel": pa.array(_CHANNELS).take(rng.choice(len(_CHANNELS), count, p=(0.55, 0.3, 0.15))),
            "total": np.round(np.bincount(items.order, items.quantity * items.unit_price, count), 2),
            "shipped_at": _timestamps(orders.time + rng.integers(_DAY // 4, 5 * _DAY, count)),
        }
    )


def _item_table(items: _Items, order_id: np.ndarray) -> pa.Table:
    return pa.table(
        {
            "order_id": order_id[items.order],
            "product_id": items.product + 1,
            "quantity": items.quantity,
            "unit_price": items.unit_price,
        }
    )


def _ticket_table(rng: np.random.Generator, tickets: _Tickets, buyer_id: np.ndarray) -> pa.Table:
    return pa.table(
        {
            "customer_id": buyer_id[tickets.order],
            "opened_at": _timestamps(tickets.time),
            "topic": pa.array(list(_COMPLAINTS)).take(tickets.topic),
            "message": _MESSAGES[tickets.topic, rng.integers(_MESSAGES.shape[1], size=len(tickets.time))],
        }
    )


def _timestamps(seconds: np.ndarray) -> pa.Array:
    """Null where the time has not come when the data ends."""
    return pa.array(_START + seconds.astype("timedelta64[s]"), mask=seconds >= _END).cast(pa.timestamp("us"))


def _numbered(table: pa.Table, keep: np.ndarray, first_id: int) -> pa.Table:
    table = table.filter(keep)
    return table.add_column(0, "id", pa.array(first_id + np.arange(len(table))))
