"""The simplest model."""

from typing import Any

import numpy as np

from foldstack.arrays import Array, per_output
from foldstack.models.base import Model, Rows
from foldstack.models.stopping import Watch


class Constant(Model):
    """The mean label: a baseline, and what any model becomes where there is nothing to learn."""

    prepare = "codes"
    multi_output = True
    cost = 0

    def fit(self, train: Rows, watch: Watch | None) -> None:
        self.mean = np.average(per_output(train.y, self.context.classes), axis=0, weights=train.weight)

    def predict(self, X: Any) -> Array:
        return np.repeat(np.asarray(self.mean)[None], X.shape[0], axis=0)
