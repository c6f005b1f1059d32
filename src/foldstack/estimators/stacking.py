"""K-fold stacking: the meta model learns from OOF predictions, and predicts from the mean of the fold models."""

from typing import Any, Self

import numpy as np

from foldstack.arrays import Array
from foldstack.estimators.base import Classifier, OverFolds, Regressor, fitted


class _Stacking(OverFolds):
    def __init__(
        self,
        base_models: Any,
        meta_model: Any,
        n_folds: int = 5,
        random_state: int = 156,
        n_jobs: int | None = None,
        cv: Any = None,
    ) -> None:
        self.base_models, self.meta_model = base_models, meta_model
        self.n_folds, self.random_state, self.n_jobs, self.cv = n_folds, random_state, n_jobs, cv

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        oof, y, weight, _ = self._fit_folds(X, y, sample_weight)
        self.meta_model_ = fitted(self.meta_model, np.hstack(list(oof)), y, weight)
        return self

    def _combined(self, X: Any) -> Array:
        columns = np.hstack(list(self._fold_means(X)))
        return self._outputs(self.meta_model_, columns)


class StackingAveragedModels(Regressor, _Stacking):
    """A stacked regressor. After `fit` it has `base_models_[model][fold]` and `meta_model_`."""


class StackingAveragedClassifier(Classifier, _Stacking):
    """Its twin for classes, on stratified folds. The meta model reads the base models' probabilities."""
