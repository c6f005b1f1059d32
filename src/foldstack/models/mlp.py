"""A multi-layer perceptron with dropout and averaged weights.

scikit-learn's has neither, cannot fit absolute error, and stops on a split that ignores groups and time.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from foldstack.arrays import Array, Kind, in_chunks, per_output, sigmoid, softmax
from foldstack.config import Preparation
from foldstack.models.base import Model, Params, Rows
from foldstack.models.network import Network
from foldstack.models.optimisers import AdamW
from foldstack.models.stopping import Watch

if TYPE_CHECKING:
    from optuna import Trial

_CHUNK = 4096


class MLP(Model):
    """A neural network on scaled and piecewise-linear inputs."""

    prepare: ClassVar[Preparation] = "splines"
    multi_output = True
    cost = 4
    steps_a_round = (24, 200)  # an epoch, unless that is fewer or more steps than these
    defaults: ClassVar[Params] = {
        "width": 128,
        "depth": 3,
        "dropout": 0.1,
        "learning_rate": 0.003,
        "weight_decay": 0.05,
        "batch_size": None,
        "rounds": None,
    }

    def patience(self) -> int:
        return 8

    def fit(self, train: Rows, watch: Watch | None) -> None:
        params, random = self.params, np.random.default_rng(self.context.seed)
        X, y = np.ascontiguousarray(train.X, dtype=np.float32), self._targets(train)
        weight = train.relative_weight
        batch = min(len(y), params["batch_size"] or int(np.clip(len(y) // 32, 64, 256)))
        row_scale = (weight / batch).astype(np.float32)[:, None]
        steps = int(np.clip(len(y) // batch, *self.steps_a_round))

        self.network = network = Network([X.shape[1], *[params["width"]] * params["depth"], y.shape[1]])
        flat = network.initial(random)
        network.layers(flat)[-1][1][:] = self._base_outputs(y, weight)
        optimiser, gradient, average = self._optimiser(), np.empty_like(flat), flat.copy()
        # Masks are windows into one long draw, which costs far less than a draw for each step.
        keep = 1 - params["dropout"]
        noise = (random.random((batch + 4096, params["width"])) < keep).astype(np.float32) / np.float32(keep)
        queue, spread = np.empty(0, dtype=np.intp), 1.0  # of the labels about the predictions

        for round_ in range(1, (self.context.rounds or params["rounds"] or (200 if watch else 30)) + 1):
            for starts in random.integers(4096, size=(steps, params["depth"])):
                queue = queue if len(queue) >= batch else random.permutation(len(y))
                rows, queue = queue[:batch], queue[batch:]
                outputs, tape = network.forward(flat, X[rows], [noise[start : start + batch] for start in starts])
                error = self._error(outputs, y[rows]) * row_scale[rows]
                network.backward(flat, tape, error, gradient)
                if self.context.kind == "regression":
                    spread += 0.05 * (float(np.vdot(error, outputs - y[rows])) / y.shape[1] - spread)
                self._penalise(flat, gradient, spread / len(y), round_)
                optimiser.step(flat, gradient, params["learning_rate"] * min(1, (optimiser.steps + 1) / 20))
                if optimiser.steps % 4 == 0:  # the average spans about the last fifth of training
                    average += (flat - average) * min(1.0, 20 / optimiser.steps)
            stop = watch is not None and watch.see(round_, self._predict(average, watch.X))
            if watch is None or watch.best_round == round_:
                self.weights = average.copy()
            if stop:
                break

    def _optimiser(self) -> AdamW:
        return AdamW(self.network, self.params["weight_decay"])

    def _penalise(self, flat: Array, gradient: Array, noise: float, round_: int) -> None:
        """Adds a penalty's slope to the gradient. `noise` is the labels' unexplained spread over the number of rows."""

    def _targets(self, train: Rows) -> Array:
        y = per_output(train.y, self.context.classes)
        if self.context.kind == "regression":
            self.mean, self.spread = y.mean(axis=0), np.maximum(y.std(axis=0), 1e-12)
            y = (y - self.mean) / self.spread
        return y.astype(np.float32)

    def _base_outputs(self, y: Array, weight: Array) -> Array:
        mean = np.average(y, axis=0, weights=weight)
        if self.context.kind == "regression":
            return np.asarray(mean)
        mean = np.clip(mean, 1e-4, 1 - 1e-4)
        return np.asarray(np.log(mean / (1 - mean) if self.context.kind == "binary" else mean))

    def _activated(self, outputs: Array) -> Array:
        if self.context.kind == "regression":
            return outputs
        return sigmoid(outputs) if self.context.kind == "binary" else softmax(np.clip(outputs, -25, 25))

    def _error(self, outputs: Array, y: Array) -> Array:
        """The slope of the loss at the outputs."""
        error: Array = self._activated(outputs) - y
        if self.context.kind != "regression" or self.context.objective == "squared":
            return error
        return np.sign(error) if self.context.objective == "absolute" else np.clip(error, -0.5, 0.5)

    def _predict(self, weights: Array, X: Array) -> Array:
        outputs = in_chunks(lambda rows: self.network.forward(weights, rows.astype(np.float32))[0], X, _CHUNK)
        outputs = outputs.astype(np.float64)
        return outputs * self.spread + self.mean if self.context.kind == "regression" else self._activated(outputs)

    def predict(self, X: Any) -> Array:
        return self._predict(self.weights, X)

    @classmethod
    def space(cls, trial: Trial, kind: Kind) -> Params:
        return {
            "width": trial.suggest_int("width", 32, 384, log=True),
            "depth": trial.suggest_int("depth", 1, 4),
            "dropout": trial.suggest_float("dropout", 0, 0.5),
            "learning_rate": trial.suggest_float("learning_rate", 3e-4, 1e-2, log=True),
            "weight_decay": trial.suggest_float("weight_decay", 1e-3, 1, log=True),
        }
