"""Recognises the tables and files that reldl wrote, so that predictions and labels never feed a later model.

They are known by their columns, which unlike any other mark survive a copy, a dump, an import and a spreadsheet.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

from reldl.errors import SourceError
from reldl.notes import note

MODEL_ID = "model_id"
ID_PREFIX = "reldl-"
"""Starts every model's id, which tells the rows that reldl wrote to a table from anyone else's."""
_RESULTS = ("prediction", "lower", "upper", "prediction_set", "reasons", "rank", "score")
_MEASURE = (
    r"(in_|out_|weighted_)?degree|pagerank|eigenvector|betweenness|closeness|clustering|community|orbit_\d+"
    r"|closed_walks_\d+|common_neighbors|jaccard|adamic_adar|katz"
)
_EVERYDAY = (["degree"], ["community"])
"""Measures that alone are as likely to be anyone's column."""
_MOST_KEYS = 3


def is_output(columns: Sequence[str]) -> bool:
    """Whether columns run: a key, `cutoff`, and then `prediction`, `label`, a vector or an item, `rank` and `score`."""
    names = [name.lower() for name in columns]
    if "cutoff" not in names[1:]:
        return False
    rest = names[names.index("cutoff", 1) + 1 :]
    return rest[:1] in (["prediction"], ["label"], ["embedding_0"]) or ("rank", "score") in pairwise(rest[1:])


def is_graph_output(columns: Sequence[str]) -> bool:
    """Whether columns are keys and then only what `reldl graph` works out. With no cutoff, this is less certain."""
    names = [name.lower() for name in columns]
    if _are_pairs(names[:-2], "source_", "target_") and names[-2:] == ["rank", "score"]:
        return True
    if _are_pairs(names[:-1], "first_", "second_") and names[-1] == "similarity":
        return True
    return any(_are_results(names[keys:]) for keys in range(1, min(_MOST_KEYS + 1, len(names))))


def _are_pairs(names: list[str], one: str, other: str) -> bool:
    return len(names) > 1 and all(name.startswith((one, other)) for name in names)


def _are_results(names: list[str]) -> bool:
    return (
        (names[0] == "prediction" and all(name.startswith("p_") for name in names[1:]))
        or names == [f"embedding_{i}" for i in range(len(names))]
        or names[:4] == ["nodes", "edges", "paths_3", "triangles"]
        or (names not in _EVERYDAY and all(re.fullmatch(_MEASURE, name) for name in names))
    )


def is_any_output(columns: Sequence[str]) -> bool:
    return is_output(columns) or is_graph_output(columns)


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


def leave_out_graph_output(table: str) -> None:
    note(
        f"Left out {table}: it has the columns that `reldl graph` writes, which may hold labels or the future. "
        "To read it all the same, name it in --tables or in the schema."
    )
