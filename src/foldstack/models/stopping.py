"""Early stopping that keeps each row's label away from its own prediction.

The validation fold is split in two halves, and each half is predicted at the round that the other half's curve picks.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from foldstack.arrays import Array
from foldstack.errors import FoldstackError
from foldstack.metrics.functions import logloss
from foldstack.models.base import Context

_MOST_ROUNDS = 10_000
_UNWATCHED_ROUNDS = 500


class Watch:
    """The rows that a model predicts while it trains. They are sorted by half; an inner split has one "half"."""

    def __init__(
        self, X: Any, y: Array, weight: Array | None, halves: list[slice], context: Context, patience: int
    ) -> None:
        self.X, self.y, self.weight, self.halves = X, y, weight, halves
        self.context, self.patience = context, patience
        self.stride = max(1, patience // 20)
        self.last_round = 0
        self.best_round = 0  # by both curves together; for rows outside the fold
        self.picks = [0] * len(halves)
        self._shares = [len(y[half]) / len(y) for half in halves]
        self._best = np.inf
        self._lowest = [np.inf] * len(halves)
        self._frozen = [False] * len(halves)
        self._kept: list[Array | None] = [None] * len(halves)

    def is_due(self, round_: int) -> bool:
        """A slow curve need not be read after every round."""
        return (round_ - 1) % self.stride == 0

    def see(self, round_: int, predictions: Array) -> bool:
        """Report the predictions for `X` after `round_` rounds. True means stop."""
        stop = self.see_losses(round_, [self._loss(predictions, half) for half in self.halves])
        for index, pick in enumerate(self.picks):
            if pick == round_:
                self._kept[index] = np.array(predictions[self.halves[-1 - index]])
        return stop

    def see_losses(self, round_: int, losses: Sequence[float]) -> bool:
        """For a library that scores the halves itself; it calls `predict_picks` afterwards."""
        if not self.last_round:  # where classes separate, a loss keeps falling by amounts that mean nothing
            self._least_gain = [1e-6 * abs(loss) for loss in losses]
        self.last_round = round_
        total = sum(share * loss for share, loss in zip(self._shares, losses))
        if total < self._best or not self.best_round:
            self._best, self.best_round = total, round_
        for index, loss in enumerate(losses):
            if not self._frozen[index] and (
                loss < self._lowest[index] - self._least_gain[index] or not self.picks[index]
            ):
                self._lowest[index], self.picks[index] = loss, round_
            self._frozen[index] |= round_ - self.picks[index] >= self.patience
        return all(self._frozen)

    def predict_picks(self, predict: Callable[[slice, int], Array]) -> None:
        self._kept = [predict(self.halves[-1 - index], pick) for index, pick in enumerate(self.picks)]

    def predictions(self) -> Array:
        return np.concatenate([kept for kept in reversed(self._kept) if kept is not None])

    def _loss(self, predictions: Array, half: slice) -> float:
        y = self.y[half].reshape(half.stop - half.start, -1)
        predicted, weight = predictions[half].reshape(len(y), -1), None if self.weight is None else self.weight[half]
        if weight is not None and not weight.any():
            return 0.0
        if self.context.kind != "regression":
            return logloss(y, predicted, weight)
        errors = np.abs(y - predicted) if self.context.objective == "absolute" else (y - predicted) ** 2
        return float(errors.mean() if weight is None else weight @ errors.mean(axis=1) / weight.sum())


def usual_rate(on_small_tables: float, context: Context) -> float:
    """More rows bear more rounds, and each costs more, so the default learning rate rises with the rows."""
    return on_small_tables * float(np.clip((context.rows / 20_000) ** 0.5, 1, 3.3))


def boosting_patience(learning_rate: object) -> int:
    if not isinstance(learning_rate, int | float) or learning_rate <= 0:
        raise FoldstackError(f"`learning_rate` is {learning_rate!r}. Give a number above 0.")
    return int(np.clip(2.5 / learning_rate, 20, 300))


def most_rounds(asked: int | None, context: Context, watch: Watch | None) -> int:
    return context.rounds or asked or (_MOST_ROUNDS if watch else _UNWATCHED_ROUNDS)
