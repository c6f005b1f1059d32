"""Does this run help? What a stack loses without it, and how alike the runs' errors are."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from foldstack.arrays import Array
from foldstack.config import RunSpec
from foldstack.ensemble.blenders import make_blender
from foldstack.ensemble.blenders.base import Blender
from foldstack.ensemble.blending import blender_of, fitter_of
from foldstack.ensemble.crossfit import CrossFitter
from foldstack.errors import FoldstackError
from foldstack.project import Project
from foldstack.store.runs import Version

_MOST_RUNS = 60  # of a larger pool, the weightiest stand for the whole
_WORK = 1.5e9  # cells that the refits may read, which limits how many runs are left out in turn


@dataclass(frozen=True)
class Explanation:
    method: str
    runs: list[dict[str, Any]]  # name, score, weight, contribution, error, closest, correlation
    names: list[str]
    correlation: Array


def error_correlation(fitter: CrossFitter) -> Array:
    size, gram = fitter.pool.size, fitter.pool.sample().grams().sum(axis=0)
    sums = gram[:size, size + 1 :]
    covariance = gram[:size, :size] - sums @ sums.T / gram[-1, -1]
    spread = np.sqrt(np.maximum(np.diag(covariance), 1e-300))
    return np.asarray(np.clip(covariance / np.outer(spread, spread), -1, 1))


def explain(project: Project, stack: Version, work: float = _WORK) -> Explanation:
    """A search is too slow to repeat for each run, so greedy stands in for Optuna, and linear for a meta model."""
    manifest, scorer = stack.manifest, project.scorer
    inputs = {label: project.store.runs.find(ref) for label, ref in manifest.inputs.items() if label != "(meta)"}
    if len(inputs) < 2 or manifest.basis != project.basis:
        raise FoldstackError(
            f"Only a stack of two or more runs on today's folds can be explained, and {manifest.name} is none."
        )
    names, fitter = list(inputs), fitter_of(project, inputs)
    correlation = error_correlation(fitter)
    method = manifest.details.get("method", "linear").partition("+")[0].replace("optuna", "greedy")
    own = (
        blender_of(project, RunSpec.model_validate(manifest.recipe)) if manifest.recipe.get("blend") == method else None
    )
    blender = own if isinstance(own, Blender) else make_blender(method, {}, project.metric, project.target)
    stored = manifest.blend["weights"] if manifest.blend else blender.fit(fitter.pool.sample()).weights

    weightiest = np.argsort(-np.abs(stored), kind="stable")[:_MOST_RUNS].tolist()
    taking_part = sorted(weightiest)
    measured = weightiest[: max(5, int(work / (len(weightiest) * scorer.folds.count * fitter.pool.truth.size)))]
    fitter = fitter.subset(taking_part)

    def cross_fitted(places: list[int]) -> Array:
        given = getattr(blender, "weights", [])
        adapted = blender.but(weights=[given[taking_part[place]] for place in places]) if given else blender
        return fitter.subset(places).fit(adapted).oof

    everyone = list(range(len(taking_part)))
    rows = scorer.scored_rows(whole := cross_fitted(everyone))
    decided, runs = scorer.decide(whole, rows)[0], list[dict[str, Any]]()
    for run, name in enumerate(names):
        gain = error = None
        if run in measured:
            without = cross_fitted([place for place in everyone if taking_part[place] != run])
            gain, error = scorer.difference(decided, scorer.decide(without, rows)[0], rows)
        closest = max((other for other in range(len(names)) if other != run), key=lambda other: correlation[run, other])
        runs.append(
            {
                "name": name,
                "score": inputs[name].manifest.score,
                "weight": stored[run],
                "contribution": gain,
                "error": error,
                "closest": names[closest],
                "correlation": float(correlation[run, closest]),
            }
        )
    runs.sort(key=lambda row: (row["contribution"] is None, -(row["contribution"] or 0)))
    return Explanation(method, runs, names, correlation)
