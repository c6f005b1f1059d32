"""One model for one target, safe against what folds do to data: absent classes, constant columns, few rows."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from foldstack.arrays import Array
from foldstack.errors import FoldstackError
from foldstack.models.base import Blueprint, Context, Model, Rows
from foldstack.models.constant import Constant
from foldstack.models.stopping import Watch

_SMALLEST_HALF = 15
_INNER_PARTS = 6


@dataclass
class Learner:
    blueprint: Blueprint
    context: Context
    early_stopping: bool | int = True
    model: Model = field(init=False)

    def fit(self, train: Rows, valid: Rows | None = None) -> Array | None:
        """Returns the predictions for `valid`, none of which has seen its own label."""
        train = self._start(train)
        self.rounds = self.context.rounds or 0
        if (patience := self._patience()) and valid and self._can_watch(valid):
            return self._widened(self._fit_on_halves(train, self._renumbered(valid), patience))
        if patience:
            self.rounds = Learner(self.blueprint, self.model.context, patience).choose_rounds(train)
            self.model = self.blueprint.build(replace(self.model.context, rounds=self.rounds or None))
        self.model.fit(train, None)
        return None if valid is None else self.predict(valid.X)

    def choose_rounds(self, rows: Rows) -> int:
        """The best round on an inner split; 0 if the model has no rounds, or the rows are too few to split."""
        if (split := rows.splitter.last_split(_INNER_PARTS)) is None:
            return 0
        train = self._start(rows.take(split[0]))
        if not (patience := self._patience()):
            return 0
        valid = self._renumbered(rows.take(split[1]))
        watch = Watch(valid.X, valid.y, valid.weight, [slice(0, len(valid.y))], self.model.context, patience)
        self.model.fit(train, watch)
        return watch.best_round

    def _start(self, train: Rows) -> Rows:
        context = self.context
        if context.kind == "multiclass":
            self.present = np.unique(train.y).astype(np.intp)
            classes = len(self.present)
            context = replace(context, classes=classes) if classes > 2 else replace(context, kind="binary", classes=0)
        learnable = np.ptp(train.y, axis=0).any() and _varies(train.X)
        self.model = self.blueprint.build(context) if learnable else Constant({}, context)
        return self._renumbered(train)

    def predict(self, X: Any) -> Array:
        return self._widened(self.model.predict(X))

    def _patience(self) -> int | None:
        usual = self.model.patience()
        if not usual or not self.early_stopping or self.context.rounds:
            return None
        return usual if self.early_stopping is True else self.early_stopping

    def _renumbered(self, rows: Rows) -> Rows:
        """Classes as 0..k-1 over those that training saw. A validation row of another class carries no weight."""
        if self.context.kind != "multiclass" or len(self.present) == self.context.classes:
            return rows
        known = np.isin(rows.y, self.present)
        weight = rows.weight if known.all() else known * (1.0 if rows.weight is None else rows.weight)
        return replace(rows, y=np.where(known, np.searchsorted(self.present, rows.y), 0).astype(float), weight=weight)

    def _widened(self, predictions: Array) -> Array:
        predictions = np.asarray(predictions, dtype=np.float64).reshape(len(predictions), -1)
        if self.context.kind != "multiclass":
            return predictions
        if len(self.present) <= 2:
            predictions = np.hstack([1 - predictions, predictions])[:, : len(self.present)]
        if predictions.shape[1] != len(self.present):
            raise FoldstackError(f"The model gave {predictions.shape[1]} columns for {len(self.present)} classes.")
        # A class that training lacked is rare, but not impossible.
        full = np.full((len(predictions), self.context.classes), 1e-5)
        full[:, self.present] = predictions
        return np.asarray(full / full.sum(axis=1, keepdims=True))

    def _can_watch(self, valid: Rows) -> bool:
        if valid.splitter.forward or not self.model.watches_halves():
            return False
        return bool(np.bincount(valid.splitter.blocks(2), minlength=2).min() >= _SMALLEST_HALF)

    def _fit_on_halves(self, train: Rows, valid: Rows, patience: int) -> Array:
        half = valid.splitter.blocks(2)
        order, middle = np.argsort(half, kind="stable"), int((half == 0).sum())
        rows = valid.take(order)
        watch = Watch(
            rows.X, rows.y, rows.weight, [slice(0, middle), slice(middle, len(order))], self.model.context, patience
        )
        self.model.fit(train, watch)
        self.rounds = watch.best_round
        return np.asarray(watch.predictions()[np.argsort(order)])


def _varies(X: Any) -> bool:
    if not isinstance(X, np.ndarray):
        return bool(X.shape[1])
    return any(len(np.unique(column[:100])) > 1 or len(np.unique(column)) > 1 for column in X.T)
