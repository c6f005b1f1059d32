"""From a feature frame to the array that a model needs. Fitted on training rows alone, and blind to labels."""

from typing import Any, Protocol

import numpy as np
import pandas as pd

from foldstack.arrays import Array, skew
from foldstack.config import PREDICTION, Preparation
from foldstack.data.frames import Levels, is_category, with_plain_text

_HUGE = 1e30  # libraries that work in float32 refuse larger numbers, and infinity
_DENSE_LEVELS = 40
_SPARSE_LEVELS = 20_000
_STATISTICS_ROWS = 50_000
_SPLINE_PIECES = 8
_FINE_PIECES = 400  # for all numbers together
_FINE_PIECES_EACH = (4, 24)
_MARGIN = 0.5  # of the training range, beyond which a bounded number stops growing
_TAMED = ("tamed", "splines", "fine_splines")


class Preparer(Protocol):
    sources: list[str]  # the feature behind each column of the array
    categorical: list[int]

    def transform(self, frame: pd.DataFrame) -> Any: ...


def fit_preparer(how: Preparation, frame: pd.DataFrame, sparse: bool) -> Preparer:
    if how == "none":
        return Untouched(frame)
    return Codes(frame, fill=how == "ordinal") if how in ("codes", "ordinal") else Dense(frame, how, sparse)


def _common_levels(column: pd.Series, most: int | None = None) -> tuple[Levels, Array]:
    """The categories that occur twice or more, in sorted order, and the count of each code."""
    levels, codes = Levels.fit(column)
    counts = np.bincount(codes, minlength=levels.size)
    seen = counts[: levels.missing]
    kept = np.flatnonzero(seen >= 2)
    kept = kept[levels.known[kept].argsort()]
    kept = kept[np.sort(np.argsort(-seen[kept], kind="stable")[:most])]
    rare = len(codes) - seen[kept].sum() - counts[levels.missing]
    return Levels(levels.known[kept]), np.append(seen[kept], [counts[levels.missing], rare])


class Untouched:
    def __init__(self, frame: pd.DataFrame) -> None:
        self.sources = list(frame.columns)
        self.categorical = [place for place, name in enumerate(frame) if is_category(frame[name])]

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        return with_plain_text(frame[self.sources])


class Codes:
    """For trees: numbers as they are, categories as whole numbers. `fill` puts missing numbers below all others.

    Missing and rare categories get a code each. One NaN would put XGBoost on its far slower path for sparse data.
    """

    def __init__(self, frame: pd.DataFrame, fill: bool) -> None:
        self.sources, self.fill = list(frame.columns), fill
        self.levels = {name: _common_levels(column)[0] for name, column in frame.items() if is_category(column)}
        self.categorical = [place for place, name in enumerate(self.sources) if name in self.levels and not fill]
        self.offsets, self.fills = dict.fromkeys(self.sources, 0.0), dict.fromkeys(self.sources, 0.0)
        for name in self.sources:
            if name not in self.levels and len(values := frame[name].to_numpy()[np.isfinite(frame[name].to_numpy())]):
                low, high = float(values.min()), float(values.max())
                # float32 cannot tell apart large numbers that lie close together, such as times in seconds.
                self.offsets[name] = low if abs(low) > 1e5 and abs(low) > high - low else 0.0
                self.fills[name] = max(low - self.offsets[name] - max(1.0, (high - low) / 100), -_HUGE)

    def transform(self, frame: pd.DataFrame) -> Array:
        matrix = np.empty((len(frame), len(self.sources)), dtype=np.float32, order="F")
        for place, name in enumerate(self.sources):
            if levels := self.levels.get(name):
                matrix[:, place] = levels.codes(frame[name])
            else:
                matrix[:, place] = np.clip(frame[name].to_numpy() - self.offsets[name], -_HUGE, _HUGE)
            if self.fill:
                np.nan_to_num(matrix[:, place], copy=False, nan=self.fills[name])
        return matrix


