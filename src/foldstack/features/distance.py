"""Learning how much each column should count in the distance between rows.

It is neighbourhood component analysis (Goldberger et al., 2004) with one factor for each column, on samples of rows.
"""

import numpy as np

from foldstack.arrays import Array, distances

_STEPS = 50
_ASKING_ROWS = 192
_VOTING_ROWS = 3000


def learn_stretch(X: Array, y: Array, source: Array, block: Array) -> Array:
    """Factors under which a soft vote of the rows in other blocks best predicts `y`.

    Columns with the same `source`, such as the levels of one category, share their factor.
    """
    random, count = np.random.default_rng(0), source.max() + 1
    logs, momentum, size = np.full(count, np.log(4 / np.sqrt(count))), np.zeros(count), np.zeros(count)
    for step in range(1, _STEPS + 1 if np.ptp(block) else 0):
        own = block == random.choice(block)
        asking, voting = (
            random.choice(rows, min(most, len(rows)), replace=False)
            for rows, most in ((np.flatnonzero(own), _ASKING_ROWS), (np.flatnonzero(~own), _VOTING_ROWS))
        )
        stretch = np.exp(logs, dtype=np.float32)[source]
        slope = np.bincount(source, _slope(X[asking] * stretch, y[asking], X[voting] * stretch, y[voting]))
        momentum, size = 0.7 * momentum + 0.3 * slope, 0.9 * size + 0.1 * slope**2
        logs -= 0.3 * (1.1 - step / _STEPS) * momentum / (np.sqrt(size + 0.1 * size.mean()) + 1e-12)
    return np.asarray(np.exp(logs, dtype=np.float32)[source])


def _slope(A: Array, y_of_A: Array, B: Array, y_of_B: Array) -> Array:
    """Of the squared error of B's vote on A, by the logarithm of each column's factor."""
    apart = np.maximum(distances(A, B), 0.1)
    votes = np.exp(np.maximum(apart.min(axis=1, keepdims=True) - apart, -30))
    votes /= votes.sum(axis=1, keepdims=True)
    errors = (predicted := votes @ y_of_B) - y_of_A
    pull = votes * ((errors * predicted).sum(axis=1, keepdims=True) - errors @ y_of_B.T) / apart
    return np.asarray(pull.sum(axis=1) @ A**2 + pull.sum(axis=0) @ B**2 - 2 * (A * (pull @ B)).sum(axis=0))
