"""What is predicted: the task, and the classes in their order."""

from dataclasses import dataclass

import numpy as np

from foldstack.arrays import Array, Kind
from foldstack.config import Task

_KINDS: dict[str, Kind] = {"binary": "binary", "multilabel": "binary", "multiclass": "multiclass"}


@dataclass(frozen=True)
class Target:
    """Labels are an (n, targets) array of floats: values, the number of a class, or the level of an ordinal class.

    Predictions are an (n, outputs) array: a value or the positive class's probability for each target, or a
    probability for each class.
    """

    names: list[str]
    task: Task
    classes: list[list[str]]  # for each target; the positive class of a binary one is the second

    @property
    def kind(self) -> Kind:
        return _KINDS.get(self.task, "regression")

    @property
    def outputs(self) -> list[str]:
        return [f"{self.names[0]}_{label}" for label in self.classes[0]] if self.task == "multiclass" else self.names

    def levels(self, column: int = 0) -> Array:
        """The number that stands for each class. Ordinal classes that are numbers stand for themselves."""
        labels = self.classes[column]
        if self.task == "ordinal" and (values := as_numbers(labels)) and values == sorted(set(values)):
            return np.array(values)
        return np.arange(len(labels), dtype=np.float64)

    def labels(self, values: Array, column: int = 0) -> Array:
        return np.array(self.classes[column], dtype=object)[np.searchsorted(self.levels(column), values)]

    def as_written(self, values: Array, column: int = 0) -> Array:
        """Labels as the user's expressions know them: numbers where they are numbers, else text."""
        if self.task == "regression":
            return values
        labels = self.labels(values, column)
        return labels.astype(float) if as_numbers(self.classes[column]) else labels


def as_numbers(labels: list[str]) -> list[float] | None:
    try:
        values = [float(label) for label in labels]
    except ValueError:
        return None
    return values if np.isfinite(values).all() else None
