"""A net that drops the inputs it does not need, so it can afford many fine pieces of each number."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

import numpy as np

from foldstack.arrays import Array, Kind
from foldstack.models.base import Params
from foldstack.models.mlp import MLP
from foldstack.models.optimisers import AdamW, Soap

if TYPE_CHECKING:
    from optuna import Trial


class SparseMLP(MLP):
    """A neural network that picks its inputs from fine linear pieces of each number."""

    prepare = "fine_splines"
    steps_a_round = (16, 100)
    defaults: ClassVar[Params] = {
        "width": 64,
        "depth": 3,
        "dropout": 0.05,
        "learning_rate": 0.01,
        "sparsity": 16.0,
        "alpha": 1.5,
        "batch_size": 256,
        "rounds": None,
    }

    def patience(self) -> int:
        return 12

    def _optimiser(self) -> AdamW:
        return Soap(self.network, 0)

    def _penalise(self, flat: Array, gradient: Array, noise: float, round_: int) -> None:
        """The penalties act as a prior: they weigh more with few rows and noisy labels.

        They fade from round to round, so that early stopping also chooses their strength.
        """
        strength = noise * (10 / round_) ** 0.7
        layers, slopes = self.network.layers(flat), self.network.layers(gradient)
        for (weights, _), (slope, _) in zip(layers, slopes):
            slope += weights * np.float32(strength * self.params["alpha"])
        # On the root of each input's length, which pulls weak inputs to zero and leaves strong ones nearly alone.
        weights, slope = layers[0][0], slopes[0][0]
        lengths = np.sqrt(np.einsum("ij,ij->i", weights, weights))
        slope += weights * (strength * self.params["sparsity"] / (lengths + 0.01) / np.sqrt(2 * lengths + 0.2))[:, None]

    def importance(self) -> Array:
        return np.asarray(np.square(self.network.layers(self.weights)[0][0]).sum(axis=1))

    @classmethod
    def space(cls, trial: Trial, kind: Kind) -> Params:
        return {
            "width": trial.suggest_int("width", 24, 160, log=True),
            "depth": trial.suggest_int("depth", 1, 5),
            "dropout": trial.suggest_float("dropout", 0, 0.2),
            "learning_rate": trial.suggest_float("learning_rate", 3e-3, 3e-2, log=True),
            "sparsity": trial.suggest_float("sparsity", 2, 100, log=True),
            "alpha": trial.suggest_float("alpha", 0.1, 10, log=True),
        }
