"""What each row adds to the weight of its edge."""

import numpy as np
import pyarrow as pa

from reldl.analytics.views.moment import Moment, column_named, matching
from reldl.analytics.views.view import Floats
from reldl.database.database import Rows
from reldl.database.sql import is_numeric
from reldl.errors import TaskError
from reldl.notes import note

COUNT = "count"
"""The weight that is 1 for each row, unless the table has a column of that name."""


def counts_rows(moment: Moment, table: str | None, weight: str) -> bool:
    return weight.lower() == COUNT and not (table and matching(COUNT, moment.db.schema.tables[table].columns))


def row_weights(moment: Moment, table: str, weight: str, rows: Rows) -> Floats:
    if counts_rows(moment, table, weight):
        return np.ones(len(rows))
    column = column_named(moment.db, table, weight)
    if len(rows) and not is_numeric(moment.db.storage(table, column)):
        raise TaskError(f"{table}.{column} holds no numbers, so it cannot be a weight. Try --weight {COUNT}.")
    weights = np.asarray(moment.values(table, column).take(rows).cast(pa.float64(), safe=False))
    if wrong := ((weights < 0) | np.isinf(weights)).sum():
        raise TaskError(
            f"{table}.{column} is negative or infinite in {wrong:,} row(s), so it cannot be a weight. Correct them, "
            f"or use --weight {COUNT}."
        )
    if empty := (~(weights > 0)).sum():
        note(f"{empty:,} row(s) of {table} link nothing, since their {column} is 0 or null.")
    return np.nan_to_num(weights)
