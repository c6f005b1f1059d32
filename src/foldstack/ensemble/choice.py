"""The method `auto`: the simplest blend that is within paired noise of the best."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field

from foldstack.arrays import Array
from foldstack.config import Names, Spec
from foldstack.ensemble.blenders import make_blender
from foldstack.ensemble.blenders.base import Blender
from foldstack.ensemble.blenders.linear import Calibrated
from foldstack.ensemble.crossfit import CrossFitter, Fitted
from foldstack.metrics.scoring import Scorer

_NOISE = 1  # standard errors
_CLEAR_GAIN = 2
_ON_LOGITS = ("linear", "hedged")


@dataclass(frozen=True)
class Choice:
    method: str
    blender: Blender
    fitted: Fitted
    comparison: list[dict[str, Any]]


def is_clear_gain(scorer: Scorer, challenger: Array, holder: Array, errors: float = _CLEAR_GAIN) -> tuple[bool, float]:
    """Whether the gain is above so many standard errors, and the challenger's score."""
    rows = scorer.scored_rows(challenger) & scorer.scored_rows(holder)
    if not rows.any():
        return False, np.nan
    decided = scorer.decide(challenger, rows)[0]
    difference = scorer.difference(decided, scorer.decide(holder, rows)[0], rows)
    return difference.gain > errors * difference.error, scorer.value(decided, rows)


class Auto(Spec):
    methods: Names = Field(["mean", "greedy", "linear", "optuna"], min_length=1)  # the simplest first
    trials: int = Field(20, ge=0)
    meta: bool = True


def choose(fitter: CrossFitter, auto: Auto, on_step: Callable[[int, int], None] = lambda done, total: None) -> Choice:
    scorer, metric, pool = fitter.scorer, fitter.scorer.metric, fitter.pool
    can_fit = len(np.unique(scorer.folds.assignment[fitter.rows])) > 1 and pool.size > 1
    methods = [method for method in auto.methods if can_fit and (auto.trials or method != "optuna")] or ["mean"]
    settings = {"optuna": {"trials": auto.trials}}
    blenders = {method: make_blender(method, settings.get(method, {}), metric, scorer.target) for method in methods}
    fits: dict[str, Fitted] = {}
    for method in sorted(methods, key=_ON_LOGITS.__contains__):  # those need the pool on another scale
        on_step(len(fits), len(methods))
        fits[method] = fitter.fit(blenders[method])

    rows = np.logical_and.reduce([scorer.scored_rows(fit.oof) for fit in fits.values()])
    decided = {method: scorer.decide(fits[method].oof, rows)[0] for method in methods}
    scores = {method: scorer.value(values, rows) for method, values in decided.items()}
    best = max(scores, key=lambda method: metric.sign * scores[method])
    behind = {method: scorer.difference(decided[best], decided[method], rows) for method in methods if method != best}
    method = next(m for m in methods if m == best or behind[m].gain <= _NOISE * behind[m].error)
    comparison = [{"method": m, "score": scores[m], "error": behind[m].error if m in behind else None} for m in methods]

    if metric.name in ("logloss", "brier") and method not in _ON_LOGITS and can_fit:
        calibrated = Calibrated(inner=blenders[method])
        fit = fitter.fit(calibrated)
        gains, score = is_clear_gain(scorer, fit.oof, fits[method].oof)
        comparison.append({"method": f"{method}+calibration", "score": score, "error": None})
        if gains:
            return Choice(f"{method}+calibration", calibrated, fit, comparison)
    return Choice(method, blenders[method], fits[method], comparison)
