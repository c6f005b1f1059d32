"""Feature frames: their columns are floats, categories or dates, and nothing else."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from foldstack.arrays import Array
from foldstack.errors import FoldstackError

DATE_PARTS: dict[str, Callable[[Any], Any]] = {
    "days": lambda dates: (dates - pd.Timestamp("2000-01-01")) / pd.Timedelta(days=1),
    "year": lambda dates: dates.dt.year,
    "quarter": lambda dates: dates.dt.quarter,
    "month": lambda dates: dates.dt.month,
    "week": lambda dates: dates.dt.isocalendar().week,
    "day": lambda dates: dates.dt.day,
    "dayofyear": lambda dates: dates.dt.day_of_year,
    "weekday": lambda dates: dates.dt.day_of_week,
    "hour": lambda dates: dates.dt.hour,
    "minute": lambda dates: dates.dt.minute,
}
USUAL_DATE_PARTS = ["days", "year", "month", "day", "weekday", "hour"]


def is_category(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def is_date(column: pd.Series) -> bool:
    return bool(column.dtype.kind == "M")


def floats(column: pd.Series) -> Array:
    return np.asarray(column.to_numpy(dtype=np.float64, na_value=np.nan))


def _normal_column(column: pd.Series) -> Any:
    if is_date(column):
        return column.dt.tz_convert(None) if column.dt.tz else column
    if column.dtype.kind == "m":
        return column.dt.total_seconds()
    if column.dtype in (np.float32, np.float64):
        return column
    if is_category(column):
        return column.astype("string").astype("category").cat.as_unordered()
    numeric = ("integer", "floating", "mixed-integer-float", "boolean", "decimal")
    if pd.api.types.infer_dtype(column) in numeric:
        return floats(pd.to_numeric(column))
    return column.astype("string").astype("category")


def normalised(frame: pd.DataFrame) -> pd.DataFrame:
    """Any frame that a user's code made, as a feature frame."""
    if (names := frame.columns.map(str)).has_duplicates:
        raise FoldstackError(f"Two feature columns are named {names[names.duplicated()][0]!r}. Rename one.")
    frame = frame.reset_index(drop=True)
    return pd.DataFrame({str(name): _normal_column(column) for name, column in frame.items()}, index=frame.index)


def with_plain_text(frame: pd.DataFrame) -> pd.DataFrame:
    """A copy for a user's code, in which text behaves as it does after `read_csv`."""
    columns = {name: _as_text(column) if is_category(column) else column for name, column in frame.items()}
    return pd.DataFrame(columns, index=frame.index, copy=True)


def _as_text(column: pd.Series) -> Array:
    return np.asarray(np.array([*map(str, column.cat.categories.tolist()), np.nan], dtype=object)[column.cat.codes])


def with_columns(frame: pd.DataFrame, columns: dict[str, Any]) -> pd.DataFrame:
    return pd.DataFrame({**dict(frame.items()), **columns}, index=frame.index, copy=False)


def stacked(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Rows end to end. pandas alone would turn categories that differ into objects."""
    columns = {name: _stacked_column([frame[name] for frame in frames]) for name in frames[0]}
    return pd.DataFrame(columns, index=range(sum(map(len, frames))), copy=False)


def _stacked_column(parts: list[pd.Series]) -> Any:
    if not is_category(parts[0]):
        return pd.concat(parts, ignore_index=True)
    kind = parts[0].cat.categories.dtype
    coded = [part.astype("category").cat for part in parts]
    return pd.api.types.union_categoricals([part.rename_categories(part.categories.astype(kind)) for part in coded])


def date_parts(column: pd.Series, parts: Sequence[str]) -> dict[str, Array]:
    return {f"{part}({column.name})": floats(DATE_PARTS[part](column)) for part in parts}


def for_models(frame: pd.DataFrame, hidden: Sequence[str]) -> pd.DataFrame:
    """Without the id and the group, and with dates as numbers."""
    dates = [name for name, column in frame.items() if is_date(column) and name not in hidden]
    parts = {part: values for name in dates for part, values in date_parts(frame[name], USUAL_DATE_PARTS).items()}
    kept = {name: column for name, column in frame.items() if name not in dates and name not in hidden}
    return pd.DataFrame(kept | parts, index=frame.index, copy=False)


class Levels:
    """Numbers the values of a column: first the known ones, then missing, then unknown."""

    def __init__(self, known: pd.Index) -> None:
        self.known = known
        self.missing, self.unknown, self.size = len(known), len(known) + 1, len(known) + 2

    @classmethod
    def fit(cls, column: pd.Series) -> tuple["Levels", Array]:
        codes, known = (
            (column.cat.codes.to_numpy(), column.cat.categories) if is_category(column) else pd.factorize(column)
        )
        codes = codes.astype(np.intp)
        codes[codes < 0] = len(known)
        return cls(known), codes

    def codes(self, column: pd.Series) -> Array:
        own, codes = Levels.fit(column)
        if own.known is self.known:
            return codes
        found = self.known.get_indexer(own.known)
        return np.asarray(np.append(np.where(found < 0, self.unknown, found), self.missing)[codes])


def row_keys(frame: pd.DataFrame, names: Sequence[str]) -> Array:
    """A 64-bit hash of each row's values in these columns: the same in every table and process."""
    keys = np.zeros(len(frame), dtype=np.uint64)
    for name in names:
        column = frame[name]
        if is_category(column):
            hashes = pd.util.hash_array(column.cat.categories.to_numpy())
            values = np.append(hashes, np.uint64(1))[column.cat.codes.to_numpy()]
        else:
            numbers = floats(DATE_PARTS["days"](column) if is_date(column) else column)
            values = np.where(np.isnan(numbers), np.uint64(1), pd.util.hash_array(numbers + 0.0))
        keys = pd.util.hash_array(keys) ^ values
    return keys
