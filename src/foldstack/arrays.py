"""Small NumPy helpers that several layers share."""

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
