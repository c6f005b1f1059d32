"""A recursive feature machine (Radhakrishnan et al., 2024): kernel ridge regression that learns its own distance.

Each round fits a Laplace kernel, then stretches the space along the directions in which the fit changes most.
A fixed kernel weighs all columns alike, which is why it usually trails trees on tables; this one does not.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from foldstack.arrays import Array, Kind, distances, in_chunks, per_output
from foldstack.models.base import Model, Params, Rows
from foldstack.models.calibration import Calibration, calibrate
from foldstack.models.stopping import Watch

if TYPE_CHECKING:
    from optuna import Trial

_PENALTIES = (0.03, 0.2, 0.002, 1.0)  # the first serves while the distance is learnt
_LEARNING_ROWS = 2000
_GRADIENT_ROWS = 600
_GRADIENT_OUTPUTS = 6
_CHUNK = 2000


def _kernel(A: Array, B: Array) -> Array:
    values = distances(A, B)
    return np.asarray(np.exp(np.negative(values, out=values), out=values))


@dataclass(frozen=True)
class _Fit:
    stretch: Array
    centres: Array
    coefficients: Array

    @classmethod
    def solve(cls, stretch: Array, X: Array, y: Array, weight: Array, penalty: float) -> _Fit:
        from scipy.linalg import cho_factor, cho_solve

        centres = X @ stretch
        kernel = _kernel(centres, centres)
        # The floor covers the rounding of float32 distances between rows that are nearly equal.
        np.fill_diagonal(kernel, 1 + np.maximum(penalty / np.maximum(weight, 1e-6), 2e-3))
        try:
            factor = cho_factor(kernel.T, overwrite_a=True, check_finite=False)
        except np.linalg.LinAlgError:
            return cls.solve(stretch, X, y, weight, 5 * penalty)
        return cls(stretch, centres, cho_solve(factor, y, check_finite=False))

    def __call__(self, X: Array) -> Array:
        return in_chunks(lambda rows: _kernel(rows @ self.stretch, self.centres) @ self.coefficients, X, _CHUNK)

    def gradient_products(self, random: np.random.Generator) -> Array:
        """The mean outer product of the fit's gradients, in the original columns."""
        points, coefficients = self.centres[:_GRADIENT_ROWS], self.coefficients
        if coefficients.shape[1] > _GRADIENT_OUTPUTS:
            coefficients = coefficients @ random.standard_normal((coefficients.shape[1], _GRADIENT_OUTPUTS), np.float32)
        apart = distances(points, self.centres)
        pull = np.where(apart > 2e-3, np.exp(-apart) / np.maximum(apart, 2e-3), 0)
        gradients = [pull @ (self.centres * c[:, None]) - (pull @ c)[:, None] * points for c in coefficients.T]
        original = np.vstack(gradients) @ self.stretch.T
        return np.asarray(original.T @ original, dtype=np.float64)


class FeatureMachine(Model):
    """A kernel model that learns which columns, and which mixes of them, matter."""

    version = 2
    cost = 4
    defaults: ClassVar[Params] = {"width": 3.0, "rounds": 4, "diagonal": False, "power": 0.4, "max_rows": 6000}

    def fit(self, train: Rows, watch: Watch | None) -> None:
        self.random = np.random.default_rng(self.context.seed)
        train = train.take(self.random.permutation(len(train.y)))
        X, y, weight = train.X.astype(np.float32), per_output(train.y, self.context.classes), train.relative_weight
        self.mean, self.spread = np.average(y, axis=0, weights=weight), y.std()
        y = ((y - self.mean) / self.spread).astype(np.float32)

        stretch, penalty, self.calibration = self._scaled(np.eye(X.shape[1]), X), _PENALTIES[0], Calibration()
        if split := train.splitter.last_split(5):
            rows, held = split[0][:_LEARNING_ROWS], split[1][:_LEARNING_ROWS]
            stretch, penalty, margins = self._learn(
                stretch, X[rows], y[rows], weight[rows], X[held], y[held], weight[held]
            )
            if self.context.kind != "regression":
                self.calibration = calibrate(margins[:, 0] if y.shape[1] == 1 else margins, train.take(held))
        most = self.params["max_rows"]
        self.solution = _Fit.solve(stretch, X[:most], y[:most], weight[:most], penalty)

    def _learn(
        self, stretch: Array, X: Array, y: Array, weight: Array, held_X: Array, held_y: Array, held_weight: Array
    ) -> tuple[Array, float, Array]:
        """The stretch and the penalty that do best on the held rows, and the margins that they give there."""
        tried = []

        def attempt(stretch: Array, penalty: float) -> _Fit:
            margins = (fit := _Fit.solve(stretch, X, y, weight, penalty))(held_X)
            tried.append((float(held_weight @ ((margins - held_y) ** 2).sum(axis=1)), stretch, penalty, margins))
            return fit

        fit = attempt(stretch, _PENALTIES[0])
        for _ in range(self.params["rounds"]):
            products = fit.gradient_products(self.random)
            values, vectors = np.linalg.eigh(np.diag(np.diag(products)) if self.params["diagonal"] else products)
            fit = attempt(self._scaled(vectors * np.maximum(values, 1e-30) ** self.params["power"], X), _PENALTIES[0])
        best = min(tried, key=lambda result: result[0])[1]
        for penalty in _PENALTIES[1:]:
            attempt(best, penalty)
        return min(tried, key=lambda result: result[0])[1:]

    def _scaled(self, stretch: Array, X: Array) -> Array:
        """So that a typical pair of rows lies 1 / `width` apart."""
        typical = np.sqrt(2 * (X[:_LEARNING_ROWS] @ stretch).var(axis=0).sum())
        return np.asarray(stretch / ((typical or 1) * self.params["width"]), dtype=np.float32)

    def predict(self, X: Any) -> Array:
        margins = self.solution(X.astype(np.float32)).astype(np.float64)
        if self.context.kind == "regression":
            return np.asarray(margins * self.spread + self.mean)
        return self.calibration.probabilities(margins[:, 0] if self.context.kind == "binary" else margins)

    def importance(self) -> Array:
        return np.asarray((self.solution.stretch**2).sum(axis=1))

    @classmethod
    def space(cls, trial: Trial, kind: Kind) -> Params:
        return {
            "width": trial.suggest_float("width", 0.3, 10, log=True),
            "power": trial.suggest_float("power", 0.15, 0.5),
            "diagonal": trial.suggest_categorical("diagonal", [False, True]),
        }
