"""A dict of pandas data frames or Arrow tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa

from reldl.connectors.cells import from_values
from reldl.connectors.source import Listing, Source, date_columns
from reldl.errors import SourceError


class Frames(Source):
    def __init__(self, frames: Mapping[str, Any]) -> None:
        self._frames = {name: _checked(name, frame) for name, frame in frames.items()}
        self.tables = sorted(self._frames)

    def describe(self, table: str) -> Listing:
        frame = self._frames[table]
        if isinstance(frame, pa.Table):
            return Listing(frame.column_names, dates=date_columns(frame.schema))
        return Listing(list(frame.columns), dates=[name for name, kind in frame.dtypes.items() if kind.kind == "M"])

    def read(self, table: str, columns: Sequence[str]) -> pa.Table:
        frame = self._frames[table]
        if isinstance(frame, pa.Table):
            return frame.select(columns)
        return pa.table({name: _from_series(frame[name]) for name in columns})


def _checked(name: object, frame: object) -> pd.DataFrame | pa.Table:
    if not isinstance(name, str) or not name:
        raise SourceError(f"A table's name must be text, and {name!r} is not a name.")
    if isinstance(frame, pd.DataFrame):
        return _flat(name, frame)
    if isinstance(frame, pa.Table):
        return frame
    if hasattr(frame, "__arrow_c_stream__") and not isinstance(frame, pd.Series):
        return pa.table(frame)
    raise SourceError(f"Table {name!r} is a {type(frame).__name__}. Give a pandas DataFrame or an Arrow table.")


def _flat(name: str, frame: pd.DataFrame) -> pd.DataFrame:
    """Text column names, and an index that means something (a named one, or one of times) as columns."""
    if isinstance(frame.columns, pd.MultiIndex):
        raise SourceError(f"Table {name!r} has several levels of column names. Flatten them to one.")
    if isinstance(frame.index, pd.DatetimeIndex) and frame.index.name is None:
        frame = frame.rename_axis("index")
    if levels := [level for level in frame.index.names if level is not None and level not in frame.columns]:
        frame = frame.reset_index(levels)
    return frame.rename(columns=str)


def _from_series(series: pd.Series) -> pa.Array | pa.ChunkedArray:
    if isinstance(series.dtype, pd.CategoricalDtype):
        return _from_series(pd.Series(series.cat.categories)).take(
            pa.array(series.cat.codes.to_numpy(), mask=series.isna().to_numpy())
        )
    if isinstance(series.dtype, pd.PeriodDtype):
        # A row about a period is not known before the period's last day.
        return pa.array(series.dt.end_time.dt.floor("D") if _is_coarse(series.dtype) else series.dt.end_time)
    if isinstance(series.dtype, pd.SparseDtype):
        return _from_series(series.sparse.to_dense())
    if series.dtype == object or series.dtype.kind == "c" or isinstance(series.dtype, pd.IntervalDtype):
        return from_values([None if missing else v for v, missing in zip(series, series.isna(), strict=True)])
    return pa.array(series, from_pandas=True)


def _is_coarse(dtype: pd.PeriodDtype) -> bool:
    """Whether a period is a day or longer."""
    period = pd.Period("2000-01-01", freq=dtype.freq)
    return bool((period + 1).start_time - period.start_time >= pd.Timedelta(days=1))
