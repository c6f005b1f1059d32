"""Cross-fitting: each fold's blended values come from weights that were fitted without it."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np

from foldstack.arrays import Array, take
from foldstack.ensemble.blend import Blend, columns_of
from foldstack.ensemble.blenders.base import Blender
from foldstack.ensemble.pool import Pool
from foldstack.errors import FoldstackError
from foldstack.metrics.scoring import Scorer


@dataclass(frozen=True)
class Fitted:
    oof: Array
    blend: Blend  # fitted on all rows, for the test rows


class CrossFitter:
    """`load(i)` gives run i's OOF array; `usable` masks the rows for which every run has a value."""

    def __init__(self, scorer: Scorer, load: Callable[[int], Array], size: int, usable: Array) -> None:
        self.scorer, self.load, folds = scorer, load, scorer.folds
        self.holdout = np.flatnonzero(usable & folds.holdout)
        rows = np.flatnonzero(usable & (folds.assignment >= 0))
        if not len(rows):
            raise FoldstackError("No row has an OOF value in every one of these runs. Stack runs that share rows.")
        segment = self._segments(rows)
        self.rows = rows = rows[np.argsort(segment, kind="stable")]
        bounds = [0, *np.cumsum(np.unique(segment, return_counts=True)[1]).tolist()]
        self.pool = Pool(
            lambda run: load(run).take(rows, axis=0),
            size,
            scorer.y[rows],
            take(scorer.weight, rows),
            bounds,
            scorer.metric,
            scorer.target,
            folds.splitter.take(rows).units,
        )

    def _segments(self, rows: Array) -> Array:
        """Rows that every fold treats alike. A training set must span two or more, for a blender's own validation."""
        folds = self.scorer.folds
        segment = folds.assignment[rows].astype(np.int64)
        if folds.count > 2 and not folds.forward:
            return segment
        for fold in range(folds.count):
            own = np.flatnonzero(folds.assignment[rows] == fold)
            if len(own):
                segment[own] = 2 * fold + folds.splitter.take(rows[own]).blocks(2)
        if folds.cutoffs is not None and folds.splitter.times is not None:
            segment = segment * (folds.count + 1) + np.searchsorted(
                folds.cutoffs, folds.splitter.times[rows], side="right"
            )
        return segment

    def subset(self, runs: Sequence[int]) -> "CrossFitter":
        smaller = copy(self)
        smaller.pool, smaller.load = self.pool.subset(runs), lambda run: self.load(runs[run])
        return smaller

    def fit(self, blender: Blender) -> Fitted:
        pool, folds, target = self.pool, self.scorer.folds, self.scorer.target
        final, oof = blender.fit_once(pool.sample()), np.full((len(folds.assignment), pool.width), np.nan)

        def fill(rows: slice, blend: Blend) -> None:
            oof[self.rows[rows]] = blend.apply(lambda run, scale: pool.matrix(scale)[run, rows], target)

        firsts = self.rows[list(pool.bounds[:-1])]
        if not blender.reads_labels:
            oof[self.rows] = final.apply(columns_of(pool.load), target)
        for fold in range(folds.count) if blender.reads_labels else ():
            train, valid = np.flatnonzero(folds.trains(fold)[firsts]), np.flatnonzero(folds.assignment[firsts] == fold)
            if len(train) and len(valid):
                blend = blender.fit_once(pool.sample(train.tolist()))
                fill(slice(pool.bounds[valid[0]], pool.bounds[valid[-1] + 1]), blend)
        if np.isnan(oof).all():
            raise FoldstackError(
                "Only one fold has OOF values, so fitted weights cannot be scored. Use --method mean, or more folds."
            )
        if len(self.holdout):
            oof[self.holdout] = final.apply(columns_of(lambda run: self.load(run)[self.holdout]), target)
        return Fitted(oof, final)
