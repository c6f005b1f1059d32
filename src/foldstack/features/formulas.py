"""A search, inside the fold, for the sums, products and ratios of columns that small trees miss."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from pydantic import Field

from foldstack.arrays import Array
from foldstack.config import Names
from foldstack.data.frames import for_models, with_columns
from foldstack.features.base import ColumnStep, Fitting
from foldstack.features.numeric import OPERATIONS, numbers_of
from foldstack.models import registry
from foldstack.models.base import Context, Rows
from foldstack.models.predictor import Predictor

_SEARCHED_ROWS = 6000
_SEARCHED_COLUMNS = 20
_SEARCHED_OUTPUTS = 4
_TREES = {"n_estimators": 40, "learning_rate": 0.2, "num_leaves": 8, "max_bin": 63, "colsample_bytree": 1.0}
_BINS = 12
_SHORTLIST = 60
_MOST_OPERANDS = 4
_NOISE = 4  # standard deviations of a useless formula's score


@dataclass(frozen=True)
class _Formula:
    """One column, or an operation on a formula and a multiple of a column."""

    column: str
    left: "_Formula | None" = None
    sign: str = ""
    factor: float = 1

    def values(self, columns: dict[str, Array]) -> Array:
        if self.left is None:
            return columns[self.column]
        with np.errstate(all="ignore"):
            values = OPERATIONS[self.sign](self.left.values(columns), self.factor * columns[self.column])
        return np.where(np.isfinite(values), values, np.nan)

    def __len__(self) -> int:
        return 1 if self.left is None else 1 + len(self.left)

    def __str__(self) -> str:
        multiple = self.column if self.factor == 1 else f"{self.factor:g}*{self.column}"
        return multiple if self.left is None else f"({self.left}{self.sign}{multiple})"


class _Search:
    """Takes the formula that explains most of the residuals, subtracts what it explains, and tries to lengthen it."""

    def __init__(self, columns: dict[str, Array], residuals: Array) -> None:
        self.columns, self.residuals = columns, residuals
        self.spreads = {name: _spread(values) for name, values in columns.items()}
        self.bins: dict[_Formula, Array] = {}
        self.scores: dict[_Formula, float] = {}
        for left, right in combinations(columns, 2):
            self._consider(self._extensions(_Formula(left), [right]))

    def best(self) -> Iterator[_Formula]:
        freedom = _BINS * len(self.residuals)
        while shortlist := sorted(self.scores, key=lambda formula: -self.scores[formula])[:_SHORTLIST]:
            self.scores |= {formula: self._score(formula) for formula in shortlist}
            best = max(shortlist, key=self.scores.__getitem__)
            if self.scores.pop(best) < freedom + _NOISE * np.sqrt(2 * freedom):
                return
            yield best
            self.residuals[:, self.bins[best]] -= self.residuals[:, self.bins[best]].mean(axis=2, keepdims=True)
            if len(best) < _MOST_OPERANDS:
                self._consider(self._extensions(best, self.columns))

    def _extensions(self, left: _Formula, names: Iterable[str]) -> Iterator[_Formula]:
        """Sums come as they are, for columns of one unit, and also balanced, for those of different units."""
        spread = _spread(left.values(self.columns))
        for name in names:
            yield from (_Formula(name, left, sign) for sign in OPERATIONS)
            if not 0.7 < (factor := float(f"{spread / self.spreads[name]:.2g}")) < 1.4:
                yield from (_Formula(name, left, sign, factor) for sign in "+-")

    def _consider(self, formulas: Iterable[_Formula]) -> None:
        for formula in formulas:
            self.bins[formula] = np.argsort(formula.values(self.columns)).astype(np.int16).reshape(_BINS, -1)
            self.scores[formula] = self._score(formula)

    def _score(self, formula: _Formula) -> float:
        """A chi-squared statistic in which each bin has its own variance, so that a few wild rows count little."""
        binned = self.residuals.take(self.bins[formula], axis=1)
        return float((binned.sum(axis=2) ** 2 / (np.einsum("obr,obr->ob", binned, binned) + 1e-20)).sum())


def _spread(values: Array) -> float:
    known = values[np.isfinite(values)]
    return float(np.abs(known - np.median(known)).mean() or 1) if len(known) else 1.0


class BestFormulas(ColumnStep):
    needs_labels = True

    columns: Names = [":continuous"]
    count: int = Field(16, ge=1)

    def fit(self, frame: pd.DataFrame, fitting: Fitting) -> None:
        labels, names = fitting.labels, self.choose(frame, fitting)
        assert labels is not None
        rows = np.random.default_rng(0).permutation(len(frame))[: min(len(frame), _SEARCHED_ROWS) // _BINS * _BINS]
        self.state["formulas"] = []
        if len(names) < 2 or not len(rows):
            return
        y = labels.outputs[rows][:, np.argsort(-labels.outputs.var(axis=0), kind="stable")[:_SEARCHED_OUTPUTS]]
        sample = Rows(for_models(frame.iloc[rows], fitting.hidden), y, None, labels.splitter.take(rows))
        trees = Predictor(
            registry.blueprint("lightgbm", _TREES, "regression", str), Context("regression"), early_stopping=False
        )
        trees.fit(sample, None)
        residuals = np.ascontiguousarray(((y - trees.predict(sample.X)) / (y.std() or 1)).T, dtype=np.float32)
        importance = trees.importance()
        strongest = sorted(names, key=lambda name: -importance.get(name, 0))[:_SEARCHED_COLUMNS]
        search = _Search({name: numbers_of(frame, name)[rows] for name in strongest}, residuals)
        self.state["formulas"] = [formula for _, formula in zip(range(self.count), search.best())]

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        columns = {name: numbers_of(frame, name) for name in self.chosen}
        return with_columns(frame, {str(formula): formula.values(columns) for formula in self.state["formulas"]})
