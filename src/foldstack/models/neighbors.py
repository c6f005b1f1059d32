"""Nearest neighbours. scikit-learn finds them; the vote is ours, because its own takes no row weights."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from foldstack.arrays import Array, Kind, per_output
from foldstack.errors import unknown
from foldstack.models.base import Model, Params, Rows
from foldstack.models.stopping import Watch

if TYPE_CHECKING:
    from optuna import Trial

_PRIOR_NEIGHBOURS = 0.2  # keeps a class that no neighbour has from a probability of zero


class Neighbors(Model):
    """The mean label of the nearest rows."""

    libraries = ("sklearn",)
    multi_output = True
    defaults: ClassVar[Params] = {"n_neighbors": 20, "weights": "distance", "p": 2}

    def fit(self, train: Rows, watch: Watch | None) -> None:
        from sklearn.neighbors import NearestNeighbors

        if self.params["weights"] not in ("distance", "uniform"):
            raise unknown("value of weights:", str(self.params["weights"]), ["distance", "uniform"])
        count, p = min(self.params["n_neighbors"], len(train.y)), self.params["p"]
        self.index = NearestNeighbors(n_neighbors=count, p=p, algorithm="auto" if train.X.shape[1] <= 8 else "brute")
        self.index.fit(np.ascontiguousarray(train.X))
        self.y, self.weight = per_output(train.y, self.context.classes), train.relative_weight

    def predict(self, X: Any) -> Array:
        distances, rows = self.index.kneighbors(np.ascontiguousarray(X))
        nearness = (
            1 / (distances + 0.05 * distances[:, -1:] + 1e-6)
            if self.params["weights"] == "distance"
            else np.ones(rows.shape)
        )
        votes = self.weight[rows] * nearness / nearness.mean(axis=1, keepdims=True)
        prior = 1e-9 if self.context.kind == "regression" else _PRIOR_NEIGHBOURS
        total = prior * np.average(self.y, axis=0, weights=self.weight)
        for place in range(rows.shape[1]):
            total = total + votes[:, place, None] * self.y[rows[:, place]]
        return np.asarray(total / (votes.sum(axis=1, keepdims=True) + prior))

    @classmethod
    def space(cls, trial: Trial, kind: Kind) -> Params:
        return {
            "n_neighbors": trial.suggest_int("n_neighbors", 2, 200, log=True),
            "weights": trial.suggest_categorical("weights", ["distance", "uniform"]),
        }
