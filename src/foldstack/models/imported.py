"""Any scikit-learn-compatible estimator or pipeline."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline

from foldstack.arrays import Array, Kind
from foldstack.config import Preparation
from foldstack.data.frames import is_category
from foldstack.errors import FoldstackError
from foldstack.foreign import fresh, weight_argument
from foldstack.models.base import Params, Rows
from foldstack.models.calibration import fit_calibration
from foldstack.models.scikit import ScikitModel
from foldstack.models.stopping import Watch

_READS_TEXT = ("ColumnTransformer", "Encoder", "Vectorizer", "FunctionTransformer", "FeatureUnion")
_LIBRARIES = ("sklearn", "lightgbm", "xgboost", "catboost")


def _steps(estimator: Any) -> Iterator[Any]:
    if isinstance(estimator, Pipeline):
        for _, step in estimator.steps:
            yield from _steps(step)
    elif estimator not in (None, "passthrough"):
        yield estimator


class Imported(ScikitModel):
    uses_threads = True

    @staticmethod
    def check_kind(name: str, estimator: Any, kind: Kind) -> None:
        if hasattr(estimator, "__sklearn_tags__") and (is_classifier if kind == "regression" else is_regressor)(
            estimator
        ):
            wanted = "regressor" if kind == "regression" else "classifier"
            raise FoldstackError(f"{name} cannot serve a {kind} target. Choose a {wanted}.")

    @classmethod
    def preparation(cls, params: Params, frame: pd.DataFrame) -> Preparation:
        """The table as it is for a pipeline that reads it itself, or where it holds only finite numbers."""
        *transformers, _ = _steps(params["estimator"])
        for step in map(type, transformers):
            if step.__name__.endswith(_READS_TEXT) or not step.__module__.startswith(_LIBRARIES):
                return "none"
        if any(is_category(column) for _, column in frame.items()):
            return "plain"
        imputes = any(type(step).__name__.endswith("Imputer") for step in transformers)
        values = frame.to_numpy()
        usable = not np.isinf(values).any() if imputes else np.isfinite(values).all()
        return (
            "none"
            if usable and (imputes or not type(params["estimator"]).__module__.startswith(_LIBRARIES))
            else "plain"
        )

    def build(self, train: Rows) -> Any:
        estimator = fresh(self.params["estimator"])
        own = estimator.get_params() if hasattr(estimator, "get_params") else {}
        changes: Params = {}
        for name, value in own.items():
            if name.endswith("random_state") and (value is None or isinstance(value, int)):
                changes[name] = (value or 0) + self.context.seed
            elif name.endswith("n_jobs") and (
                value is not None or not type(estimator).__module__.startswith("sklearn")
            ):
                changes[name] = self.context.threads
        if type(estimator).__module__.startswith("catboost"):
            changes |= {"thread_count": self.context.threads, "allow_writing_files": False}
        return estimator.set_params(**changes) if changes else estimator

    def _fitted(self, rows: Rows) -> Any:
        estimator = self.build(rows)
        argument = weight_argument(estimator) if rows.weight is not None else None
        if rows.weight is not None and argument is None:  # weights then reach it as how often a row is drawn
            drawn = np.random.default_rng(self.context.seed).choice(
                len(rows.y), len(rows.y), p=rows.weight / rows.weight.sum()
            )
            rows = rows.take(
                np.concatenate([drawn, np.unique(self.labels(rows), return_index=True)[1][: self._classes]])
            )
        estimator.fit(rows.X, self.labels(rows), **({argument: rows.weight} if argument else {}))
        return estimator

    @property
    def _classes(self) -> int:
        return {"regression": 0, "binary": 2}.get(self.context.kind, self.context.classes)

    def fit(self, train: Rows, watch: Watch | None) -> None:
        self.estimator, self.calibration = self._fitted(train), None
        if self._classes and not hasattr(self.estimator, "predict_proba"):
            if not hasattr(self.estimator, "decision_function"):
                raise FoldstackError(
                    "A classifier needs `predict_proba` or `decision_function`: labels alone cannot be stacked."
                )
            self.calibration = fit_calibration(train, lambda rows: self._fitted(rows).decision_function)

    def predict(self, X: Any) -> Array:
        return (
            self.calibration.probabilities(self.estimator.decision_function(X))
            if self.calibration
            else super().predict(X)
        )
