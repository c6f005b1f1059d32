"""scikit-learn's two gradient boosters. They grow in stages, so that the watch can stop them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from foldstack.arrays import Array, Kind
from foldstack.errors import FoldstackError
from foldstack.models.base import Params, Rows
from foldstack.models.scikit import ScikitModel
from foldstack.models.stopping import Watch, boosting_patience, most_rounds

if TYPE_CHECKING:
    from optuna import Trial


class _Staged(ScikitModel):
    rounds_name: ClassVar[str]

    def patience(self) -> int:
        return boosting_patience(self.params["learning_rate"])

    def build(self, train: Rows) -> Any:
        if self.params.get("n_iter_no_change") or self.params.get("early_stopping"):
            raise FoldstackError(
                "scikit-learn's own early stopping ignores groups and time. Use the run's `early_stopping`."
            )
        return super().build(train)

    def fit(self, train: Rows, watch: Watch | None) -> None:
        self.estimator = self.build(train).set_params(warm_start=True)
        most = most_rounds(self.params[self.rounds_name], self.context, watch)
        size, stop = 0, False
        while size < most and not stop:
            size = min(most, int(size * 1.4) + 2 * watch.patience) if watch else most
            self.estimator.set_params(**{self.rounds_name: size}).fit(
                train.X, self.labels(train), sample_weight=train.weight
            )
            if watch:
                stages = islice(enumerate(self._stages(watch.X), start=1), watch.last_round, None)
                stop = any(watch.see(round_, self.shaped(stage)) for round_, stage in stages)
        self.rounds = watch.best_round if watch else None

    def _stages(self, X: Array) -> Iterator[Array]:
        regression = self.context.kind == "regression"
        yield from self.estimator.staged_predict(X) if regression else self.estimator.staged_predict_proba(X)

    def predict(self, X: Any) -> Array:
        return self.shaped(next(islice(self._stages(X), self.rounds - 1, None))) if self.rounds else super().predict(X)


class GradientBoosting(_Staged):
    """Gradient boosting with exact splits; slow on large tables."""

    prepare = "ordinal"
    rounds_name = "n_estimators"
    cost = 6
    defaults: ClassVar[Params] = {
        "n_estimators": None,
        "learning_rate": 0.05,
        "max_depth": 4,
        "max_features": 0.3,
        "min_samples_leaf": 10,
        "subsample": 0.9,
    }

    def blank(self) -> Any:
        from sklearn import ensemble

        if self.context.kind != "regression":
            return ensemble.GradientBoostingClassifier()
        objective = self.context.objective
        return ensemble.GradientBoostingRegressor(loss=objective if objective == "huber" else f"{objective}_error")

    @classmethod
    def space(cls, trial: Trial, kind: Kind) -> Params:
        return {
            "max_depth": trial.suggest_int("max_depth", 2, 8),
            "max_features": trial.suggest_float("max_features", 0.1, 1),
            "min_samples_leaf": trial.suggest_int("min_samples_leaf", 1, 100, log=True),
            "subsample": trial.suggest_float("subsample", 0.5, 1),
        }


class HistGradientBoosting(_Staged):
    """scikit-learn's gradient boosting on histograms."""

    prepare = "codes"
    rounds_name = "max_iter"
    cost = 2
    defaults: ClassVar[Params] = {
        "max_iter": None,
        "learning_rate": 0.05,
        "max_leaf_nodes": 24,
        "min_samples_leaf": 20,
        "max_features": 0.5,
        "l2_regularization": 1.0,
    }

    def blank(self) -> Any:
        from sklearn import ensemble

        if self.context.kind != "regression":
            return ensemble.HistGradientBoostingClassifier(early_stopping=False)
        loss = "squared_error" if self.context.objective == "squared" else "absolute_error"
        return ensemble.HistGradientBoostingRegressor(loss=loss, early_stopping=False)

    def settings(self, train: Rows) -> Params:
        bins = self.params.get("max_bins", 255)
        few_levels = [place for place in train.categorical if train.X[:, place].max() < bins - 1]
        return {"categorical_features": few_levels or None} | super().settings(train)

    def fit(self, train: Rows, watch: Watch | None) -> None:
        X = np.where(np.isnan(train.X).all(axis=0), 0, train.X)  # it cannot bin a column that has no value
        super().fit(Rows(X, train.y, train.weight, train.splitter, train.categorical), watch)

    @classmethod
    def space(cls, trial: Trial, kind: Kind) -> Params:
        return {
            "max_leaf_nodes": trial.suggest_int("max_leaf_nodes", 4, 128, log=True),
            "min_samples_leaf": trial.suggest_int("min_samples_leaf", 2, 200, log=True),
            "max_features": trial.suggest_float("max_features", 0.15, 1),
            "l2_regularization": trial.suggest_float("l2_regularization", 1e-3, 50, log=True),
        }
