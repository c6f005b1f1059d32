"""Making a blend run from its recipe."""

import time
from typing import Any

import numpy as np

from foldstack.config import RunSpec, parse
from foldstack.ensemble import choice
from foldstack.ensemble.blend import columns_of
from foldstack.ensemble.blenders import make_blender
from foldstack.ensemble.blenders.base import Blender
from foldstack.ensemble.crossfit import CrossFitter
from foldstack.ensemble.graph import Graph
from foldstack.ensemble.publishing import store_job, store_version
from foldstack.errors import FoldstackError
from foldstack.project import Project
from foldstack.store.runs import Predictions, Version
from foldstack.training.job import Job
from foldstack.training.rows import predicted_rows
from foldstack.training.trainer import Trainer

_META_INPUTS = 8
_META_FIRST_FOLDS = 2
_META_ROWS = 2000  # or groups; with fewer, a non-linear level has no hope of a clear gain
_META_PARAMS = {"learning_rate": 0.1, "num_leaves": 8, "min_child_samples": 50, "max_bin": 63, "colsample_bytree": 1.0}
_LARGE_ROWS = 100_000  # there its curve may fall for thousands of rounds, which would take longer than all the rest
_LARGE_PARAMS = {"learning_rate": 0.2, "num_leaves": 31, "n_estimators": 50, "subsample": 1.0}


def blender_of(project: Project, recipe: RunSpec) -> Blender | choice.Auto:
    settings = recipe.params | {name: value for name, value in recipe.given().items() if name in ("weights", "trials")}
    if recipe.blend == "auto":
        if recipe.weights:
            raise FoldstackError("The method auto finds its own weights. Give yours with --method mean.")
        return parse(choice.Auto, settings, "The method auto")
    return make_blender(str(recipe.blend), settings, project.metric, project.target)


def fitter_of(project: Project, inputs: dict[str, Version]) -> CrossFitter:
    versions = list(inputs.values())
    return CrossFitter(project.scorer, lambda run: versions[run].oof(), len(versions), predicted_rows(project, inputs))


def build_blend(graph: Graph, trainer: Trainer, name: str, recipe: RunSpec, inputs: dict[str, Version]) -> Version:
    project, started, versions = graph.project, time.perf_counter(), list(inputs.values())
    fitter, details = fitter_of(project, inputs), dict[str, Any](method=recipe.blend)
    if isinstance(blender := blender_of(project, recipe), Blender):
        trainer.progress.update(name, 0, None)
        fitted = fitter.fit(blender)
    else:
        chosen = choice.choose(fitter, blender, lambda done, total: trainer.progress.update(name, done, total))
        fitted, details = chosen.fitted, {"method": chosen.method, "comparison": chosen.comparison}
    del fitter
    trainer.progress.finish(name)

    test = np.empty((0, len(project.target.outputs)))
    if project.summary.test_rows:
        test = fitted.blend.apply(columns_of(lambda run: versions[run].test()), project.target)
    predictions, helpers = Predictions(*map(project.metric.floored, (fitted.oof, test))), dict[str, Version]()
    details["weights"] = dict(zip(inputs, fitted.blend.weights))
    if (
        isinstance(blender, choice.Auto)
        and blender.meta
        and len(inputs) > 1
        and project.folds.splitter.units >= _META_ROWS
    ):
        predictions, helpers = _try_meta_level(graph, trainer, name, inputs, predictions, details)
    return store_version(
        project,
        name,
        graph.key(recipe, inputs),
        recipe,
        inputs,
        predictions,
        seconds=time.perf_counter() - started,
        blend=fitted.blend.to_json(),
        details=details,
        helpers=helpers,
    )


def _try_meta_level(
    graph: Graph, trainer: Trainer, name: str, inputs: dict[str, Version], blended: Predictions, details: dict[str, Any]
) -> tuple[Predictions, dict[str, Version]]:
    """Small boosted trees on the weightiest runs, averaged with the blend. If kept, they are a version of the run."""
    project, scorer, metric = graph.project, graph.project.scorer, graph.project.metric
    weightiest = sorted(inputs, key=lambda label: -abs(details["weights"][label]))[:_META_INPUTS]
    params = _META_PARAMS | (_LARGE_PARAMS if project.summary.train_rows > _LARGE_ROWS else {})
    recipe = RunSpec.model_validate({"model": "lightgbm", "params": params, "inputs": weightiest})
    job = Job.of(project, name, recipe, {label: inputs[label] for label in weightiest})
    method, first = f"{details['method']}+meta", job.folds[:_META_FIRST_FOLDS]
    try:
        trainer.finish(job, folds=len(first))  # most show at once that they gain nothing
        if not choice.is_clear_gain(scorer, metric.mean_of([blended.oof, job.oof(first)]), blended.oof, 0)[0]:
            details["comparison"].append({"method": method, "score": None, "error": None})
            return blended, {}
        trainer.finish(job)
    except FoldstackError as error:
        trainer.progress.note(f"No meta level was tried: {error}")
        return blended, {}
    meta = job.predictions()
    mixed = Predictions(metric.mean_of([blended.oof, meta.oof]), metric.mean_of([blended.test, meta.test]))
    gains, score = choice.is_clear_gain(scorer, mixed.oof, blended.oof)
    details["comparison"].append({"method": method, "score": score, "error": None})
    if not gains:
        return blended, {}
    details["method"] = method
    details["weights"] = {label: weight / 2 for label, weight in details["weights"].items()} | {"(meta)": 0.5}
    return mixed, {"(meta)": store_job(graph, job, name, recipe)}
