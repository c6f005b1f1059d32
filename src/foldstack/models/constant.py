"""The simplest model."""

from typing import Any

import numpy as np

from foldstack.arrays import Array, one_hot
from foldstack.models.base import Model, Rows
from foldstack.models.stopping import Watch


class Constant(Model):
    """The mean label: a baseline, and what any model becomes where there is nothing to learn."""

    prepare = "codes"
    multi_output = True
    cost = 0

    def fit(self, train: Rows, watch: Watch | None) -> None:
        y = one_hot(train.y, self.context.classes) if self.context.kind == "multiclass" else train.y
        self.mean = np.average(y, axis=0, weights=train.weight)

    def predict(self, X: Any) -> Array:
        return np.repeat(np.asarray(self.mean)[None], X.shape[0], axis=0)
