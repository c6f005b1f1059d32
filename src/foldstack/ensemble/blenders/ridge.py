"""Ridge solutions of a loss that is known as one quadratic for each segment of rows.

The unknowns are the runs' weights, which are penalised, and then a bias for each output, which is not.
"""

from dataclasses import dataclass

import numpy as np

from foldstack.arrays import Array

_PENALTIES = np.logspace(-8, 2, 31)  # relative to a typical run's own curvature


@dataclass(frozen=True)
class Quadratics:
    """Segment s has the loss x'H[s]x / 2 - b[s]'x."""

    H: Array
    b: Array
    runs: int

    def choose_penalty(self) -> float:
        """By leaving out one segment at a time. That needs no row, and respects groups as the folds do."""
        H, b = self.H.sum(axis=0), self.b.sum(axis=0)
        penalties = _PENALTIES * max(float(np.diag(self._reduced(H, b)[0]).mean()), 1e-300)
        if len(self.H) < 2:
            return float(np.median(penalties))
        losses = np.zeros(len(penalties))
        for own_H, own_b in zip(self.H, self.b):
            curvature, pull, biases = self._reduced(H - own_H, b - own_b)
            values, vectors = np.linalg.eigh(curvature)
            weights = (pull @ vectors / (np.maximum(values, 0) + penalties[:, None])) @ vectors.T
            points = np.hstack([weights, biases[-1] - weights @ biases[:-1]])
            losses += ((points @ own_H / 2 - own_b) * points).sum(axis=1)
        return float(penalties[losses.argmin()])

    def solve(self, penalty: float, non_negative: bool) -> Array:
        curvature, pull, biases = self._reduced(self.H.sum(axis=0), self.b.sum(axis=0))
        values, vectors = np.linalg.eigh(curvature)
        values = np.maximum(values, 0) + max(penalty, 1e-12 * values.max(), 1e-300)
        weights = vectors @ (pull @ vectors / values)
        if non_negative and weights.min() < 0:
            from scipy.optimize import nnls

            roots = np.sqrt(values / values.max())
            weights = nnls(roots[:, None] * vectors.T, roots * (weights @ vectors), maxiter=30 * self.runs)[0]
        return np.concatenate([weights, biases[-1] - weights @ biases[:-1]])

    def _reduced(self, H: Array, b: Array) -> tuple[Array, Array, Array]:
        """The problem in the weights alone, with the best biases for any weights."""
        runs = self.runs
        block = H[runs:, runs:]
        # Adding the same number to every class's bias changes nothing, so that block can be singular.
        block = block + np.eye(len(block)) * max(1e-13 * np.trace(block), 1e-300)
        biases = np.linalg.solve(block, np.column_stack([H[runs:, :runs], b[runs:]])).T
        return H[:runs, :runs] - biases[:-1] @ H[runs:, :runs], b[:runs] - H[:runs, runs:] @ biases[-1], biases
