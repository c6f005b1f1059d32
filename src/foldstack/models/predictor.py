"""A model on a raw feature frame: its preparation, and one learner for each target."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from foldstack.arrays import Array
from foldstack.config import Preparation
from foldstack.errors import FoldstackError
from foldstack.metrics.scales import SCALES
from foldstack.models.base import Blueprint, Context, Rows
from foldstack.models.learner import Learner
from foldstack.models.preparation import fit_preparer


@dataclass
class Predictor:
    blueprint: Blueprint
    context: Context
    transform: str = "none"
    prepare: Preparation | None = None
    early_stopping: bool | int = True

    def fit(self, train: Rows, valid: Rows | None, rounds: list[int] | None = None) -> Array | None:
        """Here `X` is a feature frame and `y` has a column for each target. Returns the predictions for `valid`."""
        model = self.blueprint.model
        how = self.prepare or model.preparation(self.blueprint.params, train.X)
        self.preparer = fit_preparer(how, train.X, model.takes_sparse)
        train, valid = self._prepared(train), valid and self._prepared(valid)

        targets = train.y.shape[1]
        columns: list[int | slice] = [slice(None)] if targets > 1 and model.multi_output else list(range(targets))
        self.learners, predictions = [], []
        for index, column in enumerate(columns):
            context = replace(self.context, rounds=rounds[index] or None if rounds else None)
            self.learners.append(learner := Learner(self.blueprint, context, self.early_stopping))
            own_valid = valid and replace(valid, y=valid.y[:, column])
            predictions.append(learner.fit(replace(train, y=train.y[:, column]), own_valid))
        return None if valid is None else self._finished([part for part in predictions if part is not None])

    def predict(self, frame: pd.DataFrame) -> Array:
        X = self.preparer.transform(frame)
        return self._finished([learner.predict(X) for learner in self.learners])

    def _prepared(self, rows: Rows) -> Rows:
        y = SCALES[self.transform].forward(rows.y)
        return replace(rows, X=self.preparer.transform(rows.X), y=y, categorical=self.preparer.categorical)

    def _finished(self, columns: list[Array]) -> Array:
        predictions = SCALES[self.transform].back(np.hstack(columns))
        if not np.isfinite(predictions).all():
            raise FoldstackError("The model predicted NaN or infinity. Check its parameters.")
        if self.context.kind != "regression" and (predictions.min() < -1e-6 or predictions.max() > 1 + 1e-6):
            raise FoldstackError("The model's predictions are not probabilities: they leave the range 0 to 1.")
        return predictions if self.context.kind == "regression" else np.clip(predictions, 0, 1)

    @property
    def rounds(self) -> list[int]:
        return [learner.rounds for learner in self.learners]

    def importance(self) -> dict[str, float]:
        """Each feature's share, which sums to 1; empty for a model that has no such measure."""
        shares: dict[str, float] = defaultdict(float)
        for learner in self.learners:
            values = learner.model.importance()
            if values is not None and len(values) == len(self.preparer.sources) and values.sum() > 0:
                for name, share in zip(self.preparer.sources, (values / values.sum()).tolist()):
                    shares[name] += share / len(self.learners)
        return dict(shares)
