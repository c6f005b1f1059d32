"""What every wrapper of a scikit-learn estimator shares."""

from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np

from foldstack.arrays import Array, Kind
from foldstack.models.base import Context, Model, Params, Rows
from foldstack.models.stopping import Watch


class ScikitModel(Model):
    libraries: ClassVar[tuple[str, ...]] = ("sklearn",)

    def blank(self) -> Any:
        """The estimator for this task, before any parameter is set."""
        raise NotImplementedError

    def settings(self, train: Rows) -> Params:
        """Its parameters. A default of None stands for one that is chosen from the data."""
        return {name: value for name, value in self.params.items() if value is not None}

    def build(self, train: Rows) -> Any:
        estimator = self.blank()
        own = estimator.get_params()
        common = {"random_state": self.context.seed} | ({"n_jobs": self.context.threads} if self.uses_threads else {})
        return estimator.set_params(
            **{name: value for name, value in common.items() if name in own} | self.settings(train)
        )

    def labels(self, train: Rows) -> Array:
        return train.y if self.context.kind == "regression" else train.y.astype(np.int64)

    def fit(self, train: Rows, watch: Watch | None) -> None:
        self.estimator = self.build(train).fit(train.X, self.labels(train), sample_weight=train.weight)

    def predict(self, X: Any) -> Array:
        return self.shaped(
            self.estimator.predict(X) if self.context.kind == "regression" else self.estimator.predict_proba(X)
        )

    def shaped(self, predictions: Array) -> Array:
        return np.asarray(predictions[:, 1] if self.context.kind == "binary" else predictions)

    def importance(self) -> Array | None:
        if hasattr(self.estimator, "feature_importances_"):
            return np.asarray(np.nan_to_num(self.estimator.feature_importances_))
        coefficients = getattr(self.estimator, "coef_", None)
        return np.abs(np.atleast_2d(coefficients)).sum(axis=0) if isinstance(coefficients, np.ndarray) else None

    @classmethod
    def parameter_names(cls, params: Params, kind: Kind) -> Iterable[str]:
        return list(cls(params, Context(kind)).blank().get_params())
