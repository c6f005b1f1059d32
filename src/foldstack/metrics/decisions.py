"""The last step from predictions to labels: thresholds, cut points, class multipliers, top-k."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from foldstack.arrays import Array, take
from foldstack.data.target import Target
from foldstack.metrics import confusion
from foldstack.metrics.metric import Metric

# {"cuts": [[...] for each target]} or {"multipliers": [...]}; None is the plain rule: the nearest or likeliest class.
Rule: TypeAlias = dict[str, Any] | None

_CANDIDATE_CUTS = 400
_MOST_ROWS = 100_000  # for class multipliers, whose search reads the rows many times


@dataclass(frozen=True)
class Decider:
    metric: Metric
    target: Target

    def apply(self, predictions: Array, rule: Rule = None) -> Array:
        if self.metric.top_k:
            return np.argsort(-predictions, axis=1, kind="stable")[:, : self.metric.top_k]
        if self.target.task == "multiclass":
            return np.asarray((predictions * rule["multipliers"] if rule else predictions).argmax(axis=1)[:, None])
        if self.target.task == "regression":
            return predictions
        columns = []
        for column, values in enumerate(predictions.T):
            levels = self.target.levels(column)
            columns.append(levels[np.searchsorted(rule["cuts"][column] if rule else _midpoints(levels), values)])
        return np.column_stack(columns)

    def fit(self, y: Array, predictions: Array, weight: Array | None) -> Rule:
        gain = self.metric.from_confusion
        if gain is None:
            return None
        if self.target.task == "multiclass":
            rows = slice(None, None, 1 + len(y) // _MOST_ROWS)
            return {"multipliers": _fit_multipliers(gain, y[rows, 0], predictions[rows], take(weight, rows)).tolist()}
        if self.target.task == "multilabel" and gain in (confusion.f1_macro, confusion.f1_micro):
            gain = confusion.f1
        columns = range(y.shape[1])
        return {"cuts": [_fit_cuts(gain, self.target.levels(j), y[:, j], predictions[:, j], weight) for j in columns]}


def _midpoints(levels: Array) -> Array:
    return np.asarray((levels[1:] + levels[:-1]) / 2)


def _fit_cuts(
    gain: confusion.FromConfusion, levels: Array, y: Array, values: Array, weight: Array | None
) -> list[float]:
    """Move one cut at a time to its best place. The rows are read once, into counts below each candidate."""
    ordered = np.sort(values)
    between = _midpoints(np.unique(ordered[np.linspace(0, len(y) - 1, _CANDIDATE_CUTS).astype(int)]))
    plain, true = _midpoints(levels), np.searchsorted(levels, y)
    candidates = np.unique(np.concatenate([between, plain]))
    cells = np.searchsorted(candidates, values) * len(levels) + true
    counts = np.bincount(cells, weight, minlength=(len(candidates) + 1) * len(levels)).reshape(-1, len(levels))
    below = np.vstack([np.zeros(len(levels)), np.cumsum(counts, axis=0)])

    def gains(cuts: Array) -> Array:
        edges = np.pad(cuts + 1, ((0, 0), (1, 1)), constant_values=((0, 0), (0, len(candidates) + 1)))
        return np.asarray(gain(np.diff(below[edges], axis=1).transpose(0, 2, 1)))

    # Predictions shrink towards the mean, so cuts that reproduce the class shares are often the better start.
    by_share = ordered[np.minimum(np.cumsum(np.bincount(true, minlength=len(levels)))[:-1], len(y) - 1)]
    starts = np.minimum(np.searchsorted(candidates, np.array([plain, by_share])), len(candidates) - 1)
    cuts = starts[gains(starts).argmax()]
    for _ in range(1 if len(cuts) == 1 else 4):
        for index in range(len(cuts)):
            bounds = np.concatenate([[0], cuts, [len(candidates) - 1]])
            places = np.arange(bounds[index], bounds[index + 2] + 1)
            trials = np.tile(cuts, (len(places), 1))
            trials[:, index] = places
            scores = gains(trials)
            best = np.flatnonzero(scores == scores.max())
            cuts = trials[best[len(best) // 2]]
    return [float(cut) for cut in candidates[cuts]]


def _fit_multipliers(gain: confusion.FromConfusion, y: Array, probabilities: Array, weight: Array | None) -> Array:
    classes = probabilities.shape[1]

    def score(labels: Array) -> float:
        return float(gain(confusion.count(y, labels, weight, classes)))

    counts = np.bincount(y.astype(np.intp), weight, minlength=classes)
    shares = np.where(counts > 0, counts, counts.max()) / counts.max()
    options = [shares**-power for power in (0, 0.25, 0.5, 0.75, 1)]
    multipliers: Array = max(options, key=lambda option: score((probabilities * option).argmax(axis=1)))
    for label in range(classes if classes <= 20 else 0):
        others = probabilities * multipliers
        own, others[:, label] = others[:, label].copy(), -1
        rival, rival_value = others.argmax(axis=1), others.max(axis=1)
        scores = {f: score(np.where(own * f > rival_value, label, rival)) for f in (1, 0.8, 1.25, 0.6, 1.6, 0.4, 2.5)}
        multipliers[label] *= max(scores, key=scores.__getitem__)
    return multipliers
