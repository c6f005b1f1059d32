"""XGBoost through its native interface."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from foldstack.arrays import Array, Kind
from foldstack.models.base import Model, Params, Rows, column_share, own_names
from foldstack.models.stopping import Watch, boosting_patience, most_rounds, usual_rate

if TYPE_CHECKING:
    from optuna import Trial

_OBJECTIVES = {
    "squared": "reg:squarederror",
    "absolute": "reg:absoluteerror",
    "huber": "reg:pseudohubererror",
    "binary": "binary:logistic",
    "multiclass": "multi:softprob",
}
_ALIASES = {"eta": "learning_rate", "lambda": "reg_lambda", "alpha": "reg_alpha", "random_state": "seed"}
_NATIVE_ONLY = ("seed", "huber_slope", "quantile_alpha", "tweedie_variance_power", "rate_drop", "skip_drop", "one_drop")
_OWNED = {"early_stopping_rounds": "early_stopping", "n_jobs": "--jobs", "device": "device"}


class XGBoost(Model):
    """Gradient-boosted trees, grown level by level."""

    prepare = "codes"
    libraries = ("xgboost",)
    uses_threads = uses_cuda = True
    cost = 1.5
    defaults: ClassVar[Params] = {
        "n_estimators": None,
        "learning_rate": None,
        "max_depth": 5,
        "min_child_weight": 2.0,
        "colsample_bytree": None,
        "subsample": 0.85,
        "reg_alpha": 0.0,
        "reg_lambda": 2.0,
        "max_cat_to_onehot": 16,
        "max_cat_threshold": 16,
    }

    @classmethod
    def resolve(cls, params: Params) -> Params:
        return cls.defaults | own_names(params, _ALIASES, _OWNED)

    @property
    def _rate(self) -> float:
        return self.params["learning_rate"] or usual_rate(0.03, self.context)

    def patience(self) -> int | None:
        stoppable = self.params.get("booster", "gbtree") == "gbtree" and not self.params.get("rate_drop")
        return boosting_patience(self._rate) if stoppable else None

    def fit(self, train: Rows, watch: Watch | None) -> None:
        import xgboost

        context = self.context
        objective = _OBJECTIVES[context.objective if context.kind == "regression" else context.kind]
        settings: Params = {
            "objective": objective,
            "seed": context.seed,
            "nthread": context.threads,
            "device": context.device,
        }
        settings |= self.params | ({"num_class": context.classes} if context.kind == "multiclass" else {})
        rounds = most_rounds(settings.pop("n_estimators"), context, watch)
        settings["learning_rate"] = self._rate
        self.width = train.X.shape[1]
        settings["colsample_bytree"] = settings["colsample_bytree"] or column_share(self.width)
        common: Params = {
            "feature_types": ["c" if place in train.categorical else "q" for place in range(self.width)],
            "enable_categorical": True,
            "nthread": context.threads,
        }
        data = xgboost.QuantileDMatrix(
            train.X, train.y, weight=train.weight, max_bin=self.params.get("max_bin"), **common
        )
        # The booster caches predictions for the matrices that it is made with, so each look costs only the new trees.
        watched = [xgboost.DMatrix(watch.X, **common)] if watch else []
        booster = xgboost.Booster(settings, [data, *watched])
        for round_ in range(1, rounds + 1):
            booster.update(data, round_ - 1)
            due = watch and (watch.is_due(round_) or round_ == rounds)
            if watch and due and watch.see(round_, booster.predict(watched[0], validate_features=False)):
                break
        self.booster = booster[: watch.best_round] if watch else booster
        self.booster.set_param({"device": "cpu"})

    def predict(self, X: Any) -> Array:
        self.booster.set_param({"nthread": self.context.threads})
        # Bit sets, which serve LightGBM, lose here: XGBoost's category sets hold nearly all of a column's levels.
        return np.asarray(self.booster.inplace_predict(np.ascontiguousarray(X)))

    def importance(self) -> Array:
        gains = self.booster.get_score(importance_type="total_gain")
        return np.array([gains.get(f"f{place}", 0.0) for place in range(self.width)])

    @classmethod
    def parameter_names(cls, params: Params, kind: Kind) -> Iterable[str]:
        import xgboost

        return [*xgboost.XGBRegressor().get_params(), *_NATIVE_ONLY]

    @classmethod
    def space(cls, trial: Trial, kind: Kind) -> Params:
        return {
            "max_depth": trial.suggest_int("max_depth", 2, 10),
            "min_child_weight": trial.suggest_float("min_child_weight", 0.1, 100, log=True),
            "colsample_bytree": trial.suggest_float("colsample_bytree", 0.15, 1),
            "subsample": trial.suggest_float("subsample", 0.5, 1),
            "reg_lambda": trial.suggest_float("reg_lambda", 1e-2, 50, log=True),
            "max_cat_to_onehot": trial.suggest_int("max_cat_to_onehot", 2, 128, log=True),
        }
