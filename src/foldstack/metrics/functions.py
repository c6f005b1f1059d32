"""Scores of values and probabilities. Each takes labels and predictions as 2-D arrays, and weights or None."""

from collections.abc import Callable
from functools import wraps
from typing import TypeAlias

import numpy as np

from foldstack.arrays import Array, per_output, ranks

Score: TypeAlias = Callable[[Array, Array, Array | None], float]

_CLIP = 1e-15


def _mean(values: Array, weight: Array | None) -> float:
    if weight is None:
        return float(values.mean(dtype=np.float64))
    total = weight.sum()
    return float(weight @ values / total) if total else np.nan


def by_column(score: Score) -> Score:
    """The mean over targets, or over classes, one against the rest. Columns that cannot be scored are left out."""

    @wraps(score)
    def mean_score(y: Array, predicted: Array, weight: Array | None) -> float:
        truth = per_output(y, predicted.shape[1])
        scores = [score(truth[:, j], predicted[:, j], weight) for j in range(truth.shape[1])]
        defined = [value for value in scores if not np.isnan(value)]
        return sum(defined) / len(defined) if defined else np.nan

    return mean_score


def sorted_auc(positives: Array, negatives: Array) -> float:
    """Sorts both arrays in place. Ties count as half."""
    if not len(positives) or not len(negatives):
        return np.nan
    positives.sort()
    negatives.sort()
    if len(positives) > len(negatives):
        return 1 - _share_below(negatives, positives)
    return _share_below(positives, negatives)


def _share_below(few: Array, many: Array) -> float:
    below = np.searchsorted(many, few)
    tied = np.flatnonzero(many[np.minimum(below, len(many) - 1)] == few)
    ties = (np.searchsorted(many, few[tied], side="right") - below[tied]).sum()
    return float((below.sum() + ties / 2) / len(few) / len(many))


def _by_threshold(y: Array, predicted: Array, weight: Array | None) -> tuple[Array, Array]:
    """The weight of positives and of negatives at each distinct prediction, from high to low."""
    step = np.unique(-predicted, return_inverse=True)[1]
    weight = np.ones(len(y)) if weight is None else weight
    return np.bincount(step, weight * y), np.bincount(step, weight * (1 - y))


@by_column
def auc(y: Array, predicted: Array, weight: Array | None) -> float:
    if weight is None:
        positive = y == 1
        return sorted_auc(np.compress(positive, predicted), np.compress(~positive, predicted))
    positives, negatives = _by_threshold(y, predicted, weight)
    pairs = positives.sum() * negatives.sum()
    return float(negatives @ (np.cumsum(positives) - positives / 2) / pairs) if pairs else np.nan


def gini(y: Array, predicted: Array, weight: Array | None) -> float:
    return 2 * auc(y, predicted, weight) - 1


@by_column
def average_precision(y: Array, predicted: Array, weight: Array | None) -> float:
    positives, negatives = _by_threshold(y, predicted, weight)
    precision = np.cumsum(positives) / np.maximum(np.cumsum(positives + negatives), _CLIP)
    return float(precision @ positives / positives.sum()) if positives.any() else np.nan


def logloss(y: Array, predicted: Array, weight: Array | None) -> float:
    if predicted.shape[1] > y.shape[1]:
        likelihood = np.take_along_axis(predicted, y.astype(np.intp), axis=1)
    else:
        likelihood = np.abs(predicted + (y - 1))
    losses = np.log(np.maximum(likelihood, _CLIP))
    return -_mean(losses if weight is None else losses.mean(axis=1), weight)


@by_column
def mse(y: Array, predicted: Array, weight: Array | None) -> float:
    return _mean((y - predicted) ** 2, weight)


def brier(y: Array, predicted: Array, weight: Array | None) -> float:
    """Summed over the classes of a multiclass target, as in scikit-learn."""
    return mse(y, predicted, weight) * int(predicted.shape[1] // y.shape[1])


@by_column
def rmse(y: Array, predicted: Array, weight: Array | None) -> float:
    return float(np.sqrt(_mean((y - predicted) ** 2, weight)))


def rmsle(y: Array, predicted: Array, weight: Array | None) -> float:
    return rmse(np.log1p(y), np.log1p(np.maximum(predicted, 0)), weight)


@by_column
def mae(y: Array, predicted: Array, weight: Array | None) -> float:
    return _mean(np.abs(y - predicted), weight)


@by_column
def median_absolute_error(y: Array, predicted: Array, weight: Array | None) -> float:
    errors = np.abs(y - predicted)
    if weight is None:
        return float(np.median(errors))
    order = np.argsort(errors)
    share = np.cumsum(weight[order])
    middle = [min(int(np.searchsorted(share, share[-1] / 2, side)), len(y) - 1) for side in ("left", "right")]
    return float(errors[order[middle]].mean())


@by_column
def mape(y: Array, predicted: Array, weight: Array | None) -> float:
    return _mean(np.abs(y - predicted) / np.maximum(np.abs(y), np.finfo(float).eps), weight)


@by_column
def smape(y: Array, predicted: Array, weight: Array | None) -> float:
    return _mean(2 * np.abs(y - predicted) / np.maximum(np.abs(y) + np.abs(predicted), _CLIP), weight)


@by_column
def r2(y: Array, predicted: Array, weight: Array | None) -> float:
    spread = _mean((y - _mean(y, weight)) ** 2, weight)
    return 1 - _mean((y - predicted) ** 2, weight) / spread if spread else np.nan


@by_column
def pearson(y: Array, predicted: Array, weight: Array | None) -> float:
    if np.ptp(y) == 0 or np.ptp(predicted) == 0:
        return 0.0
    y, predicted = y - _mean(y, weight), predicted - _mean(predicted, weight)
    return float(_mean(y * predicted, weight) / np.sqrt(_mean(y**2, weight) * _mean(predicted**2, weight)))


@by_column
def spearman(y: Array, predicted: Array, weight: Array | None) -> float:
    return pearson(ranks(y)[:, None], ranks(predicted)[:, None], weight)


def mean_average_precision(y: Array, top: Array, weight: Array | None) -> float:
    """`top` holds each row's classes, the likeliest first."""
    return _mean((top == y) @ (1 / np.arange(1, top.shape[1] + 1)), weight)
