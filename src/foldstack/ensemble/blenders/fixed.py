"""Methods that fit nothing."""

import math

from foldstack.data.target import Target
from foldstack.ensemble.blend import Blend
from foldstack.ensemble.blenders.base import Blender
from foldstack.ensemble.pool import Sample
from foldstack.errors import FoldstackError
from foldstack.metrics.metric import Metric


def shares(weights: list[float], count: int) -> list[float]:
    if weights and len(weights) != count:
        raise FoldstackError(
            f"There are {len(weights)} weights for {count} inputs. Give one for each, in the same order."
        )
    if weights and not 0 < sum(weights) < math.inf:
        raise FoldstackError("The weights must be numbers whose sum is above 0.")
    return [weight / sum(weights) for weight in weights] if weights else [1 / count] * count


class Mean(Blender):
    reads_labels = False

    weights: list[float] = []

    def fit(self, sample: Sample) -> Blend:
        return Blend(shares(self.weights, sample.pool.size), sample.pool.metric.scale)


class Geometric(Mean):
    def fit(self, sample: Sample) -> Blend:
        pool = sample.pool
        if pool.target.kind == "regression" and pool.y.min() < 0:
            raise FoldstackError(
                "A geometric mean makes no sense for a target that can be negative. Try mean or greedy."
            )
        return Blend(shares(self.weights, pool.size), "log")


class Rank(Mean):
    def objection(self, metric: Metric, target: Target) -> str | None:
        return (
            None
            if metric.order_only or metric.is_custom
            else "ranks keep only the order of the rows, and it scores their values"
        )

    def fit(self, sample: Sample) -> Blend:
        return Blend(shares(self.weights, sample.pool.size), how="rank")


class Vote(Mean):
    def objection(self, metric: Metric, target: Target) -> str | None:
        return None if metric.decides else "votes are labels, and it scores values or probabilities"

    def fit(self, sample: Sample) -> Blend:
        return Blend(shares(self.weights, sample.pool.size), how="vote")


class Median(Blender):
    reads_labels = False

    def fit(self, sample: Sample) -> Blend:
        return Blend(shares([], sample.pool.size), sample.pool.metric.scale, "median")
