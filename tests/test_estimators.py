"""The scikit-learn estimators."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_diabetes, load_iris
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.model_selection import KFold
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from foldstack import BlendingClassifier, BlendingRegressor, StackingAveragedClassifier, StackingAveragedModels

REGRESSORS = [Ridge(), DecisionTreeRegressor(max_depth=3, random_state=0)]
CLASSIFIERS = [LogisticRegression(), DecisionTreeClassifier(max_depth=3, random_state=0)]


@parametrize_with_checks(
    [
        StackingAveragedModels(REGRESSORS, Ridge(), n_folds=2),
        StackingAveragedClassifier(CLASSIFIERS, LogisticRegression(), n_folds=2),
        BlendingRegressor(REGRESSORS, n_folds=2),
        BlendingClassifier(CLASSIFIERS, n_folds=2),
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_stacking_equals_a_plain_double_loop():
    X, y = load_diabetes(return_X_y=True)
    oof, means = np.empty((len(y), 2)), np.zeros((len(y), 2))
    for column, model in enumerate(REGRESSORS):
        for train, valid in KFold(5, shuffle=True, random_state=156).split(X):
            fitted = clone(model).fit(X[train], y[train])
            oof[valid, column] = fitted.predict(X[valid])
            means[:, column] += fitted.predict(X) / 5
    stack = StackingAveragedModels(REGRESSORS, Lasso()).fit(X, y)
    np.testing.assert_allclose(stack.predict(X), Lasso().fit(oof, y).predict(means))
    assert [len(folds) for folds in stack.base_models_] == [5, 5]


@pytest.mark.parametrize("method", ["greedy", "linear", "ranked_weights"])
def test_blending_prefers_the_better_model(method):
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    blend = BlendingRegressor([Ridge(0.01), DummyRegressor()], method=method).fit(X, y)
    assert blend.weights_[0] > 0.6
    assert blend.score(X, y) > 0.4


def test_classifiers_give_back_the_original_labels():
    X, y = load_iris(return_X_y=True)
    labels = np.array(["c", "a", "b"])[y]
    for model in (
        BlendingClassifier(CLASSIFIERS, "vote"),
        StackingAveragedClassifier(CLASSIFIERS, LogisticRegression()),
    ):
        assert (model.fit(X, labels).predict(X) == labels).mean() > 0.93
