"""Bagging around any model."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from foldstack.arrays import Array, Kind
from foldstack.config import Preparation
from foldstack.models.base import Blueprint, Model, Params, Rows
from foldstack.models.learner import Learner
from foldstack.models.stopping import Watch

if TYPE_CHECKING:
    import pandas as pd
    from optuna import Trial


class Bagging(Model):
    """The mean of one model, fitted on samples drawn with replacement."""

    uses_threads = True
    cost = 5
    defaults: ClassVar[Params] = {"model": "decision_tree", "params": {}, "n_estimators": 25, "max_samples": 1.0}

    @classmethod
    def preparation(cls, params: Params, frame: pd.DataFrame) -> Preparation:
        base: Blueprint = params["model"]
        return base.model.preparation(base.params, frame)

    def fit(self, train: Rows, watch: Watch | None) -> None:
        base: Blueprint = self.params["model"]
        # Chosen once, before sampling: copies of a row on both sides of an inner split would flatter the curve.
        rounds = Learner(base, self.context).choose_rounds(train)
        random, size = (
            np.random.default_rng(self.context.seed),
            max(1, round(len(train.y) * self.params["max_samples"])),
        )
        self.learners = []
        for _ in range(self.params["n_estimators"]):
            context = replace(self.context, seed=int(random.integers(2**31)), rounds=rounds or None)
            self.learners.append(Learner(base, context, early_stopping=False))
            self.learners[-1].fit(train.take(np.sort(random.integers(len(train.y), size=size))))

    def predict(self, X: Any) -> Array:
        return np.asarray(sum(learner.predict(X) for learner in self.learners) / len(self.learners))

    def importance(self) -> Array | None:
        found = [values for learner in self.learners if (values := learner.model.importance()) is not None]
        return np.mean(found, axis=0) if found else None

    @classmethod
    def space(cls, trial: Trial, kind: Kind) -> Params:
        return {"max_samples": trial.suggest_float("max_samples", 0.2, 1)}
