"""The blending methods of `stack`, fitted on the OOF predictions of scikit-learn models."""

from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier

from foldstack.arrays import Array, take
from foldstack.config import Task
from foldstack.data.target import Target
from foldstack.ensemble.blend import columns_of
from foldstack.ensemble.blenders import make_blender
from foldstack.ensemble.pool import Pool
from foldstack.estimators.base import Classifier, OverFolds, Regressor
from foldstack.metrics.metric import get_metric


class _Blending(OverFolds):
    def __init__(
        self,
        base_models: Any,
        method: str = "greedy",
        metric: str | None = None,
        method_params: dict[str, Any] | None = None,
        n_folds: int = 5,
        random_state: int = 42,
        n_jobs: int | None = None,
        cv: Any = None,
    ) -> None:
        self.base_models, self.method, self.metric, self.method_params = base_models, method, metric, method_params
        self.n_folds, self.random_state, self.n_jobs, self.cv = n_folds, random_state, n_jobs, cv

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        oof, y, weight, folds = self._fit_folds(X, y, sample_weight)
        classes = [str(label) for label in self.classes_] if is_classifier(self) else []
        task: Task = "regression" if not classes else "binary" if len(classes) == 2 else "multiclass"
        metric = get_metric(
            self.metric or ("rmse" if not classes else "accuracy" if self.method == "vote" else "logloss")
        )
        metric.check_task(task)
        self.target_, rows = Target(["y"], task, [classes]), np.concatenate(folds)
        pool = Pool.of(
            oof[:, rows], y[rows, None].astype(np.float64), take(weight, rows), metric, self.target_, len(folds)
        )
        self.blend_ = make_blender(self.method, self.method_params or {}, metric, self.target_).fit(pool.sample())
        self.weights_ = np.array(self.blend_.weights)
        return self

    def _combined(self, X: Any) -> Array:
        means = self._fold_means(X)
        return self.blend_.apply(columns_of(means.__getitem__), self.target_)


class BlendingRegressor(Regressor, _Blending):
    """A weighted blend of regressors. After `fit` it has `base_models_[model][fold]` and `weights_`."""


class BlendingClassifier(Classifier, _Blending):
    """A weighted blend of classifiers' probabilities."""
