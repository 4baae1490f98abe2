"""Recognises the tables and files that reldl wrote, so that predictions and labels never feed a later model.

They are known by their columns, which unlike any other mark survive a copy, a dump, an import and a spreadsheet.
"""

from collections.abc import Sequence
from itertools import pairwise

from reldl.errors import SourceError
from reldl.notes import note

MODEL_ID = "model_id"
ID_PREFIX = "reldl-"
"""Starts every model's id, which tells the rows that reldl wrote to a table from anyone else's."""
_RESULTS = ("prediction", "lower", "upper", "prediction_set", "reasons", "rank", "score")


def is_output(columns: Sequence[str]) -> bool:
    """Whether columns run: a key, `cutoff`, and then `prediction`, `label`, a vector or an item, `rank` and `score`."""
    names = [name.lower() for name in columns]
    if "cutoff" not in names[1:]:
        return False
    rest = names[names.index("cutoff", 1) + 1 :]
    return rest[:1] in (["prediction"], ["label"], ["embedding_0"]) or ("rank", "score") in pairwise(rest[1:])


def is_output_column(name: str, columns: Sequence[str]) -> bool:
    """Whether reldl wrote a column of a table of predictions, as opposed to someone who added it later."""
    position = columns.index(name)
    is_key = position <= columns.index("cutoff") + 1  # An entity's comes before the cutoff, an item's just after.
    return position < columns.index(MODEL_ID) and (is_key or name in _RESULTS or name.startswith("p_"))


def leave_out(table: str, needed: bool) -> None:
    """Say that a table is reldl's own output and no input. Asking for it all the same is an error."""
    cause = "it has the columns of reldl's own predictions or labels, which are never an input"
    fix = "If it is your own data, give its `cutoff` column another name."
    if needed:
        raise SourceError(f"Cannot read {table!r}: {cause}. {fix}")
    note(f"Left out {table}: {cause}. {fix}")
