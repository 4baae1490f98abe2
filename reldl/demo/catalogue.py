"""The synthetic shop's products.

Every supplier sells in every category, at the same few prices, so only the `supplier` column tells the faulty one.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

GOODS = {
    "kitchen": ("kettle", "frying pan", "bread knife"),
    "bedroom": ("pillow", "blanket", "reading lamp"),
    "toys": ("puzzle", "toy train", "kite"),
    "garden": ("watering can", "spade", "planter"),
    "sports": ("yoga mat", "water bottle", "racket"),
    "camping": ("tent", "lantern", "backpack"),
    "audio": ("speaker", "headphones", "radio"),
    "office": ("desk tray", "notebook", "stapler"),
    "tools": ("drill", "tape measure", "wrench"),
    "cleaning": ("mop", "bucket", "scrubbing brush"),
}
STYLES = ("Classic", "Compact", "Deluxe", "Everyday", "Large", "Light", "Modern", "Sturdy")
COLOURS = ("black", "blue", "green", "grey", "red", "white")
PRICES = (7.5, 12.0, 19.0, 29.0, 45.0, 69.0)
SUPPLIERS = tuple(
    f"{tree} {trade}"
    for tree in ("Alder", "Birch", "Cedar", "Hazel", "Juniper", "Larch", "Maple", "Willow")
    for trade in ("Goods", "Supply", "Works")
)
FAULTY_SUPPLIER = "Larch Works"


@dataclass(frozen=True)
class Catalogue:
    table: pa.Table
    shelves: np.ndarray
    """Rows of `table` by category and place on the shelf, the best sellers first."""
    price: np.ndarray
    faulty: np.ndarray

    def pick(self, rng: np.random.Generator, category: np.ndarray) -> np.ndarray:
        """A row of `table` for each of these categories."""
        place = (self.shelves.shape[1] * rng.random(category.shape) ** 1.5).astype(np.int64)
        return self.shelves[category, place]


def make_catalogue(rng: np.random.Generator, depth: int) -> Catalogue:
    """`depth` products from each supplier in each category."""
    shape = (len(GOODS), len(SUPPLIERS) * depth)
    count = shape[0] * shape[1]
    shelves = rng.permutation(count).reshape(shape)
    category, place = np.unravel_index(np.argsort(shelves, axis=None), shape)
    rank = place // depth  # so that a supplier's share of sales is the same at any depth
    # The offset gives every supplier both best sellers and slow ones, and every price.
    supplier = (rank + 7 * category) % len(SUPPLIERS)
    price = np.array(PRICES)[rank % len(PRICES)]
    words = zip(
        rng.choice(STYLES, count),
        rng.choice(COLOURS, count),
        np.array(list(GOODS.values()))[category, rng.integers(3, size=count)],
        strict=True,
    )
    table = pa.table(
        {
            "id": np.arange(1, count + 1),
            "name": list(map(" ".join, words)),
            "category": pa.array(list(GOODS)).take(category),
            "price": price,
            "supplier": pa.array(SUPPLIERS).take(supplier),
        }
    )
    return Catalogue(table, shelves, price, supplier == SUPPLIERS.index(FAULTY_SUPPLIER))
