"""Estimators and transformers that come from the user or from other libraries."""

import inspect
from copy import deepcopy
from difflib import get_close_matches
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from foldstack.errors import FoldstackError, unknown


def fresh(estimator: Any) -> Any:
    try:
        return clone(estimator)
    except (TypeError, RuntimeError):  # no `get_params`, or one that changes them, as CatBoost's does
        return deepcopy(estimator)


def weight_argument(estimator: Any) -> str | None:
    """The name under which `fit` takes row weights, through any nested pipelines."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{inner}" if (inner := weight_argument(last)) else None
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


def instantiate(name: str, source: Any, params: dict[str, Any]) -> Any:
    """`source` is a class, a function that returns an estimator, or an estimator."""
    estimator, later = source, params
    if hasattr(source, "fit") and not inspect.isclass(source):
        estimator = fresh(source)
    elif callable(source):
        now = {key: value for key, value in params.items() if key in inspect.signature(source).parameters}
        later = {key: value for key, value in params.items() if key not in now}
        try:
            estimator = source(**now)
        except Exception as error:
            raise FoldstackError(f"Making {name} failed with {type(error).__name__}: {error}") from error
    if not hasattr(estimator, "fit"):
        raise FoldstackError(f"{name} has no `fit`. Name an estimator, its class, or a function that makes one.")
    known = estimator.get_params() if hasattr(estimator, "get_params") else {}
    # LightGBM's estimators take further parameters as keywords, which `get_params` does not list.
    open_ended = any(p.kind is p.VAR_KEYWORD for p in inspect.signature(type(estimator)).parameters.values())
    for key in later:
        if key not in known and (not open_ended or get_close_matches(key, known, cutoff=0.85)):
            raise unknown(f"parameter of {name}:", key, known)
    return estimator.set_params(**later) if later else estimator
