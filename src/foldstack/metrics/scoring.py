"""Scoring OOF predictions on the frozen folds."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from foldstack.arrays import Array, take
from foldstack.data.folds import Folds
from foldstack.data.target import Target
from foldstack.errors import FoldstackError
from foldstack.metrics.decisions import Decider, Rule
from foldstack.metrics.metric import Metric

_JACKKNIFE_BLOCKS = 20


class Difference(NamedTuple):
    """How much better one run is than another; positive is better under any metric."""

    gain: float
    error: float


@dataclass(frozen=True)
class Evaluation:
    score: float
    fold_scores: list[float | None]
    holdout: float | None
    rule: Rule
    rows: int


@dataclass(frozen=True)
class Scorer:
    metric: Metric
    target: Target
    y: Array
    weight: Array | None
    folds: Folds

    @cached_property
    def decider(self) -> Decider:
        return Decider(self.metric, self.target)

    def scored_rows(self, oof: Array) -> Array:
        return np.asarray(~np.isnan(oof).any(axis=1) & (self.folds.assignment >= 0))

    def value(self, decided: Array, rows: Array) -> float:
        """The metric on `rows`, a mask or indexes, of what `decide` returned."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        y, decided = self.y.take(rows, axis=0), decided.take(rows, axis=0)
        return self.metric.score(y, decided, take(self.weight, rows), self.target.kind == "binary")

    def decide(self, oof: Array, rows: Array) -> tuple[Array, Rule]:
        """What the metric scores, and the rule for new rows. A fold's labels come from a rule fitted on the rest."""
        if not self.metric.decides:
            return oof, None
        oof = np.nan_to_num(oof)
        plain = self.decider.apply(oof)
        if self.metric.top_k:
            return plain, None
        tuned = plain.copy()
        for fold in range(self.folds.count):
            train, valid = rows & self.folds.trains(fold), rows & (self.folds.assignment == fold)
            if train.any() and valid.any():
                tuned[valid] = self.decider.apply(oof[valid], self._fit_rule(oof, train))
        difference = self.difference(tuned, plain, rows)
        return (tuned, self._fit_rule(oof, rows)) if difference.gain > difference.error else (plain, None)

    def _fit_rule(self, oof: Array, rows: Array) -> Rule:
        return self.decider.fit(self.y[rows], oof[rows], take(self.weight, rows))

    def score(self, oof: Array, rows: Array) -> float:
        return self.value(self.decide(oof, rows)[0], rows)

    def evaluate(self, oof: Array) -> Evaluation:
        rows = self.scored_rows(oof)
        decided, rule = self.decide(oof, rows)
        score = self.value(decided, rows)
        if not np.isfinite(score):
            raise FoldstackError(
                f"The metric {self.metric.name} is {score} on the {rows.sum()} rows with an OOF value."
            )
        by_fold = [self._part(decided, rows & (self.folds.assignment == fold)) for fold in range(self.folds.count)]
        held = self.folds.holdout & ~np.isnan(oof).any(axis=1)
        final = self.decider.apply(np.nan_to_num(oof), rule) if self.metric.decides and held.any() else oof
        return Evaluation(score, by_fold, self._part(final, held), rule, int(rows.sum()))

    def _part(self, decided: Array, rows: Array) -> float | None:
        """A score of few rows may be undefined, as AUC is with one class."""
        try:
            value = self.value(decided, rows)
        except FoldstackError:
            return None
        return value if np.isfinite(value) else None

    def difference(self, decided: Array, other: Array, rows: Array) -> Difference:
        """The paired gain, with a jackknife's standard error over blocks that keep groups and times together."""
        indexes = np.flatnonzero(rows)

        def gain(kept: Array) -> float:
            return self.metric.sign * (self.value(decided, kept) - self.value(other, kept))

        blocks = self.folds.splitter.take(indexes).blocks(_JACKKNIFE_BLOCKS)
        without = np.array([gain(indexes[blocks != block]) for block in np.flatnonzero(np.bincount(blocks))])
        without = without[np.isfinite(without)]
        error = float(np.sqrt((len(without) - 1) * without.var())) if len(without) > 1 else np.inf
        return Difference(gain(indexes), error)
