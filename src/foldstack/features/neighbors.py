"""What a row's nearest neighbours say about its label. Nested, as target encoding is.

An additive trend is taken out first. The distance is learnt on what is left, so it follows the columns that interact.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from foldstack.arrays import Array, distances, in_chunks, relative
from foldstack.config import Names, OneOrMore
from foldstack.data.frames import for_models, with_columns
from foldstack.features.base import ColumnStep, Fitting, check_width
from foldstack.features.distance import learn_stretch
from foldstack.models.preparation import Dense

_BLOCKS = 10
_TREND_PENALTY = 10
_KERNEL_WIDTH, _KERNEL_NOISE = 4, 0.1
_MANY_ROWS = 25_000  # beyond it, comparing all pairs of rows is too slow
_TREE_DIMENSIONS = 6  # beyond it, a search tree is no faster than comparing all pairs


def _fit_trend(terms: Array, y: Array, weight: Array) -> Array:
    """Ridge coefficients. The first term is the constant, which is not penalised."""
    weighted = terms.T * weight
    penalty = np.diag(np.append(1e-6, np.full(len(weighted) - 1, _TREND_PENALTY)))
    return np.asarray(np.linalg.solve(weighted @ terms + penalty, weighted @ y), dtype=np.float32)


@dataclass(frozen=True)
class _Neighborhood:
    """Labelled rows, among which other rows find their neighbours."""

    points: Array
    y: Array
    residuals: Array
    weight: Array
    trend: Array

    @classmethod
    def of(cls, points: Array, terms: Array, y: Array, weight: Array) -> "_Neighborhood":
        sample = slice(None, None, 1 + len(y) // _MANY_ROWS)
        trend = _fit_trend(terms[sample], y[sample], weight[sample])
        return cls(points, y, y - terms @ trend, weight, trend)

    def describe(self, points: Array, terms: Array, counts: list[int]) -> Array:
        from sklearn.neighbors import NearestNeighbors

        search = NearestNeighbors(algorithm="kd_tree" if points.shape[1] <= _TREE_DIMENSIONS else "brute")
        # In float32 a row's distances would depend a little on the rows that are asked for with it.
        apart, rows = search.fit(self.points.astype(float)).kneighbors(
            points.astype(float), min(max(counts), len(self.y))
        )
        trend, residuals = terms @ self.trend, self.residuals[rows]
        near = (self.weight[rows] / (apart + 0.1 * apart[:, -1:] + 1e-6))[:, :, None]
        columns = [trend + (self._kriging_weights(apart, rows) * residuals).sum(axis=1)]
        for count in counts:
            shares = near[:, :count] / near[:, :count].sum(axis=1, keepdims=True)
            columns.append((shares * self.y[rows[:, :count]]).sum(axis=1))
            columns.append(trend + (shares * residuals[:, :count]).sum(axis=1))
        return np.hstack([*columns, apart[:, [0, -1]]], dtype=np.float32)

    def _kriging_weights(self, apart: Array, rows: Array) -> Array:
        """Unlike a plain mean, they count neighbours that lie close to each other as less than two."""

        def solve(chunk: Array) -> Array:
            around = self.points[rows[chunk]] - self.points[rows[chunk, :1]]
            kernel = np.exp(distances(around, around) / -_KERNEL_WIDTH)
            diagonal = np.arange(rows.shape[1])
            kernel[:, diagonal, diagonal] = 1 + _KERNEL_NOISE / self.weight[rows[chunk]]
            return np.asarray(np.linalg.solve(kernel, np.exp(apart[chunk, :, None] / -_KERNEL_WIDTH)))

        return in_chunks(solve, np.arange(len(rows)), 1 + 100_000 // rows.shape[1] ** 2)


class Neighbors(ColumnStep):
    needs_labels = True

    columns: Names = ["*"]
    counts: Annotated[list[Annotated[int, Field(ge=1, le=100)]], OneOrMore] = Field([1, 4, 16], min_length=1)
    dimensions: int | None = Field(None, ge=1)

    def fit_transform(self, frame: pd.DataFrame, fitting: Fitting) -> pd.DataFrame:
        labels, state = fitting.labels, self.state
        assert labels is not None
        given = for_models(frame[self.choose(frame, fitting)], [])
        state["preparers"] = Dense(given, "tamed", sparse=False), Dense(given, "splines", sparse=False)
        state["names"] = self._names(labels.suffixes)
        X, terms = self._arrays(frame)
        y = ((labels.outputs - labels.outputs.mean(axis=0)) / (labels.outputs.std() or 1)).astype(np.float32)
        weight = np.maximum(relative(labels.weight, len(y)), 1e-6, dtype=np.float32)

        residuals = _Neighborhood.of(X, terms, y, weight).residuals
        source = pd.factorize(np.array(state["preparers"][0].sources or [""]))[0]
        stretch = learn_stretch(X, residuals, source, labels.splitter.blocks(_BLOCKS))
        state["kept"] = self._telling(stretch * X.std(axis=0), len(X))
        state["stretch"] = stretch[state["kept"]]
        points = X[:, state["kept"]] * state["stretch"]

        made = np.full((len(X), len(state["names"])), np.nan, dtype=np.float32)
        for others, own in labels.splitter.splits(_BLOCKS):
            known = _Neighborhood.of(points[others], terms[others], y[others], weight[others])
            made[own] = known.describe(points[own], terms[own], self.counts)
        state["known"] = _Neighborhood.of(points, terms, y, weight)
        return with_columns(frame, dict(zip(state["names"], made.T)))

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        state, (X, terms) = self.state, self._arrays(frame)
        made = state["known"].describe(X[:, state["kept"]] * state["stretch"], terms, self.counts)
        return with_columns(frame, dict(zip(state["names"], made.T)))

    def _arrays(self, frame: pd.DataFrame) -> tuple[Array, Array]:
        """The columns of the distance, and the terms of the trend."""
        given = for_models(frame[self.chosen], [])
        X, terms = (preparer.transform(given) for preparer in self.state["preparers"])
        return np.ascontiguousarray(X, np.float32), np.hstack([np.ones((len(X), 1)), terms], dtype=np.float32)

    def _telling(self, spreads: Array, rows: int) -> Array:
        """The columns that take a noticeable part in the distance."""
        most = self.dimensions or (64 if rows <= _MANY_ROWS else _TREE_DIMENSIONS)
        widest = np.argsort(-spreads, kind="stable")[:most]
        return widest[: np.count_nonzero(spreads >= 0.02 * spreads.max())]

    def _names(self, suffixes: list[str]) -> list[str]:
        kinds = ["kriged", *(f"{kind}{count}" for count in self.counts for kind in ("mean", "trend"))]
        check_width(len(kinds) * len(suffixes), "neighbors")
        names = [kind + suffix for kind in kinds for suffix in suffixes]
        return [f"neighbors({name})" for name in (*names, "nearest", "farthest")]
