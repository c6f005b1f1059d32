"""A regularised linear blend: on logits for probabilities, and on the metric's own scale for values."""

from dataclasses import replace

import numpy as np
from pydantic import Field

from foldstack.arrays import Array, sigmoid, softmax
from foldstack.ensemble.blend import Blend
from foldstack.ensemble.blenders.base import Blender
from foldstack.ensemble.blenders.ridge import Quadratics
from foldstack.ensemble.pool import Pool, Sample, sum_rows
from foldstack.metrics import functions
from foldstack.metrics.scales import linear_scale

_CURVATURE_CELLS = 16_000  # a sample of rows gives the Hessian well enough; gradients stay exact
_FEW_UNITS = 250
_MOST_STEPS = 15
_TOLERANCE = 2e-6


class Linear(Blender):
    alpha: float | None = Field(None, ge=0)  # None chooses it by cross-validation
    # By default only with few rows or groups. A fold's OOF values then lean against its labels, since the models saw
    # every label but those; a negative weight would turn that into a gain that new rows do not share.
    non_negative: bool | None = None

    def fit(self, sample: Sample) -> Blend:
        pool = sample.pool
        scale = linear_scale(pool.target.kind, pool.metric.scale)
        squared = pool.target.kind == "regression" and pool.metric.objective == "squared"
        point = self._least_squares(sample) if squared else self._newton(_Surface(sample, scale))
        return Blend(point[: pool.size].tolist(), scale, bias=point[pool.size :].tolist())

    def _non_negative(self, pool: Pool) -> bool:
        return pool.units < _FEW_UNITS if self.non_negative is None else self.non_negative

    def _penalty(self, quadratics: Quadratics) -> float:
        return quadratics.choose_penalty() if self.alpha is None else self.alpha

    def _least_squares(self, sample: Sample) -> Array:
        pool, grams = sample.pool, sample.grams()
        # A run's centred prediction is its error plus the centred truth.
        design = np.delete(np.eye(len(grams[0])), pool.size, axis=1)
        design[pool.size, : pool.size] = 1
        quadratics = Quadratics(design.T @ grams @ design, grams[:, pool.size] @ design, pool.size)
        point = quadratics.solve(self._penalty(quadratics), self._non_negative(pool))
        point[pool.size :] += pool.centre.astype(np.float64) * (1 - point[: pool.size].sum())
        return point

    def _newton(self, surface: "_Surface") -> Array:
        runs = surface.sample.pool.size
        point, scores = surface.start, surface.start_scores
        loss, moved = surface.loss(scores), np.inf
        bias_ridge = np.diag(np.repeat([0, surface.bias_penalty], [runs, len(point) - runs]))
        for step in range(_MOST_STEPS):
            if moved > 0.002:
                hessians = surface.hessians(scores)
            quadratics = Quadratics(
                hessians + bias_ridge / len(hessians), hessians @ point - surface.gradients(scores), runs
            )
            if step == 0 or moved > 0.02:
                penalty = self._penalty(quadratics)
            goal = quadratics.solve(penalty, self._non_negative(surface.sample.pool))
            goal_scores, before = surface.scores(goal), loss + _ridge(point, runs, penalty, surface.bias_penalty)
            for _ in range(12):
                new_loss = surface.loss(goal_scores)
                if (after := new_loss + _ridge(goal, runs, penalty, surface.bias_penalty)) <= before:
                    break
                goal, goal_scores = (goal + point) / 2, (goal_scores + scores) / 2
            else:
                break
            point, scores, loss, moved = goal, goal_scores, new_loss, (before - after) / max(before, 1e-300)
            if moved < _TOLERANCE:
                break
        return point


def _ridge(point: Array, runs: int, on_weights: float, on_biases: float) -> float:
    return float(on_weights * point[:runs] @ point[:runs] + on_biases * point[runs:] @ point[runs:]) / 2


