"""Scoring finished predictions and storing them as a version of a run."""

from typing import Any

import numpy as np

from foldstack.arrays import Array
from foldstack.config import RunSpec
from foldstack.ensemble.blend import Blend, columns_of
from foldstack.ensemble.graph import Graph
from foldstack.project import Project
from foldstack.store.runs import Manifest, Predictions, Version
from foldstack.training.job import Job


def store_version(
    project: Project,
    name: str,
    key: str,
    recipe: RunSpec,
    inputs: dict[str, Version],
    predictions: Predictions,
    **facts: Any,
) -> Version:
    evaluation = project.scorer.evaluate(predictions.oof)
    flags = {*facts.pop("flags", []), *(["selected"] if recipe.tuned or (recipe.model and recipe.trials) else [])}
    flags |= {flag for version in inputs.values() for flag in version.manifest.flags if flag == "unverified"}
    if (np.nanmin(predictions.oof, axis=0) == np.nanmax(predictions.oof, axis=0)).all():
        flags.add("constant")
    helpers = facts.pop("helpers", {})
    manifest = Manifest(
        name=name,
        key=key,
        recipe=recipe.given(),
        level=1 + max((version.manifest.level for version in (inputs | helpers).values()), default=0),
        metric=project.metric.name,
        **vars(evaluation),
        folds=project.frozen.fingerprint,
        basis=project.basis,
        test_key=project.summary.test_key,
        outputs=project.target.outputs,
        inputs={label: version.reference for label, version in (inputs | helpers).items()},
        flags=sorted(flags),
        **facts
        | {"details": facts.get("details", {}) | (_beside_inputs(project, predictions.oof, inputs) if inputs else {})},
    )
    project.store.create()
    return project.store.runs.publish(manifest, predictions, project.summary)


def store_job(graph: Graph, job: Job, name: str, recipe: RunSpec, **details: Any) -> Version:
    facts = job.facts()
    facts["details"] |= details
    return store_version(
        graph.project, name, graph.key(recipe, job.inputs), recipe, job.inputs, job.predictions(), **facts
    )


def _beside_inputs(project: Project, oof: Array, inputs: dict[str, Version]) -> dict[str, Any]:
    """The best single input and the plain mean, on the rows that the stack itself is scored on."""
    scorer, versions = project.scorer, list(inputs.values())
    rows = scorer.scored_rows(oof)

    def score(version: Version) -> float:
        manifest = version.manifest
        same = manifest.rows == rows.sum() and manifest.metric == project.metric.name and scorer.weight is None
        return manifest.score if same else scorer.score(version.oof(), rows)

    scores = {label: score(version) for label, version in inputs.items()}
    best = max(scores, key=lambda label: project.metric.sign * scores[label])
    mean = Blend([1 / len(inputs)] * len(inputs), project.metric.scale).apply(
        columns_of(lambda run: versions[run].oof()), project.target
    )
    gain, error = scorer.difference(scorer.decide(oof, rows)[0], scorer.decide(inputs[best].oof(), rows)[0], rows)
    return {
        "best_single": scores[best],
        "best_single_name": best,
        "mean": scorer.score(mean, rows),
        "gain": gain,
        "gain_error": error if np.isfinite(error) else None,
    }
