"""The blending methods by name."""

from typing import Any

from foldstack.config import parse
from foldstack.data.target import Target
from foldstack.ensemble.blenders import fixed, greedy, hedged, linear, searched
from foldstack.ensemble.blenders.base import Blender
from foldstack.errors import FoldstackError, unknown
from foldstack.metrics.metric import Metric

BLENDERS: dict[str, type[Blender]] = {
    "vote": fixed.Vote,
    "mean": fixed.Mean,
    "median": fixed.Median,
    "geometric": fixed.Geometric,
    "rank": fixed.Rank,
    "ranked_weights": greedy.RankedWeights,
    "greedy": greedy.Greedy,
    "linear": linear.Linear,
    "hedged": hedged.Hedged,
    "optuna": searched.Optuna,
}


def make_blender(method: str, settings: dict[str, Any], metric: Metric, target: Target) -> Blender:
    if method not in BLENDERS:
        raise unknown("blending method", method, [*BLENDERS, "auto"])
    for name in settings.keys() & {"weights", "trials"} - BLENDERS[method].model_fields.keys():
        takers = ", ".join(other for other, blender in BLENDERS.items() if name in blender.model_fields)
        raise FoldstackError(f"The method {method} takes no {name}. These do: {takers}.")
    blender = parse(BLENDERS[method], settings, f"The method {method}")
    if reason := blender.objection(metric, target):
        raise FoldstackError(f"The method {method} makes no sense for {metric.name}: {reason}. Try mean or greedy.")
    return blender
