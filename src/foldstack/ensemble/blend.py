"""A fitted blend: plain data that says how to combine runs."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from foldstack.arrays import Array, per_output, pool_dtype, ranks
from foldstack.data.target import Target
from foldstack.metrics.decisions import Decider
from foldstack.metrics.metric import METRICS
from foldstack.metrics.scales import SCALES

Columns: TypeAlias = Callable[[int, str], Array]  # a run's predictions, (rows, outputs), on a scale


def columns_of(load: Callable[[int], Array]) -> Columns:
    return lambda run, scale: SCALES[scale].forward(load(run).astype(np.float64, copy=False))


@dataclass(frozen=True)
class Blend:
    weights: list[float]
    scale: str = "none"
    how: Literal["sum", "median", "rank", "vote"] = "sum"
    bias: list[float] | None = None
    then: "Blend | None" = None  # a calibration of the result

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Blend":
        return replace(cls(**content), then=content["then"] and cls.from_json(content["then"]))

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def apply(self, columns: Columns, target: Target) -> Array:
        """Reads one run at a time, and none whose weight is zero."""
        used = [run for run, weight in enumerate(self.weights) if weight] or [0]
        if self.how == "median":
            combined = _median(lambda run: columns(run, self.scale), used)
        elif self.how == "vote":
            combined = self._vote(columns, used, target)
        else:
            shaped = (
                (lambda values: np.apply_along_axis(ranks, 0, values))
                if self.how == "rank"
                else (lambda values: values)
            )
            combined = self._sum(lambda run: shaped(columns(run, self.scale)), used)
        if self.how == "rank" and target.kind == "regression":  # back to the target's own scale
            mean = np.sort(self._sum(lambda run: columns(run, self.scale), used), axis=0)
            shares = (np.arange(len(mean)) + 0.5) / len(mean)
            combined = np.column_stack([np.interp(combined[:, j], shares, mean[:, j]) for j in range(mean.shape[1])])
        result = valid_predictions(SCALES[self.scale].back(combined + (self.bias or 0)), target)
        return self.then.apply(columns_of(lambda _: result), target) if self.then else result

    def _sum(self, values: Callable[[int], Array], used: list[int]) -> Array:
        total = np.multiply(values(used[0]), self.weights[used[0]], dtype=np.float64)
        for run in used[1:]:
            total += np.multiply(values(run), self.weights[run], dtype=np.float64)
        return np.asarray(total)

    def _vote(self, columns: Columns, used: list[int], target: Target) -> Array:
        """Each class's share of the votes. A trace of the mean prediction breaks ties."""
        decider, mean = Decider(METRICS["accuracy"], target), self._sum(lambda run: columns(run, "none"), used)
        if target.task == "ordinal":
            return np.column_stack([self._ordinal_vote(columns, used, decider, mean, j) for j in range(mean.shape[1])])

        def ballots(run: int) -> Array:
            return per_output(decider.apply(columns(run, "none")), mean.shape[1])

        return np.asarray(self._sum(ballots, used) * (1 - 1e-6) + 1e-6 * mean)

    def _ordinal_vote(self, columns: Columns, used: list[int], decider: Decider, mean: Array, column: int) -> Array:
        levels = decider.target.levels(column)
        shares = self._sum(lambda run: decider.apply(columns(run, "none"))[:, column, None] == levels, used)
        return np.asarray(levels[(shares - 1e-9 * np.abs(mean[:, column, None] - levels)).argmax(axis=1)])


def _median(values: Callable[[int], Array], used: list[int]) -> Array:
    first = values(used[0])
    matrix = np.empty((len(used), *first.shape), dtype=pool_dtype(len(used) * first.size))
    for place, run in enumerate(used):
        matrix[place] = values(run)
    chunks = [np.median(matrix[:, start : start + 4096], axis=0) for start in range(0, max(1, len(first)), 4096)]
    return np.concatenate(chunks).astype(np.float64)


def valid_predictions(values: Array, target: Target) -> Array:
    """Negative weights, medians and ranks can leave the range of probabilities."""
    if target.kind == "regression":
        return values
    values = np.clip(values, 0, 1)
    return values / np.maximum(values.sum(axis=1, keepdims=True), 1e-300) if target.kind == "multiclass" else values
