"""What a search for weights minimises."""

import numpy as np

from foldstack.arrays import Array
from foldstack.ensemble.pool import Sample
from foldstack.metrics import functions
from foldstack.metrics.scales import SCALES

_SQUARED = {"rmse", "mse", "rmsle", "mcrmse", "r2", "brier"}


class Loss:
    """The metric itself, unless it scores labels: those change in steps, so log loss or squared error stands in."""

    def __init__(self, sample: Sample) -> None:
        pool = sample.pool
        self.sample, self.metric, self.scale = sample, pool.metric, pool.metric.scale
        self.on_values = pool.target.kind == "regression"
        self.is_squared = self.metric.name in _SQUARED or (self.on_values and self.metric.decides)
        self.is_logloss = not self.on_values and (self.metric.decides or self.metric.name == "logloss")

    def __call__(self, blended: Array) -> float:
        """Of predictions on the metric's scale."""
        sample = self.sample
        y = sample.y if self.on_values or sample.pool.target.kind == "multiclass" else sample.truth
        if self.is_squared:
            return functions.mse(sample.truth, blended, sample.weight)
        if self.is_logloss:
            return functions.logloss(y, blended, sample.weight)
        value = self.metric.score(y, SCALES[self.scale].back(blended), sample.weight)
        # AUC is undefined on rows of one class, and squared error is then as good a guide as any.
        return functions.mse(sample.truth, blended, sample.weight) if np.isnan(value) else -self.metric.sign * value

    def slope(self, blended: Array) -> Array | None:
        """The gradient at each prediction, up to a factor; None where only the Gram matrix can guide."""
        truth = self.sample.truth
        if self.on_values:
            if self.metric.objective != "absolute":
                return None
            slope = np.sign(blended - truth)
        elif self.sample.pool.target.kind == "multiclass":
            slope = -truth / np.maximum(blended, 1e-4)
        else:
            slope = (blended - truth) / np.maximum(blended * (1 - blended), 1e-4)
        return np.asarray(slope if self.sample.weight is None else slope * self.sample.weight[:, None])
