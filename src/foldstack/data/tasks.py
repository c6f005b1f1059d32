"""Inferring the task and a metric from the target and the sample submission."""

import numpy as np
import pyarrow.compute as pc

from foldstack.config import Task
from foldstack.data.labels import find_classes, spelling
from foldstack.data.numbers import try_numbers
from foldstack.data.sample import match_classes
from foldstack.data.tables import Table
from foldstack.data.target import as_numbers
from foldstack.metrics.metric import Metric

_FEW_CLASSES = 20


def infer_task(train: Table, targets: list[str], sample: Table | None, metric: Metric | None) -> Task:
    if metric is not None and metric.task in ("regression", "ordinal"):
        return metric.task
    if metric is None or metric.is_custom:
        if not all(_holds_classes(train, name, sample) for name in targets):
            return "regression"
        if len(targets) > 1 and any(len(find_classes(train, name)) > 2 for name in targets):
            return "regression"
    if len(targets) > 1:
        return "multilabel"
    return "multiclass" if len(find_classes(train, targets[0])) > 2 else "binary"


def _holds_classes(train: Table, name: str, sample: Table | None) -> bool:
    values, not_numbers = try_numbers(train, name)
    distinct = np.unique(values[np.isfinite(values)])
    if not_numbers.mean() > 0.2 or len(distinct) <= 2:
        return True
    if (distinct % 1).any() or len(distinct) > 500:
        return False
    classes = find_classes(train, name)
    if sample is not None and (_class_columns(sample, classes) or _labels_in_a_cell(sample, classes) > 1):
        return True
    fits_sample = sample is None or _labels_in_a_cell(sample, classes) == 1
    return fits_sample and len(distinct) <= min(_FEW_CLASSES, len(train) / 3)


def _class_columns(sample: Table, classes: list[str]) -> bool:
    return match_classes(sample.names[-len(classes) :], classes) is not None


def _sample_cells(sample: Table) -> list[str]:
    return list(pc.unique(sample.text(sample.names[-1])[:1000]).to_pylist())


def _labels_in_a_cell(sample: Table, classes: list[str]) -> int:
    """How many labels the sample's cells hold; 0 if they hold something else."""
    known, cells = set(map(spelling, classes)), _sample_cells(sample)
    if all(spelling(cell) in known for cell in cells):
        return 1
    lists = [cell.split() for cell in cells]
    return max(map(len, lists)) if all(spelling(label) in known for labels in lists for label in labels) else 0


def infer_metric(task: Task, train: Table, target: str, sample: Table | None) -> str:
    if task in ("regression", "ordinal", "multilabel"):
        return {"regression": "rmse", "ordinal": "qwk", "multilabel": "auc"}[task]
    classes = find_classes(train, target)
    if sample is None:
        return "auc" if task == "binary" else "accuracy"
    if _class_columns(sample, classes):
        return "logloss"
    count = _labels_in_a_cell(sample, classes)
    if task == "multiclass":
        return f"map@{count}" if count > 1 else "accuracy"
    # A column of zeros may stand for probabilities, but words or both labels stand for labels.
    cells = _sample_cells(sample)
    return "accuracy" if count and (len(cells) > 1 or not as_numbers(cells)) else "auc"
