"""Small NumPy helpers that several layers share."""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# What a prediction column means. Ordinal targets are "regression"; each label of a multi-label target is "binary".
Kind: TypeAlias = Literal["regression", "binary", "multiclass"]


def sigmoid(logits: Array) -> Array:
    probabilities: Array = 1 / (1 + np.exp(-np.clip(logits, -60, 60)))
    return probabilities


def softmax(logits: Array) -> Array:
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    probabilities: Array = powers / powers.sum(axis=-1, keepdims=True)
    return probabilities


def one_hot(labels: Array, count: int) -> Array:
    return np.asarray(labels.reshape(-1, 1) == np.arange(count), dtype=np.float64)


def per_output(y: Array, outputs: int) -> Array:
    """Labels with a column for each output: class numbers become indicators, and all others stay as they are."""
    y = y.reshape(len(y), -1) if y.ndim == 1 else y
    return one_hot(y, outputs) if outputs > y.shape[1] else y


def in_chunks(function: Callable[[Array], Array], X: Array, rows: int) -> Array:
    """`function(X)`, for one whose working memory grows with the rows."""
    return np.concatenate([function(X[start : start + rows]) for start in range(0, len(X), rows)])


def distances(A: Array, B: Array) -> Array:
    """Between each row of A and each row of B; for stacks of matrices, within each pair."""
    squares = A @ (-2 * np.swapaxes(B, -1, -2))
    squares += (A * A).sum(axis=-1)[..., None]
    squares += (B * B).sum(axis=-1)[..., None, :]
    return np.asarray(np.sqrt(np.maximum(squares, 0, out=squares), out=squares))


def relative(weight: Array | None, rows: int) -> Array:
    """Weights with a mean of 1, and so all ones where the rows have none."""
    return np.ones(rows) if weight is None else np.asarray(weight / weight.mean())


def take(values: Array | None, rows: Array | slice) -> Array | None:
    return None if values is None else values[rows]


def ranks(values: Array) -> Array:
    """Ranks scaled into (0, 1); equal values share their mean rank."""
    _, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    scaled: Array = (np.cumsum(counts) - counts / 2)[position] / len(values)
    return scaled


def pool_dtype(cells: int) -> type[np.floating[Any]]:
    """Many runs are held in float32, which halves their memory and doubles the speed; a few stay exact."""
    return np.float32 if cells > 5_000_000 else np.float64


def skew(values: Array) -> float:
    centred = values.astype(np.float64) - values.mean()
    squares = centred * centred
    return float((squares * centred).mean() / squares.mean() ** 1.5) if squares.any() else 0.0
