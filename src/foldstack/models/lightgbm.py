"""LightGBM through its native interface."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from foldstack.arrays import Array, Kind
from foldstack.models.base import Model, Params, Rows, column_share, own_names
from foldstack.models.lightgbm_trees import predict_lightgbm
from foldstack.models.stopping import Watch, boosting_patience, most_rounds, usual_rate

if TYPE_CHECKING:
    from optuna import Trial

_OBJECTIVES = {"squared": "regression", "absolute": "regression_l1", "huber": "huber"}
_MANY_ROWS = 2000  # below it, reading the trees costs more than bit sets save
_OWNED = {"early_stopping_round": "early_stopping", "num_threads": "--jobs", "device_type": "device"}


@cache
def _canonical_names() -> dict[str, str]:
    from lightgbm.basic import _ConfigAliases

    return {alias: name for name, aliases in _ConfigAliases._get_all_param_aliases().items() for alias in aliases}


class LightGBM(Model):
    """Gradient-boosted trees, grown leaf by leaf."""

    prepare = "codes"
    libraries = ("lightgbm",)
    uses_threads = uses_cuda = True
    defaults: ClassVar[Params] = {
        "n_estimators": None,
        "learning_rate": None,
        "num_leaves": 24,
        "min_child_samples": 20,
        "colsample_bytree": None,
        "subsample": 0.9,
        "reg_alpha": 0.0,
        "reg_lambda": 1.0,
        "cat_smooth": 30.0,
        "min_data_per_group": 50,
        "extra_trees": False,
        "max_bin": 255,
    }

    def _settings(self) -> Params:
        """By canonical name: LightGBM would silently let a default beat the user's alias."""
        context = self.context
        settings: Params = {
            "objective": _OBJECTIVES[context.objective] if context.kind == "regression" else context.kind,
            "num_class": context.classes if context.kind == "multiclass" else 1,
            "seed": context.seed,
            "verbosity": -1,
            "deterministic": True,
        }
        settings |= own_names(self.params, _canonical_names(), _OWNED)
        settings.setdefault(
            "bagging_freq", int(settings["bagging_fraction"] < 1 and settings.get("boosting") != "goss")
        )
        settings["learning_rate"] = settings["learning_rate"] or usual_rate(0.03, context)
        settings.setdefault("force_row_wise", not settings.get("force_col_wise"))
        return settings | {"metric": "None", "num_threads": context.threads, "device_type": context.device}

    def patience(self) -> int | None:
        settings = self._settings()
        # dart rescales earlier trees, so no earlier round can be predicted again.
        return None if settings.get("boosting") in ("dart", "rf") else boosting_patience(settings["learning_rate"])

    def fit(self, train: Rows, watch: Watch | None) -> None:
        import lightgbm

        settings = self._settings()
        settings["feature_fraction"] = settings["feature_fraction"] or column_share(train.X.shape[1])
        rounds = most_rounds(settings.pop("num_iterations"), self.context, watch)
        data = lightgbm.Dataset(
            train.X, train.y, weight=train.weight, categorical_feature=train.categorical, params=settings
        )
        booster = lightgbm.Booster(settings, data)
        if watch:
            booster.add_valid(lightgbm.Dataset(watch.X, watch.y, reference=data, params=settings), "valid")
        trees = [0]  # after each round; one that finds no split adds none
        for round_ in range(1, rounds + 1):
            booster.update()
            trees.append(booster.current_iteration())
            if (
                watch
                and (watch.is_due(round_) or round_ == rounds)
                and watch.see(round_, _running_predictions(booster))
            ):
                break
        kept = trees[watch.best_round if watch else -1]
        self.gains = booster.feature_importance("gain", kept)
        self.text = booster.model_to_string(kept)

    def predict(self, X: Any) -> Array:
        if len(X) >= _MANY_ROWS and isinstance(X, np.ndarray) and (fast := predict_lightgbm(self.text, X)) is not None:
            return fast
        import lightgbm

        return np.asarray(lightgbm.Booster(model_str=self.text).predict(X, num_threads=self.context.threads))

    def importance(self) -> Array:
        return self.gains

    @classmethod
    def parameter_names(cls, params: Params, kind: Kind) -> Iterable[str]:
        return _canonical_names()

    @classmethod
    def space(cls, trial: Trial, kind: Kind) -> Params:
        return {
            "num_leaves": trial.suggest_int("num_leaves", 4, 128, log=True),
            "min_child_samples": trial.suggest_int("min_child_samples", 2, 200, log=True),
            "colsample_bytree": trial.suggest_float("colsample_bytree", 0.15, 1),
            "subsample": trial.suggest_float("subsample", 0.5, 1),
            "reg_lambda": trial.suggest_float("reg_lambda", 1e-3, 50, log=True),
            "cat_smooth": trial.suggest_float("cat_smooth", 1, 200, log=True),
            "extra_trees": trial.suggest_categorical("extra_trees", [False, True]),
        }


def _running_predictions(booster: Any) -> Array:
    """LightGBM keeps the watched rows' predictions up to date, and shows them to a custom metric."""
    shown = []

    def keep(predictions: Array, _: object) -> tuple[str, float, bool]:
        shown.append(predictions)
        return "", 0.0, False

    booster.eval_valid(keep)
    return shown[0]
