"""Weights from the runs' scores: by their rank, or by greedy selection with replacement."""

from collections.abc import Iterator

import numpy as np
from pydantic import Field

from foldstack.arrays import Array, ranks
from foldstack.ensemble.blend import Blend
from foldstack.ensemble.blenders.base import Blender
from foldstack.ensemble.blenders.loss import Loss
from foldstack.ensemble.pool import Sample
from foldstack.metrics.decisions import Decider

_SCORE_ALL_CELLS = 150_000  # below it, scoring every candidate costs little
_SHORTLIST = 2  # from each screen
_PATIENCE = 8


class RankedWeights(Blender):
    """Of three runs, the best gets 3/6, the next 2/6 and the last 1/6."""

    def fit(self, sample: Sample) -> Blend:
        pool, metric = sample.pool, sample.pool.metric
        decider = Decider(metric, pool.target)

        def gain(run: int) -> float:
            predictions = sample.run(run, "none")
            decided = decider.apply(predictions) if metric.decides else predictions
            return metric.sign * metric.score(sample.y, decided, sample.weight, pool.target.kind == "binary")

        places = ranks(np.nan_to_num([gain(run) for run in range(pool.size)])) * pool.size + 0.5
        return Blend((places / places.sum()).tolist(), metric.scale)


class Greedy(Blender):
    steps: int | None = Field(default=None, ge=1)
    bags: int = Field(default=1, ge=1)
    negative: bool = False

    def fit(self, sample: Sample) -> Blend:
        size, random = sample.pool.size, np.random.default_rng(0)
        selection = _Selection(sample, self.negative)
        steps = self.steps or (100 if selection.loss.is_squared else 30)
        bags = (
            [np.sort(random.permutation(size)[: (size + 1) // 2]) for _ in range(self.bags)]
            if self.bags > 1
            else [np.arange(size)]
        )
        weights = np.mean([selection.select(runs, steps) for runs in bags], axis=0)
        return Blend(weights.tolist(), sample.pool.metric.scale)


class _Selection:
    """A move adds one run to the blend, or takes one away. Cheap screens pick the few moves that are scored exactly."""

    def __init__(self, sample: Sample, negative: bool) -> None:
        self.sample, self.loss, self.negative = sample, Loss(sample), negative
        size = sample.pool.size
        self.screens = size > 2 * _SHORTLIST and size * len(sample.y) * sample.pool.width > _SCORE_ALL_CELLS
        if self.screens or self.loss.is_squared:
            gram = sample.grams().sum(axis=0)
            self.errors = gram[:size, :size]
            sums, count = gram[: size + 1, size + 1 :], gram[-1, -1]
            centred = gram[: size + 1, : size + 1] - sums @ sums.T / count
            self.with_truth = centred[:size, size] + centred[size, size]
            self.covariance = centred[:size, :size] + centred[:size, size, None] + self.with_truth

    def select(self, runs: Array, steps: int) -> Array:
        """The weights after the step with the lowest loss."""
        best, best_counts, since = np.inf, np.eye(1, self.sample.pool.size, runs[0])[0], 0
        for _, (loss, counts) in zip(range(steps), self._steps(runs)):
            since += 1
            if loss < best:
                best, best_counts, since = loss, counts.copy(), 0
            if since >= _PATIENCE and not self.loss.is_squared:
                break
        return np.asarray(best_counts / best_counts.sum())

    def _steps(self, runs: Array) -> Iterator[tuple[float, Array]]:
        counts, total, loss = np.zeros(self.sample.pool.size), np.zeros_like(self.sample.truth), np.inf
        while True:
            subtracts = self.negative and counts.sum() >= 4
            moves, signs = (
                (np.tile(runs, 2), np.repeat([1.0, -1.0], len(runs))) if subtracts else (runs, np.ones(len(runs)))
            )
            if self.loss.is_squared:
                losses = self._quadratic(self.errors, counts, moves, signs) / (counts.sum() + signs) ** 2
                chosen, loss = int(losses.argmin()), float(losses.min())
            else:
                chosen, loss = self._best_move(counts, total, loss, moves, signs)
                total += float(signs[chosen]) * self.sample.run(moves[chosen], self.loss.scale)
            counts[moves[chosen]] += signs[chosen]
            yield loss, counts

    @staticmethod
    def _quadratic(matrix: Array, counts: Array, moves: Array, signs: Array) -> Array:
        product = matrix @ counts
        return np.asarray(counts @ product + 2 * signs * product[moves] + matrix[moves, moves])

    def _best_move(self, counts: Array, total: Array, loss: float, moves: Array, signs: Array) -> tuple[int, float]:
        size = float(counts.sum())

        def exact(move: int) -> float:
            run = self.sample.run(moves[move], self.loss.scale)
            blended = total + run if signs[move] > 0 else total - run
            blended *= 1 / (size + float(signs[move]))
            return self.loss(blended)

        if not self.screens:
            losses = {move: exact(move) for move in range(len(moves))}
        else:
            if self.loss.metric.order_only or self.loss.metric.name == "pearson":  # blind to scale, as correlation is
                spread = np.sqrt(np.maximum(self._quadratic(self.covariance, counts, moves, signs), 1e-300))
                guess = -(counts @ self.with_truth + signs * self.with_truth[moves]) / spread
            else:
                guess = self._quadratic(self.errors, counts, moves, signs) / (size + signs) ** 2
            slope = self.loss.slope(total / size) if size else None
            shortlist = np.argsort(guess, kind="stable")[: _SHORTLIST * (1 if slope is not None else 3)]
            losses = {int(move): exact(move) for move in shortlist}
            if slope is not None:
                losses |= {
                    move: exact(move)
                    for move in self._by_slope(slope, counts, moves, signs, loss, losses)
                    if move not in losses
                }
        chosen = min(losses, key=losses.__getitem__)
        return chosen, losses[chosen]

    def _by_slope(
        self, slope: Array, counts: Array, moves: Array, signs: Array, loss: float, known: dict[int, float]
    ) -> list[int]:
        """A second-order guess at each move's loss. Its curvature comes from the moves that were just scored."""
        sample, weights = self.sample, counts / counts.sum()
        products = sample.correlate(slope, self.loss.scale).sum(axis=0)
        rows = len(sample.y) if sample.weight is None else sample.weight.sum()
        stride = signs / (counts.sum() + signs)
        first = stride * (products[moves] - products @ weights) / (rows * sample.y.shape[1])
        second = stride**2 * np.maximum(self._quadratic(self.errors, weights, moves, -np.ones(len(moves))), 0)
        if self.loss.metric.order_only:
            variance = np.mean(slope**2, dtype=np.float64)
            curvature = variance / (2 * rows * sample.y.shape[1])
        else:
            seen = [(value - loss - first[move]) / second[move] for move, value in known.items() if second[move] > 0]
            curvature = max(0.0, float(np.mean(seen))) if seen else 0.0
        return [int(move) for move in np.argsort(first + curvature * second, kind="stable")[:_SHORTLIST]]
