"""Scores of labels. Each takes confusion matrices, [..., true, predicted], so one call scores many thresholds."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from foldstack.arrays import Array

FromConfusion: TypeAlias = Callable[[Array], Any]


def count(true: Array, predicted: Array, weight: Array | None, classes: int) -> Array:
    cells = true.astype(np.intp) * classes + predicted.astype(np.intp)
    return np.bincount(cells, weight, minlength=classes**2).reshape(classes, classes).astype(np.float64)


def score_labels(function: FromConfusion, y: Array, decided: Array, weight: Array | None, binary: bool) -> float:
    """The mean over targets; for `f1_micro`, the score of their pooled counts."""
    matrices = []
    for true, predicted in zip(y.T, decided.T):
        levels = np.array([0, 1]) if binary else np.union1d(true, predicted)
        matrices.append(count(np.searchsorted(levels, true), np.searchsorted(levels, predicted), weight, len(levels)))
    if len(matrices) > 1 and binary and function in (f1_micro, f1_macro):
        return float(f1(sum(matrices[1:], matrices[0])) if function is f1_micro else np.mean(f1(np.array(matrices))))
    return float(np.mean([function(matrix) for matrix in matrices]))


def _ratio(top: Any, bottom: Any) -> Any:
    return top / np.where(bottom > 0, bottom, 1)


def _margins(matrix: Array) -> tuple[Array, Array, Array]:
    return np.diagonal(matrix, axis1=-2, axis2=-1), matrix.sum(axis=-1), matrix.sum(axis=-2)


def accuracy(matrix: Array) -> Any:
    hits, true, _ = _margins(matrix)
    return _ratio(hits.sum(axis=-1), true.sum(axis=-1))


def balanced_accuracy(matrix: Array) -> Any:
    hits, true, _ = _margins(matrix)
    return _ratio(_ratio(hits, true).sum(axis=-1), (true > 0).sum(axis=-1))


def f1(matrix: Array) -> Any:
    hits, true, predicted = _margins(matrix)
    return _ratio(2 * hits, true + predicted)[..., 1]


def f1_macro(matrix: Array) -> Any:
    hits, true, predicted = _margins(matrix)
    return _ratio(_ratio(2 * hits, true + predicted).sum(axis=-1), (true + predicted > 0).sum(axis=-1))


def f1_micro(matrix: Array) -> Any:
    """With one label a row, this is the accuracy."""
    return accuracy(matrix)


def mcc(matrix: Array) -> Any:
    hits, true, predicted = _margins(matrix)
    total = true.sum(axis=-1)
    spreads = (total**2 - (true**2).sum(axis=-1)) * (total**2 - (predicted**2).sum(axis=-1))
    return _ratio(hits.sum(axis=-1) * total - (true * predicted).sum(axis=-1), np.sqrt(np.maximum(spreads, 0)))


def qwk(matrix: Array) -> Any:
    _, true, predicted = _margins(matrix)
    steps = np.arange(matrix.shape[-1])
    cost = (steps[:, None] - steps) ** 2
    by_chance = _ratio(((true @ cost) * predicted).sum(axis=-1), true.sum(axis=-1))
    return _ratio(by_chance - (matrix * cost).sum(axis=(-2, -1)), by_chance)