class _Number:
    """One numeric column, filled and scaled."""

    def __init__(self, values: Array, how: Preparation, pieces: int) -> None:
        self.how, self.flags_missing = how, not np.isfinite(values).all()
        known = values[np.isfinite(values)]
        self.varies = bool(len(known) and np.ptp(known) > 0)
        sample = known[:: 1 + len(known) // _STATISTICS_ROWS]
        self.fill: float = float(np.median(sample)) if len(known) else 0.0
        self.low: float = float(known.min()) if len(known) else 0.0
        self.high: float = float(known.max()) if len(known) else 0.0
        self.log_unit, self.knots = 0.0, np.empty(0)
        if how in _TAMED and self.varies:
            self._choose_knots(sample, pieces)
            self._choose_shape(sample)
        shaped = self._shaped(self._filled(values))
        self.mean: float = 0.0 if how == "plain" else shaped.mean()
        self.spread: float = 1.0 if how == "plain" else shaped.std() or 1.0

    def _choose_knots(self, sample: Array, pieces: int) -> None:
        if self.how == "fine_splines":  # a very common value, such as 0, must not take up most of the knots
            values, counts = np.unique(sample, return_counts=True)
            sample = np.repeat(values, np.minimum(counts, 1 + len(sample) // 100))
        method: Any = "nearest" if self.how == "fine_splines" else "linear"
        if len(knots := np.unique(np.quantile(sample, np.linspace(0, 1, pieces + 1), method=method))) > 2:
            self.knots = knots

    def _choose_shape(self, sample: Array) -> None:
        if (before := skew(sample)) > 0.75 and len(np.unique(sample)) > 2:
            self.log_unit = float(np.median(sample[sample > self.low] - self.low)) / 2
            if abs(skew(self._shaped(sample))) > 0.8 * before:
                self.log_unit = 0.0

    def _filled(self, values: Array) -> Array:
        filled = np.where(np.isfinite(values), values, self.fill).astype(np.float64).clip(-_HUGE, _HUGE)
        if self.how != "bounded":
            return filled
        margin = _MARGIN * (self.high - self.low)
        return filled.clip(self.low - margin, self.high + margin)

    def _shaped(self, values: Array) -> Array:
        return np.arcsinh((values - self.low) / self.log_unit) if self.log_unit else values

    def columns(self, values: Array) -> list[Array]:
        filled = self._filled(values)
        scaled = (self._shaped(filled) - self.mean) / self.spread
        columns = [np.clip(scaled, -5, 5) if self.how in _TAMED else scaled]
        columns += [np.clip((filled - low) / (high - low), 0, 1) - 0.5 for low, high in zip(self.knots, self.knots[1:])]
        return [*columns, ~np.isfinite(values)] if self.flags_missing else columns


class Dense:
    """For linear models, kernels and nets: no missing values, and a column for each category."""

    def __init__(self, frame: pd.DataFrame, how: Preparation, sparse: bool) -> None:
        self.categorical: list[int] = []
        numbers = {name: column.to_numpy() for name, column in frame.items() if not is_category(column)}
        fine = int(np.clip(_FINE_PIECES // max(1, len(numbers)), *_FINE_PIECES_EACH))
        pieces = {"splines": _SPLINE_PIECES, "fine_splines": fine}.get(how, 0)
        self.numbers = {
            # Other runs' predictions are on the right scale already, and must stay linear.
            name: _Number(values, "standard" if name.startswith(PREDICTION) and how == "tamed" else how, pieces)
            for name, values in numbers.items()
        }
        self.sources = [name for name, number in self.numbers.items() for _ in number.columns(np.zeros(1))]
        self.slots: dict[str, tuple[Levels, Array]] = {}
        start = len(self.sources)
        for name, column in frame.items():
            if is_category(column):
                levels, counts = _common_levels(column, _SPARSE_LEVELS if sparse else _DENSE_LEVELS)
                used = counts >= 2
                self.slots[name] = levels, np.where(used, len(self.sources) + np.cumsum(used) - 1, -1)
                self.sources += [name] * int(used.sum())
        self.is_sparse = sparse and len(self.sources) - start > 500
        self.dtype = (
            np.float32 if len(frame) * (start if self.is_sparse else len(self.sources)) > 30_000_000 else np.float64
        )

    def transform(self, frame: pd.DataFrame) -> Any:
        numeric = (values for name, number in self.numbers.items() for values in number.columns(frame[name].to_numpy()))
        width = len(self.sources) - (
            sum(int((slots >= 0).sum()) for _, slots in self.slots.values()) if self.is_sparse else 0
        )
        matrix = np.zeros((len(frame), width if self.sources else 1), dtype=self.dtype, order="F")
        for place, values in enumerate(numeric):
            matrix[:, place] = values
        hot = np.array(
            [slots[levels.codes(frame[name])] for name, (levels, slots) in self.slots.items()], dtype=np.intp
        )
        rows, places = np.nonzero(hot >= 0)[-1], hot[hot >= 0]
        if not self.is_sparse:
            matrix[rows, places] = 1
            return matrix
        from scipy import sparse

        ones = np.ones(len(rows), dtype=self.dtype)
        categories = sparse.csr_matrix((ones, (rows, places - width)), shape=(len(frame), len(self.sources) - width))
        return sparse.hstack([sparse.csr_matrix(matrix), categories], format="csr")
