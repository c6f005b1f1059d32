"""The metrics by name, each with its direction, objective, scale and decision."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from foldstack.arrays import Array
from foldstack.config import Objective, Task
from foldstack.errors import FoldstackError, unknown
from foldstack.metrics import confusion, functions
from foldstack.metrics.scales import SCALES

_VALUES: tuple[Task, ...] = ("regression", "ordinal")
_PROBABILITIES: tuple[Task, ...] = ("binary", "multiclass", "multilabel")
_LABELS: tuple[Task, ...] = (*_PROBABILITIES, "ordinal")


@dataclass(frozen=True)
class Metric:
    name: str
    maximize: bool
    tasks: tuple[Task, ...]
    function: functions.Score | None = None
    from_confusion: confusion.FromConfusion | None = None
    objective: Objective = "squared"  # for targets that are values; probabilities are trained on log loss
    scale: str = "none"
    floor: float | None = None
    top_k: int = 0
    order_only: bool = False

    @property
    def task(self) -> Task:
        return self.tasks[0]

    @property
    def is_custom(self) -> bool:
        return ":" in self.name

    @property
    def decides(self) -> bool:
        """Whether it scores labels, which a decision makes from the predictions."""
        return self.from_confusion is not None or self.top_k > 0

    @property
    def sign(self) -> int:
        """Turns a score into a gain, of which more is better."""
        return 1 if self.maximize else -1

    def check_task(self, task: Task) -> None:
        if task not in self.tasks:
            suitable = ", ".join(name for name, metric in METRICS.items() if task in metric.tasks)
            raise FoldstackError(
                f"The metric {self.name} cannot score a {task} task. Change `task`, or use: {suitable}."
            )

    def score(self, y: Array, decided: Array, weight: Array | None, binary: bool = False) -> float:
        if not len(y):
            return np.nan
        if self.from_confusion is not None:
            return confusion.score_labels(self.from_confusion, y, decided, weight, binary)
        assert self.function is not None, "a custom metric is bound to its function before use"
        return self.function(y, decided, weight)

    def mean_of(self, predictions: list[Array]) -> Array:
        """On the metric's scale, as in a blend."""
        scale, mean = SCALES[self.scale], predictions[0]
        if len(predictions) > 1:
            mean = scale.back(reduce(np.add, map(scale.forward, predictions)) / len(predictions))
        return self.floored(mean)

    def floored(self, predictions: Array) -> Array:
        return predictions if self.floor is None else np.maximum(predictions, self.floor)

    def bound_to(self, function: Callable[..., Any]) -> "Metric":
        """A custom metric with the user's `function(y_true, y_pred)`, which may also take `sample_weight`."""
        takes_weights = "sample_weight" in inspect.signature(function).parameters

        def score(y: Array, predicted: Array, weight: Array | None) -> float:
            if weight is not None and not takes_weights:
                raise FoldstackError(
                    f"The rows have weights, so the metric {self.name} needs a `sample_weight` argument."
                )
            arrays = (np.array(a[:, 0] if a.shape[1] == 1 else a, dtype=np.float64) for a in (y, predicted))
            try:
                return float(function(*arrays, **({} if weight is None else {"sample_weight": weight})))
            except Exception as error:
                raise FoldstackError(f"The metric {self.name} raised {type(error).__name__}: {error}") from error

        return replace(self, function=score)


METRICS = {
    metric.name: metric
    for metric in (
        Metric("auc", True, _PROBABILITIES, functions.auc, order_only=True),
        Metric("gini", True, _PROBABILITIES, functions.gini, order_only=True),
        Metric("average_precision", True, _PROBABILITIES, functions.average_precision, order_only=True),
        Metric("logloss", False, _PROBABILITIES, functions.logloss),
        Metric("brier", False, _PROBABILITIES, functions.brier),
        Metric("accuracy", True, _LABELS, from_confusion=confusion.accuracy),
        Metric("balanced_accuracy", True, _LABELS, from_confusion=confusion.balanced_accuracy),
        Metric("f1", True, ("binary", "multilabel"), from_confusion=confusion.f1),
        Metric("f1_macro", True, _LABELS, from_confusion=confusion.f1_macro),
        Metric("f1_micro", True, _LABELS, from_confusion=confusion.f1_micro),
        Metric("mcc", True, _LABELS, from_confusion=confusion.mcc),
        Metric("qwk", True, ("ordinal", "binary", "multiclass"), from_confusion=confusion.qwk),
        Metric("map@3", True, ("multiclass",), functions.mean_average_precision, top_k=3),
        Metric("rmse", False, _VALUES, functions.rmse),
        Metric("mse", False, _VALUES, functions.mse),
        Metric("mcrmse", False, _VALUES, functions.rmse),
        Metric("rmsle", False, _VALUES, functions.rmsle, scale="log1p", floor=0),
        Metric("mae", False, _VALUES, functions.mae, objective="absolute"),
        Metric("median_absolute_error", False, _VALUES, functions.median_absolute_error, objective="absolute"),
        Metric("mape", False, _VALUES, functions.mape, objective="absolute", scale="log1p"),
        Metric("smape", False, _VALUES, functions.smape, objective="absolute", scale="log1p"),
        Metric("r2", True, _VALUES, functions.r2),
        Metric("pearson", True, _VALUES, functions.pearson),
        Metric("spearman", True, _VALUES, functions.spearman, order_only=True),
    )
}

_ALIASES = {
    "roc_auc": "auc",
    "log_loss": "logloss",
    "kappa": "qwk",
    "medae": "median_absolute_error",
    "f1_binary": "f1",
}


def get_metric(name: str, direction: str | None = None) -> Metric:
    if ":" in name:
        if direction is None:
            raise FoldstackError(
                f'Your own metric {name} needs `direction = "maximize"` or `"minimize"` under [data], '
                "or `fold init --set direction=maximize`."
            )
        return Metric(name, direction == "maximize", (*_LABELS, "regression"))
    plain = re.sub(r"[ -]", "_", name.lower())
    if found := re.fullmatch(r"map@([1-9]\d*)", plain):
        return replace(METRICS["map@3"], name=plain, top_k=int(found[1]))
    if (metric := METRICS.get(_ALIASES.get(plain, plain))) is None:
        raise unknown("metric", name, METRICS)
    return metric
