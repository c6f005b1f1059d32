"""The scales that models and blends work on."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from foldstack.arrays import Array, Kind, sigmoid, softmax

_EDGE = 1e-6  # a forest's exact 0 or 1 must not become an infinite logit


class Scale(NamedTuple):
    forward: Callable[[Array], Array]
    back: Callable[[Array], Array]


def _logit(probabilities: Array) -> Array:
    odds: Array = np.clip(probabilities, _EDGE, 1 - _EDGE)
    odds /= 1 - odds
    return np.log(odds, out=odds)


# log1p and sqrt keep the sign, so that any target or prediction has an image.
SCALES = {
    "none": Scale(lambda values: values, lambda values: values),
    "log1p": Scale(
        lambda v: np.sign(v) * np.log1p(np.abs(v)), lambda v: np.sign(v) * np.expm1(np.minimum(np.abs(v), 700))
    ),
    "sqrt": Scale(lambda values: np.sign(values) * np.sqrt(np.abs(values)), lambda values: values * np.abs(values)),
    "log": Scale(lambda values: np.log(np.maximum(values, 1e-300, dtype=np.float64)), np.exp),
    "logit": Scale(_logit, sigmoid),
    "softmax": Scale(lambda values: np.log(np.maximum(values, _EDGE)), softmax),
}


def linear_scale(kind: Kind, metric_scale: str) -> str:
    """Where predictions are added and weighted by a linear model."""
    return {"binary": "logit", "multiclass": "softmax"}.get(kind, metric_scale)
