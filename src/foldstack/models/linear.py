"""Linear models. For classes they are logistic regressions with the same kind of penalty."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from foldstack.arrays import Kind
from foldstack.models.base import Params, Rows
from foldstack.models.scikit import ScikitModel

if TYPE_CHECKING:
    from optuna import Trial


def _logistic(l1_ratio: float) -> Any:
    from sklearn.linear_model import LogisticRegression

    estimator = LogisticRegression(max_iter=300)
    if l1_ratio:
        estimator.set_params(solver="saga", l1_ratio=l1_ratio, tol=1e-3)
        if estimator.penalty == "l2":  # before scikit-learn 1.8, `l1_ratio` alone does not choose the penalty
            estimator.set_params(penalty="elasticnet")
    return estimator


class Ridge(ScikitModel):
    """A linear model with an L2 penalty."""

    takes_sparse = True
    cost = 0.1
    defaults: ClassVar[Params] = {"alpha": None}

    def blank(self) -> Any:
        from sklearn import linear_model

        return linear_model.Ridge() if self.context.kind == "regression" else _logistic(0)

    def settings(self, train: Rows) -> Params:
        settings = super().settings(train)
        if self.context.kind == "regression":
            return {"alpha": 10.0} | settings
        return {"C": 1 / max(settings.pop("alpha", 3.0), 1e-12)} | settings

    @classmethod
    def space(cls, trial: Trial, kind: Kind) -> Params:
        return {"alpha": trial.suggest_float("alpha", 1e-2, 1e4, log=True)}


class Logistic(Ridge):
    """Logistic regression, with scikit-learn's parameters."""

    kinds = ("binary", "multiclass")
    defaults: ClassVar[Params] = {"C": 1.0}

    @classmethod
    def space(cls, trial: Trial, kind: Kind) -> Params:
        return {"C": trial.suggest_float("C", 1e-4, 100, log=True)}


class ElasticNet(ScikitModel):
    """A linear model with L1 and L2 penalties."""

    takes_sparse = True
    cost = 0.5
    # `alpha` is in the target's unit. Where it is not given, it is `strength` times the target's standard deviation.
    defaults: ClassVar[Params] = {"alpha": None, "strength": 1e-3, "l1_ratio": 0.5}

    def blank(self) -> Any:
        from sklearn import linear_model

        if self.context.kind == "regression":
            return linear_model.ElasticNet(max_iter=3000, l1_ratio=self.params["l1_ratio"])
        return _logistic(self.params["l1_ratio"])

    def settings(self, train: Rows) -> Params:
        settings = super().settings(train)
        strength, ratio = settings.pop("strength"), settings.pop("l1_ratio")
        if self.context.kind != "regression":
            total = len(train.y) if train.weight is None else train.weight.sum()
            return {"C": 1 / max(settings.pop("alpha", strength / 2) * total, 1e-12)} | settings
        # Only the L1 part has the target's unit.
        l1, l2 = strength * ratio * float(np.std(train.y)), strength * (1 - ratio)
        gram = isinstance(train.X, np.ndarray) and len(train.y) > train.X.shape[1]
        return (
            {"precompute": gram}
            | ({} if "alpha" in settings else {"alpha": l1 + l2, "l1_ratio": l1 / (l1 + l2)})
            | settings
        )

    @classmethod
    def space(cls, trial: Trial, kind: Kind) -> Params:
        return Lasso.space(trial, kind) | {"l1_ratio": trial.suggest_float("l1_ratio", 0.05, 0.95)}


class Lasso(ElasticNet):
    """A linear model with an L1 penalty."""

    defaults: ClassVar[Params] = ElasticNet.defaults | {"l1_ratio": 1.0}

    @classmethod
    def space(cls, trial: Trial, kind: Kind) -> Params:
        return {"strength": trial.suggest_float("strength", 1e-5, 0.1, log=True)}
