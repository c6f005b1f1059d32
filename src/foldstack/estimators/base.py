"""What the stacking and blending estimators share: base models fitted fold by fold."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.model_selection import KFold, StratifiedKFold, check_cv
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from foldstack.arrays import Array, take
from foldstack.foreign import fresh, weight_argument


def fitted(model: Any, X: Any, y: Array, weight: Array | None) -> Any:
    if weight is None:
        return fresh(model).fit(X, y)
    if (argument := weight_argument(model)) is None:
        raise ValueError(
            f"{type(model).__name__} takes no sample_weight. Leave the weights out, or choose another model."
        )
    return fresh(model).fit(X, y, **{argument: weight})


class OverFolds(BaseEstimator):
    base_models: Any
    n_folds: int
    n_jobs: int | None
    random_state: int
    cv: Any  # a splitter or a list of splits, in place of `n_folds` and `random_state`

    def _models(self) -> list[Any]:
        return [model[1] if isinstance(model, tuple) else model for model in self.base_models]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        own = [get_tags(model).input_tags for model in self._models() if hasattr(model, "__sklearn_tags__")]
        tags.input_tags.allow_nan, tags.input_tags.sparse = (
            all(tag.allow_nan for tag in own),
            all(tag.sparse for tag in own),
        )
        return tags

    def _rows(self, X: Any, reset: bool) -> Any:
        """A DataFrame stays one, for pipelines that pick columns by name. The base models check the values."""
        if hasattr(X, "iloc"):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        return validate_data(self, X, reset=reset, dtype=None, accept_sparse="csr", ensure_all_finite=False)

    def _fit_folds(self, X: Any, y: Any, sample_weight: Any) -> tuple[Array, Array, Array | None, list[Array]]:
        """Sets `base_models_[model][fold]`. Returns OOF as (models, rows, outputs), labels, weights and folds."""
        y = validate_data(self, y=y, y_numeric=not is_classifier(self))
        X = self._rows(X, reset=True)
        weight = None if sample_weight is None else _check_sample_weight(sample_weight, X)
        if weight is not None and not weight.any():
            raise ValueError("The sample weights are all zero. Give some rows a weight.")
        splitter = KFold
        if is_classifier(self):
            check_classification_targets(y)
            self.classes_, y = np.unique(y, return_inverse=True)
            if len(self.classes_) < 2:
                raise ValueError("The labels hold only one class, so there is nothing to learn.")
            splitter = StratifiedKFold if np.bincount(y).max() >= self.n_folds else KFold
        usual = splitter(self.n_folds, shuffle=True, random_state=self.random_state)
        splits = list((usual if self.cv is None else check_cv(self.cv, y, classifier=is_classifier(self))).split(X, y))
        valids = [valid for _, valid in splits]
        if not np.array_equal(np.sort(np.concatenate(valids)), np.arange(len(y))):
            raise ValueError("`cv` must validate every row exactly once. For folds in time, use a Competition.")

        def fit_fold(model: Any, train: Array, valid: Array) -> tuple[Any, Array]:
            model = fitted(model, _safe_indexing(X, train), y[train], take(weight, train))
            return model, self._outputs(model, _safe_indexing(X, valid))

        results = Parallel(self.n_jobs)(
            delayed(fit_fold)(model, *split) for model in self._models() for split in splits
        )
        by_model = [results[start : start + len(splits)] for start in range(0, len(results), len(splits))]
        self.base_models_ = [[model for model, _ in folds] for folds in by_model]
        order = np.argsort(np.concatenate(valids))
        return np.array([np.vstack([values for _, values in folds])[order] for folds in by_model]), y, weight, valids

    def _outputs(self, model: Any, X: Any) -> Array:
        if not is_classifier(self):
            return np.asarray(model.predict(X), dtype=np.float64).reshape(-1, 1)
        probabilities = np.zeros((X.shape[0], len(self.classes_)))
        probabilities[:, np.asarray(model.classes_, dtype=int)] = model.predict_proba(X)
        return probabilities[:, 1:] if len(self.classes_) == 2 else probabilities

    def _fold_means(self, X: Any) -> Array:
        check_is_fitted(self)
        X = self._rows(X, reset=False)
        return np.array([np.mean([self._outputs(model, X) for model in folds], axis=0) for folds in self.base_models_])

    def _combined(self, X: Any) -> Array:
        """(rows, outputs)."""
        raise NotImplementedError


class Regressor(RegressorMixin, OverFolds):
    def predict(self, X: Any) -> Array:
        return self._combined(X)[:, 0]


class Classifier(ClassifierMixin, OverFolds):
    def predict_proba(self, X: Any) -> Array:
        outputs = self._combined(X)
        return np.hstack([1 - outputs, outputs]) if len(self.classes_) == 2 else outputs

    def predict(self, X: Any) -> Array:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])
