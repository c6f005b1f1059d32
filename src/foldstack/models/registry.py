"""Models by name: the built-in ones, the user's, and any estimator by import path."""

from collections.abc import Callable
from difflib import get_close_matches
from importlib import import_module
from typing import Any, TypeVar, cast

from foldstack.arrays import Kind
from foldstack.config import check_name
from foldstack.errors import FoldstackError, unknown
from foldstack.models.base import Blueprint, Model, Params

ENTRY_POINTS = "foldstack.models"

BUILT_IN = {
    "lightgbm": "lightgbm:LightGBM",
    "xgboost": "xgboost:XGBoost",
    "catboost": "catboost:CatBoost",
    "random_forest": "forests:RandomForest",
    "extra_trees": "forests:ExtraTrees",
    "decision_tree": "forests:DecisionTree",
    "gradient_boosting": "staged:GradientBoosting",
    "hist_gradient_boosting": "staged:HistGradientBoosting",
    "adaboost": "forests:AdaBoost",
    "bagging": "bagging:Bagging",
    "ridge": "linear:Ridge",
    "lasso": "linear:Lasso",
    "elastic_net": "linear:ElasticNet",
    "logistic": "linear:Logistic",
    "kernel_ridge": "kernels:KernelRidge",
    "svm": "kernels:SVM",
    "feature_machine": "feature_machine:FeatureMachine",
    "knn": "neighbors:Neighbors",
    "mlp": "mlp:MLP",
    "sparse_mlp": "sparse_mlp:SparseMLP",
    "constant": "constant:Constant",
}

_registered: dict[str, type[Model]] = {}
ModelClass = TypeVar("ModelClass", bound=type[Model])


def register(name: str) -> Callable[[ModelClass], ModelClass]:
    """A class decorator that gives a `Model` a name, for runs and for `fold models`."""
    if check_name(name) in BUILT_IN:
        raise FoldstackError(f"{name} is a built-in model. Register yours under another name.")

    def add(model: ModelClass) -> ModelClass:
        _registered[name] = model
        return model

    return add


def _entry_points() -> dict[str, Any]:
    from importlib.metadata import entry_points

    return {point.name: point for point in entry_points(group=ENTRY_POINTS)}


def names() -> list[str]:
    return list(dict.fromkeys([*BUILT_IN, *_registered, *_entry_points()]))


def model_class(name: str) -> type[Model]:
    if name in BUILT_IN:
        module, attribute = BUILT_IN[name].split(":")
        return cast(type[Model], getattr(import_module(f"foldstack.models.{module}"), attribute))
    if name in _registered:
        return _registered[name]
    if point := _entry_points().get(name):
        return cast(type[Model], point.load())
    raise unknown("model", name, names())


def blueprint(name: str, params: Params, kind: Kind, load: Callable[[str], Any]) -> Blueprint:
    """The model behind a name or an import path, checked against the task. `load` resolves import paths."""
    source = load(name) if ":" in name else model_class(name)
    if isinstance(source, type) and issubclass(source, Model):
        model, resolved = source, source.resolve(params)
    else:
        from foldstack.foreign import instantiate
        from foldstack.models.imported import Imported

        estimator = instantiate(name, source, params)
        Imported.check_kind(name, estimator, kind)
        return Blueprint(Imported, {"estimator": estimator})
    if kind not in model.kinds:
        raise FoldstackError(
            f"The model {name} serves {' and '.join(model.kinds)} targets, not {kind}. Choose another."
        )
    if name == "bagging":
        resolved["model"] = blueprint(resolved["model"], resolved["params"], kind, load)
    # Listing a library's parameters means importing it, which names among the defaults make needless.
    unusual = [key for key in params if key in resolved and key not in model.defaults]
    if unusual and (known := model.parameter_names(resolved, kind)) is not None:
        allowed = {*known, *model.defaults}
        if wrong := [key for key in unusual if key not in allowed]:
            raise unknown(
                f"parameter of {name}:", wrong[0], get_close_matches(wrong[0], model.defaults, cutoff=0.8) or allowed
            )
    return Blueprint(model, resolved)
