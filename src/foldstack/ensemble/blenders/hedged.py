"""Halfway between greedy and linear weights. They err in different ways, and few rows cannot tell which is better."""

import numpy as np

from foldstack.ensemble.blend import Blend
from foldstack.ensemble.blenders.base import Blender
from foldstack.ensemble.blenders.greedy import Greedy
from foldstack.ensemble.blenders.linear import Linear
from foldstack.ensemble.pool import Sample


class Hedged(Blender):
    def fit(self, sample: Sample) -> Blend:
        greedy, linear = (method.model_validate({}).fit_once(sample) for method in (Greedy, Linear))
        weights = np.mean([greedy.weights, linear.weights], axis=0)
        return Blend(weights.tolist(), linear.scale, bias=[bias / 2 for bias in linear.bias or []])
