"""A random shop and random queries, each query paired with a slow Python function that answers it.

customers <- orders <- items. An order reaches its customer by a composite key, and a second customer by a key that
is known only once it has shipped. Times are seconds from 1970, and mostly fall exactly on a window's bound.
"""

import calendar
import operator
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa

from tests.support import database

FIRST_DAY = datetime(2024, 3, 28)  # The clocks change in Berlin on the 31st, which April also lacks.
SIGNS = {"=": operator.eq, "!=": operator.ne, "<>": operator.ne, "<": operator.lt, ">=": operator.ge}
REACH = {"minutes": 3000, "hours": 72, "days": 4, "weeks": 2, "months": 2}


def mean(values):
    return sum(values) / len(values)


REDUCERS = {
    "COUNT": len,
    "COUNT_DISTINCT": lambda values: len(set(values)),
    "SUM": sum,
    "AVG": mean,
    "MIN": min,
    "MAX": max,
    "FIRST": lambda values: values[0],
    "LAST": lambda values: values[-1],
    "LIST_DISTINCT": lambda values: sorted(set(values)),
}


class Shop:
    def __init__(self, random):
        self.random = random
        self.zone = ZoneInfo(random.choice(["UTC", "Europe/Berlin", "Asia/Kolkata"]))
        self.day_only = random.random() < 0.3
        pick = random.choice

        def time(null=0.1):
            days = pick([*range(-2, 9), 17, 33, 34, 64, -28])
            offset = timedelta(days=days, seconds=pick([0, 0, 0, 1, -1, 3600, 43200]))
            return None if random.random() < null else FIRST_DAY + offset

        self.customers = [
            {"land": land, "id": i, "code": f"{land}{i}", "joined": pick([datetime(2020, 1, 1), time()])}
            | {"age": pick([None, 0, 1, 2])}
            for land in ("x", "y'")
            for i in (1, 2)
        ]
        self.orders = [
            {"id": f"o{i:02}", "land": pick(["x", "y'"]), "buyer": pick([1, 1, 2, 2, 9, None])}
            | {"giftee": pick(["x1", "x2", "y'1", "gone", None]), "placed": time(), "shipped": time(0.2)}
            | {"total": pick([None, -1.5, 0.0, 1.0, 2.25]), "note": pick([None, "a%b", "ab", "b"])}
            | {"rating": pick([None, 1, 2, 3]), "closed": time(0.8)}
            for i in random.sample(range(40), 40)
        ]
        self.items = [
            {"id": i, "order_id": pick([*(o["id"] for o in self.orders), "gone", None]), "count": pick([None, 1, 2])}
            for i in range(50)
        ]
        self.cutoffs = sorted({self.instant(FIRST_DAY + timedelta(days=random.randrange(6))) for _ in range(3)})

    def database(self):
        def frame(rows):
            return pa.Table.from_pylist(rows).to_pydict()

        key = "identifier"
        schema = {
            "customers": {
                "primary_key": ["land", "id"],
                "time_column": "joined",
                "columns": {"land": key, "id": key, "code": key, "joined": "date", "age": "number"},
            },
            "orders": {
                "primary_key": "id",
                "valid_from": "placed",
                "valid_to": "closed",
                "foreign_keys": [
                    {"columns": ["land", "buyer"], "table": "customers"},
                    {"columns": "giftee", "table": "customers", "references": "code"},
                ],
                "columns": {"id": key, "land": key, "buyer": key, "total": "number", "note": "text", "closed": "date"}
                | {"placed": {"type": "date", "day_only": self.day_only}}
                | {"shipped": {"type": "date", "known": "when_reached"}}
                | {"giftee": {"type": key, "known_at": "shipped"}, "rating": {"type": "number", "known_at": "shipped"}},
            },
            "items": {
                "primary_key": "id",
                "time_from": "order_id",
                "foreign_keys": [{"columns": "order_id", "table": "orders"}],
                "columns": {"id": key, "order_id": key, "count": "number"},
            },
        }
        return database({name: frame(getattr(self, name)) for name in schema}, schema, self.zone.key)

    def instant(self, wall_clock):
        return int(wall_clock.replace(tzinfo=self.zone, fold=1).timestamp())

    def shift(self, instant, count, unit):
        if unit in ("minutes", "hours"):
            return instant + timedelta(**{unit: count}).total_seconds()
        local = datetime.fromtimestamp(instant, UTC).astimezone(self.zone).replace(tzinfo=None)
        if unit != "months":
            return self.instant(local + timedelta(**{unit: count}))
        year, month = divmod(local.year * 12 + local.month - 1 + count, 12)
        return self.instant(local.replace(year, month + 1, min(local.day, calendar.monthrange(year, month + 1)[1])))

    def reached(self, wall_clock, at):
        return wall_clock is not None and self.instant(wall_clock) <= at

    def known(self, order):
        placed = order["placed"]
        return self.instant(placed.replace(hour=0, minute=0, second=0) + timedelta(days=1) if self.day_only else placed)

    def history(self, customer, table, as_giftee, at, forward):
        """(time, values as seen at `at`) for each of a customer's orders or items, oldest first."""
        found = []
        for order in self.orders:
            if order["placed"] is None or (not forward and self.reached(order["closed"], at)):
                continue
            if not self.reached(order["shipped"], at):
                order = order | {"shipped": None, "giftee": None, "rating": None}
            bought = (order["land"], order["buyer"]) == (customer["land"], customer["id"])
            if order["giftee"] == customer["code"] if as_giftee else bought:
                rows = [order] if table == "orders" else [i for i in self.items if i["order_id"] == order["id"]]
                found += [(self.known(order), order | row | {"age": customer["age"]}) for row in rows]
        return sorted(found, key=lambda pair: (pair[0], pair[1]["id"]))

    def filter(self):
        def unless_null(column, test):
            return lambda row: None if row[column] is None else test(row[column])

        return self.random.choice(
            [
                ("orders.total > -1", unless_null("total", lambda v: v > -1)),
                ("orders.rating NOT IN (1, 3)", unless_null("rating", lambda v: v not in (1, 3))),
                ("orders.note CONTAINS '%'", unless_null("note", lambda v: "%" in v)),
                ("orders.note NOT LIKE 'a%b'", unless_null("note", lambda v: v == "b")),
                ("orders.note STARTS WITH 'a'", unless_null("note", lambda v: v[0] == "a")),
                ("orders.note ENDS WITH 'ab'", unless_null("note", lambda v: v == "ab")),
                ("orders.shipped IS NULL", lambda row: row["shipped"] is None),
                ("orders.placed >= '2024-04-01'", lambda row: row["placed"] >= datetime(2024, 4, 1)),
                ("customers.age <> 1", unless_null("age", lambda v: v != 1)),
            ]
        )

    def aggregate(self, forward, functions):
        random = self.random
        function, unit, as_giftee = random.choice(functions), random.choice(list(REACH)), random.random() < 0.3
        table, column = random.choice([("orders", "total"), ("orders", "rating"), ("items", "count")])
        column = "*" if function == "COUNT" and random.random() < 0.5 else column
        near, far = random.choice([0, 0, 0, 1]) * (REACH[unit] // 3), random.choice([REACH[unit] // 2, REACH[unit]])
        far = max(far, near + 1)
        start, end = (near, far) if forward else (random.choice([-far, None]), -near)
        condition, keep = self.logic(self.filter) if random.random() < 0.4 else ("", lambda row: True)

        def answer(customer, cutoff):
            last = self.shift(cutoff, end, unit)
            first = float("-inf") if start is None else self.shift(cutoff, start, unit)
            history = self.history(customer, table, as_giftee, last if forward else cutoff, forward)
            values = [row.get(column, 1) for time, row in history if first < time <= last and keep(row)]
            values = [value for value in values if value is not None]
            return REDUCERS[function](values) if values or function in ("COUNT", "COUNT_DISTINCT", "SUM") else None

        via = "giftee" if as_giftee else random.choice(["buyer", "land, buyer"])
        where = f" WHERE {condition}" if condition else ""
        return (
            f"{function}({table}.{column} VIA {via}{where}, {'-INF' if start is None else start}, {end}, {unit})",
            answer,
        )

    def comparison(self, forward):
        sign, number = self.random.choice(list(SIGNS)), self.random.choice([0, 1, 2])
        left_text, left = self.aggregate(forward, list(REDUCERS)[:-1])
        others = [(number, lambda *_: number), ("customers.age", lambda customer, _: customer["age"])]
        right_text, right = self.random.choice([*others, others[0], self.aggregate(forward, ["COUNT", "MAX"])])

        def answer(*example):
            values = left(*example), right(*example)
            return None if None in values else SIGNS[sign](*values)

        return f"{left_text} {sign} {right_text}", answer

    def logic(self, simple):
        """A condition alone, negated, or joined with another, in SQL's logic of three values."""
        (text, one), (other_text, other) = simple(), simple()
        word = self.random.choice(["", "", "NOT", "AND", "OR"])
        if not word:
            return text, one
        if word == "NOT":
            return f"NOT {text}", lambda *given: None if one(*given) is None else not one(*given)

        def answer(*given):
            values, deciding = (one(*given), other(*given)), word == "OR"
            return deciding if deciding in values else None if None in values else not deciding

        return f"({text} {word} {other_text})", answer

    def condition(self, forward):
        return self.logic(lambda: self.comparison(forward))

    def examples(self, label, *conditions):
        """{(cutoff in microseconds, land, id): label}"""
        return {
            (cutoff * 10**6, customer["land"], customer["id"]): label(customer, cutoff)
            for cutoff in self.cutoffs
            for customer in self.customers
            if self.reached(customer["joined"], cutoff)
            and all(condition(customer, cutoff) for condition in conditions)
            and label(customer, cutoff) is not None
        }
