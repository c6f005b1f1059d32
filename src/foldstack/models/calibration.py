"""Probabilities for models that give only margins. The inner split follows the outer rule, unlike scikit-learn's."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldstack.arrays import Array, sigmoid, softmax
from foldstack.metrics.functions import logloss
from foldstack.models.base import Rows

_INNER_PARTS = 4


@dataclass(frozen=True)
class Calibration:
    slope: float = 2.0
    shift: Array | float = 0.0

    def probabilities(self, margins: Array) -> Array:
        return (
            sigmoid(self.slope * margins + self.shift)
            if margins.ndim == 1
            else softmax(self.slope * margins + self.shift)
        )


def fit_calibration(train: Rows, fit_margins: Callable[[Rows], Callable[[Any], Array]]) -> Calibration:
    if (split := train.splitter.last_split(_INNER_PARTS)) is None:
        return Calibration()
    # The inner model must give a margin for every class, so one that only the held rows have joins its rows.
    absent = ~np.isin(train.y[split[1]], train.y[split[0]])
    if absent.all():
        return Calibration()
    held = train.take(split[1][~absent])
    margins = fit_margins(train.take(np.concatenate([split[0], split[1][absent]])))(held.X)
    return calibrate(margins, held)


def calibrate(margins: Array, held: Rows) -> Calibration:
    from scipy.optimize import minimize

    margins = margins.astype(np.float64)  # float32 would round away the small steps that find the slope
    unit, priors = float(margins.std()) or 1.0, np.ones(1)
    if margins.ndim > 1:  # margins say little about how common each class is
        priors = np.log(np.bincount(held.y.astype(int), held.weight, minlength=margins.shape[1]) + 1)

    def calibration(point: Array) -> Calibration:
        return Calibration(float(np.exp(point[0])) / unit, point[1] * priors)

    def loss(point: Array) -> float:
        probabilities = calibration(point).probabilities(margins).reshape(len(margins), -1)
        # The small penalty keeps the slope finite where the held rows are separated perfectly.
        return logloss(held.y[:, None], probabilities, held.weight) + float(point @ point) / len(margins)

    return calibration(minimize(loss, np.zeros(2), method="L-BFGS-B", bounds=[(-5, 4), (-20, 20)]).x)
