"""Kernel models. Exact on small tables; on large ones, whose kernel matrix would not fit, on sampled landmarks."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from foldstack.arrays import Array, Kind, in_chunks, one_hot
from foldstack.models.base import Params, Rows
from foldstack.models.calibration import fit_calibration
from foldstack.models.scikit import ScikitModel
from foldstack.models.stopping import Watch

if TYPE_CHECKING:
    from optuna import Trial

_KERNEL_SETTINGS = ("kernel", "gamma", "degree", "coef0")
_OWN_SETTINGS = ("width", "exact_rows", "landmarks")
_CHUNK = 5000


class _Machine:
    """A fitted estimator's margins, on a standardised target."""

    def __init__(self, estimator: Any, landmarks: Any) -> None:
        self.estimator, self.landmarks = estimator, landmarks

    def __call__(self, X: Array) -> Array:
        return in_chunks(self._margins, X, _CHUNK)

    def _margins(self, X: Array) -> Array:
        features = self.landmarks.transform(X.astype(np.float32)) if self.landmarks else X
        return np.asarray(getattr(self.estimator, "decision_function", self.estimator.predict)(features))


class _KernelModel(ScikitModel):
    version = 2
    cost = 4

    def approximate(self, settings: Params) -> Any:
        """The linear estimator that stands in on landmark features."""
        raise NotImplementedError

    def settings(self, train: Rows) -> Params:
        # `width` scales the usual bandwidth, under which a typical pair of rows has a similarity of exp(-2).
        spread = float(train.X[:20_000].var(axis=0).sum()) or 1.0
        given = {name: value for name, value in super().settings(train).items() if name not in _OWN_SETTINGS}
        return {"gamma": 1 / (spread * self.params["width"])} | given

    def targets(self, y: Array) -> Array:
        return np.asarray((y - self.mean) / self.spread) if self.context.kind == "regression" else y.astype(np.int64)

    def _machine(self, rows: Rows) -> Callable[[Any], Array]:
        from sklearn.kernel_approximation import Nystroem

        y, settings = self.targets(rows.y), self.settings(rows)
        if len(y) <= self.params["exact_rows"]:
            return _Machine(self.build(rows).fit(rows.X, y, sample_weight=rows.weight), None)
        kernel = {name: settings[name] for name in _KERNEL_SETTINGS if name in settings}
        landmarks = Nystroem(
            n_components=min(self.params["landmarks"], len(y)), random_state=self.context.seed, **kernel
        )
        features = landmarks.fit_transform(rows.X.astype(np.float32))
        return _Machine(self.approximate(settings).fit(features, y, sample_weight=rows.weight), landmarks)

    def fit(self, train: Rows, watch: Watch | None) -> None:
        self.mean, self.spread = np.average(train.y, weights=train.weight), train.y.std()
        self.margins = self._machine(train)
        if self.context.kind != "regression":
            self.calibration = fit_calibration(train, self._machine)

    def predict(self, X: Any) -> Array:
        if self.context.kind == "regression":
            return np.asarray(self.margins(X) * self.spread + self.mean)
        return self.calibration.probabilities(self.margins(X))

    def importance(self) -> None:
        return None

    @classmethod
    def parameter_names(cls, params: Params, kind: Kind) -> Iterable[str]:
        return [name for name in super().parameter_names(params, kind) if name != "probability"]


class KernelRidge(_KernelModel):
    """Ridge regression with a kernel; for classes, on their indicators."""

    defaults: ClassVar[Params] = {"alpha": 0.3, "kernel": "rbf", "width": 3.0, "exact_rows": 4000, "landmarks": 1000}

    def blank(self) -> Any:
        from sklearn import kernel_ridge

        return kernel_ridge.KernelRidge()

    def approximate(self, settings: Params) -> Any:
        from sklearn.linear_model import Ridge

        return Ridge(settings["alpha"], copy_X=False)

    def targets(self, y: Array) -> Array:
        if self.context.kind == "multiclass":
            return one_hot(y, self.context.classes) - 1 / self.context.classes
        return np.asarray((y - self.mean) / self.spread)

    @classmethod
    def space(cls, trial: Trial, kind: Kind) -> Params:
        return {
            "alpha": trial.suggest_float("alpha", 1e-3, 30, log=True),
            "width": trial.suggest_float("width", 0.1, 100, log=True),
        }


class SVM(_KernelModel):
    """A support vector machine."""

    defaults: ClassVar[Params] = {"C": 1.0, "kernel": "rbf", "width": 2.0, "exact_rows": 10_000, "landmarks": 600}

    def blank(self) -> Any:
        from sklearn import svm

        return svm.SVR(cache_size=500) if self.context.kind == "regression" else svm.SVC(cache_size=500)

    def approximate(self, settings: Params) -> Any:
        from sklearn import svm

        if self.context.kind == "regression":
            epsilon = settings.get("epsilon", 0.1)
            return svm.LinearSVR(C=settings["C"], epsilon=epsilon, loss="squared_epsilon_insensitive", dual=False)
        return svm.LinearSVC(C=settings["C"], dual=False, tol=1e-3)

    @classmethod
    def space(cls, trial: Trial, kind: Kind) -> Params:
        return {
            "C": trial.suggest_float("C", 0.03, 100, log=True),
            "width": trial.suggest_float("width", 0.1, 100, log=True),
        }
