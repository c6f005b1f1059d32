"""Trees, forests and AdaBoost from scikit-learn."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from foldstack.arrays import Array, Kind
from foldstack.models.base import Params, Rows
from foldstack.models.scikit import ScikitModel
from foldstack.models.stopping import Watch

if TYPE_CHECKING:
    from optuna import Trial

_MOST_LEAVES = 8000  # a tree; beyond it a forest fills gigabytes for no gain


class RandomForest(ScikitModel):
    """Bagged trees that each split on a sample of the columns."""

    family = "RandomForest"
    prepare = "ordinal"
    uses_threads = multi_output = True
    cost = 3
    defaults: ClassVar[Params] = {"n_estimators": 300, "max_features": 0.33, "min_samples_leaf": None}

    def blank(self) -> Any:
        from sklearn import ensemble

        return getattr(ensemble, self.family + ("Regressor" if self.context.kind == "regression" else "Classifier"))()

    def settings(self, train: Rows) -> Params:
        return {"min_samples_leaf": max(2, len(train.y) // _MOST_LEAVES)} | super().settings(train)

    def fit(self, train: Rows, watch: Watch | None) -> None:
        super().fit(train, watch)
        self.estimator.set_params(n_jobs=1)  # threads would add up the trees in an order that varies

    def shaped(self, predictions: Any) -> Array:
        if not isinstance(predictions, list):
            return super().shaped(predictions)
        return np.column_stack([shares @ classes for shares, classes in zip(predictions, self.estimator.classes_)])

    @classmethod
    def space(cls, trial: Trial, kind: Kind) -> Params:
        return {
            "max_features": trial.suggest_float("max_features", 0.1, 1),
            "min_samples_leaf": trial.suggest_int("min_samples_leaf", 1, 50, log=True),
        }


class ExtraTrees(RandomForest):
    """A forest whose splits are drawn at random."""

    family = "ExtraTrees"
    cost = 2
    defaults: ClassVar[Params] = RandomForest.defaults | {"max_features": 0.6}


class DecisionTree(ScikitModel):
    """One tree; the usual base of bagging."""

    prepare = "ordinal"
    cost = 0.1
    defaults: ClassVar[Params] = {"min_samples_leaf": 5, "max_depth": None}

    def blank(self) -> Any:
        from sklearn import tree

        return tree.DecisionTreeRegressor() if self.context.kind == "regression" else tree.DecisionTreeClassifier()

    @classmethod
    def space(cls, trial: Trial, kind: Kind) -> Params:
        return {"min_samples_leaf": trial.suggest_int("min_samples_leaf", 1, 200, log=True)}


class AdaBoost(ScikitModel):
    """Small trees, each fitted with more weight on the rows that the last one missed."""

    prepare = "ordinal"
    cost = 4
    defaults: ClassVar[Params] = {"n_estimators": 150, "learning_rate": 0.3, "max_depth": 4}

    def blank(self) -> Any:
        from sklearn import ensemble, tree

        if self.context.kind == "regression":
            return ensemble.AdaBoostRegressor(tree.DecisionTreeRegressor())
        return ensemble.AdaBoostClassifier(tree.DecisionTreeClassifier())

    def settings(self, train: Rows) -> Params:
        settings = super().settings(train)
        return {"estimator__max_depth": settings.pop("max_depth", None), "estimator__max_features": 0.5} | settings

    def fit(self, train: Rows, watch: Watch | None) -> None:
        from foldstack.models.calibration import fit_calibration

        super().fit(train, watch)
        if self.context.kind != "regression":  # its own probabilities all lie near an even guess
            self.calibration = fit_calibration(train, self._margins)

    def _margins(self, rows: Rows) -> Any:
        return self.build(rows).fit(rows.X, self.labels(rows), sample_weight=rows.weight).decision_function

    def predict(self, X: Any) -> Array:
        if self.context.kind == "regression":
            return super().predict(X)
        return self.calibration.probabilities(self.estimator.decision_function(X))

    @classmethod
    def space(cls, trial: Trial, kind: Kind) -> Params:
        return {
            "learning_rate": trial.suggest_float("learning_rate", 0.02, 1, log=True),
            "max_depth": trial.suggest_int("max_depth", 1, 8),
        }
