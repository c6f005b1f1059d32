"""CatBoost."""

from __future__ import annotations

import inspect
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from foldstack.arrays import Array, Kind, take
from foldstack.models.base import Model, Params, Rows, own_names
from foldstack.models.stopping import Watch, boosting_patience, most_rounds, usual_rate

if TYPE_CHECKING:
    from optuna import Trial

_LOSSES = {
    "squared": "RMSE",
    "absolute": "MAE",
    "huber": "Huber:delta=1",
    "binary": "Logloss",
    "multiclass": "MultiClass",
}
_ALIASES = {
    "n_estimators": "iterations",
    "num_boost_round": "iterations",
    "num_trees": "iterations",
    "eta": "learning_rate",
    "max_depth": "depth",
    "reg_lambda": "l2_leaf_reg",
    "colsample_bylevel": "rsm",
    "max_bin": "border_count",
    "objective": "loss_function",
    "random_state": "random_seed",
}
_OWNED = {
    "early_stopping_rounds": "early_stopping",
    "od_wait": "early_stopping",
    "use_best_model": "early_stopping",
    "thread_count": "--jobs",
    "task_type": "device",
    "cat_features": "categorical",
}


class _Report:
    def __init__(self, watch: Watch) -> None:
        self.watch = watch

    def after_iteration(self, info: Any) -> bool:
        if not self.watch.is_due(info.iteration):
            return True
        curves = (next(iter(info.metrics[f"validation_{half}"].values())) for half in (0, 1))
        return not self.watch.see_losses(info.iteration, [curve[-1] for curve in curves])


class CatBoost(Model):
    """Gradient-boosted symmetric trees, with their own encoding of categories."""

    prepare = "codes"
    libraries = ("catboost",)
    uses_threads = uses_cuda = True
    cost = 5
    defaults: ClassVar[Params] = {
        "iterations": None,
        "learning_rate": None,
        "depth": 6,
        "l2_leaf_reg": 3.0,
        "random_strength": 1.0,
        "one_hot_max_size": 16,
        "max_ctr_complexity": None,
        "border_count": 254,
    }

    @classmethod
    def resolve(cls, params: Params) -> Params:
        return cls.defaults | own_names(params, _ALIASES, _OWNED)

    @property
    def _rate(self) -> float:
        """Never CatBoost's own choice, which moves with the number of iterations."""
        return self.params["learning_rate"] or usual_rate(0.06, self.context)

    def patience(self) -> int:
        return 2 * boosting_patience(self._rate)

    def watches_halves(self) -> bool:
        return self.context.device == "cpu"  # CatBoost has no callbacks on a GPU

    def _pool(self, X: Array, y: Array | None = None, weight: Array | None = None) -> Any:
        import catboost
        import pandas as pd

        table: Any = X
        if self.categorical:  # they may not be floats
            codes = {place: X[:, place].astype(np.int32) for place in self.categorical}
            table = pd.DataFrame(
                {place: pd.Categorical(codes[place]) if place in codes else X[:, place] for place in range(X.shape[1])}
            )
        return catboost.Pool(table, y, weight=weight, cat_features=self.categorical, thread_count=self.context.threads)

    def fit(self, train: Rows, watch: Watch | None) -> None:
        import catboost

        context, self.categorical = self.context, train.categorical
        settings: Params = {
            "loss_function": _LOSSES[context.objective if context.kind == "regression" else context.kind],
            "random_seed": context.seed,
            **{
                name: value for name, value in self.params.items() if name not in ("verbose", "silent", "logging_level")
            },
            "iterations": most_rounds(self.params["iterations"], context, watch),
            "learning_rate": self._rate,
            "max_ctr_complexity": self.params["max_ctr_complexity"] or (2 if context.rows < 50_000 else 1),
            "thread_count": context.threads,
            "task_type": "GPU" if context.device == "cuda" else "CPU",
            "logging_level": "Silent",
            "allow_writing_files": False,
            "use_best_model": False,
        }
        settings.pop("eval_metric", None)  # the watch reads curves as losses
        family = catboost.CatBoostRegressor if context.kind == "regression" else catboost.CatBoostClassifier
        data = self._pool(train.X, train.y, train.weight)
        if watch is None:
            self.model = family(**settings, metric_period=settings["iterations"]).fit(data)
        else:
            halves = [self._pool(watch.X[half], watch.y[half], take(watch.weight, half)) for half in watch.halves]
            if len(halves) == 1:
                self.model = family(**settings).fit(data, eval_set=halves, early_stopping_rounds=watch.patience)
                watch.see_losses(self.model.get_best_iteration() + 1, [0.0])
            else:
                # Each callback is handed every metric so far, so reading them less often saves much time.
                self.model = family(**settings, metric_period=watch.stride)
                self.model.fit(data, eval_set=halves, callbacks=[_Report(watch)])
                watch.predict_picks(lambda half, round_: self._predict(watch.X[half], round_))
            self.model.shrink(watch.best_round)

    def _predict(self, X: Array, rounds: int = 0) -> Array:
        predict = self.model.predict if self.context.kind == "regression" else self.model.predict_proba
        predictions = np.asarray(predict(self._pool(X), ntree_end=rounds, thread_count=self.context.threads))
        return predictions[:, 1] if self.context.kind == "binary" else predictions

    def predict(self, X: Any) -> Array:
        return self._predict(X)

    def importance(self) -> Array:
        return np.asarray(self.model.get_feature_importance(type="PredictionValuesChange", thread_count=1))

    @classmethod
    def parameter_names(cls, params: Params, kind: Kind) -> Iterable[str]:
        import catboost

        return inspect.signature(
            catboost.CatBoostRegressor if kind == "regression" else catboost.CatBoostClassifier
        ).parameters

    @classmethod
    def space(cls, trial: Trial, kind: Kind) -> Params:
        return {
            "depth": trial.suggest_int("depth", 3, 8),
            "l2_leaf_reg": trial.suggest_float("l2_leaf_reg", 0.3, 30, log=True),
            "random_strength": trial.suggest_float("random_strength", 0.05, 10, log=True),
            "one_hot_max_size": trial.suggest_int("one_hot_max_size", 2, 64, log=True),
        }