class _Surface:
    """Log loss, or a smoothed absolute error, as a function of the weights and biases."""

    def __init__(self, sample: Sample, scale: str) -> None:
        pool = sample.pool
        self.sample, self.scale, self.kind = sample, scale, pool.target.kind
        self.weight = None if sample.weight is None else sample.weight[:, None].astype(pool.dtype)
        # Where classes are nearly separated, their biases would otherwise grow without bound.
        self.bias_penalty = 4.0 * (1 if self.weight is None else self.weight.mean()) * (self.kind == "multiclass")
        self.start = np.concatenate([np.full(pool.size, 1 / pool.size), np.zeros(pool.width)])
        self.start_scores = self.scores(self.start)
        self.stride = max(1, len(sample.y) * min(pool.width, 3) // max(_CURVATURE_CELLS, 60 * pool.size))
        if self.kind != "regression":  # the curvature lies with the rarest class, so enough of its rows must be sampled
            counts = sample.truth.sum(axis=0)
            rarest = min(counts.min(), len(sample.y) - counts.max()) if self.kind == "binary" else np.median(counts)
            self.stride = int(np.clip(rarest // max(500, 10 * pool.size), 1, self.stride))
        else:
            errors = np.abs(self.start_scores - sample.truth)[:: self.stride]
            self.smoothing = max(0.1 * float(np.median(errors)), 0.01 * float(errors.mean()), 1e-12)

    def scores(self, point: Array) -> Array:
        pool = self.sample.pool
        return np.asarray(self.sample.combine(point[: pool.size], self.scale) + point[pool.size :].astype(pool.dtype))

    def _fitted(self, scores: Array) -> Array:
        return sigmoid(scores) if self.kind == "binary" else softmax(scores)

    def loss(self, scores: Array) -> float:
        sample = self.sample
        if self.kind == "multiclass":
            return functions.logloss(sample.y, softmax(scores), sample.weight) * (
                len(scores) if sample.weight is None else sample.weight.sum()
            )
        if self.kind == "binary":
            losses = np.log1p(np.exp(-np.abs(scores))) + np.maximum(scores, 0) - scores * sample.truth
        else:
            losses = np.sqrt((scores - sample.truth) ** 2 + self.smoothing**2)
        return float((losses if self.weight is None else losses * self.weight).sum(dtype=np.float64))

    def gradients(self, scores: Array) -> Array:
        if self.kind == "regression":
            slope = (errors := scores - self.sample.truth) / np.sqrt(errors**2 + self.smoothing**2)
        else:
            slope = self._fitted(scores) - self.sample.truth
        slope = slope if self.weight is None else slope * self.weight
        by_bias = [np.ones(own.stop - own.start, slope.dtype) @ slope[own] for _, own in self.sample.spans()]
        return np.hstack([self.sample.correlate(slope, self.scale), by_bias])

    def hessians(self, scores: Array) -> Array:
        return np.array([self._hessian(scores, rows, own) for rows, own in self.sample.spans()])

    def _hessian(self, scores: Array, rows: slice, own: slice) -> Array:
        pool, picked = self.sample.pool, slice(own.start, own.stop, self.stride)
        runs, hessian = pool.size, np.zeros((pool.size + pool.width, pool.size + pool.width))
        all_X, all_scores = (
            pool.matrix(self.scale)[:, rows.start : rows.stop : self.stride],
            scores[picked].astype(np.float64),
        )
        all_weight = np.ones((len(all_scores), 1)) if self.weight is None else self.weight[picked].astype(np.float64)
        step = max(1, 4_000_000 // (runs * pool.width))
        for part in (slice(start, start + step) for start in range(0, len(all_scores), step)):
            X, weight = all_X[:, part].astype(np.float64), all_weight[part]
            if self.kind == "regression":
                bend = (
                    self.smoothing**2
                    / ((all_scores[part] - self.sample.truth[picked][part]) ** 2 + self.smoothing**2) ** 1.5
                )
            elif self.kind == "binary":
                bend = (fitted := sigmoid(all_scores[part])) * (1 - fitted) + 1e-9
            else:
                bend = softmax(all_scores[part]) + 1e-12
                X -= np.einsum("rnk,nk->rn", X, bend)[:, :, None]
                hessian[runs:, runs:] -= (bend * weight).T @ bend
            X *= (roots := np.sqrt(bend * weight))
            flat = X.reshape(runs, -1)
            hessian[:runs, :runs] += flat @ flat.T
            hessian[:runs, runs:] += sum_rows(X, roots[:, 0]) if pool.width == 1 else np.einsum("rnk,nk->rk", X, roots)
            hessian[runs:, runs:] += np.diag((bend * weight).sum(axis=0))
        hessian[runs:, :runs] = hessian[:runs, runs:].T
        return np.asarray(hessian * (own.stop - own.start) / len(all_scores))


class Calibrated(Blender):
    """Another method's blend, with a slope and a bias fitted on its logits."""

    inner: Blender

    def fit(self, sample: Sample) -> Blend:
        pool, blend = sample.pool, self.inner.fit_once(sample)
        blended = blend.apply(lambda run, scale: pool.matrix(scale)[run], pool.target)
        single = Pool(lambda _: blended, 1, pool.y, pool.weight, pool.bounds, pool.metric, pool.target)
        return replace(blend, then=Linear(alpha=1e-3).fit(single.sample(sample.segments)))
