"""What a trained result depends on, as keys. Nothing here reads rows or imports a model library."""

from typing import Any

from foldstack import usercode
from foldstack.config import RunSpec, Steps
from foldstack.models import registry
from foldstack.models.base import Params
from foldstack.project import Project
from foldstack.store.files import digest
from foldstack.store.runs import Version

_STEPS_VERSION = 1  # raise it when a built-in step would give other values


def steps_key(project: Project, steps: Steps) -> list[dict[str, Any]]:
    def resolved(step: dict[str, Any]) -> dict[str, Any]:
        use = str(step.get("use"))
        own = {"use": project.code_key(use)} if ":" in use else {"version": _STEPS_VERSION}
        return step | own | ({"file": project.file_key(str(step["file"]))} if "file" in step else {})

    return [resolved(step) for step in steps]


def model_key(project: Project, name: str, params: Params) -> list[Any]:
    if ":" in name:
        return [project.code_key(name), params]
    if name not in registry.BUILT_IN:
        project.load_plugins()
    model = registry.model_class(name)
    resolved = model.resolve(params)
    if name == "bagging":
        resolved |= {"model": model_key(project, resolved["model"], resolved["params"]), "params": None}
    return [name, model.version, resolved, "" if name in registry.BUILT_IN else usercode.text_of(model)]


def inputs_key(inputs: dict[str, Version]) -> list[list[str]]:
    return [[name, version.manifest.key, version.manifest.content] for name, version in inputs.items()]


def rows_key(project: Project, recipe: RunSpec, inputs: dict[str, Version]) -> str:
    """The rows that a run learns from."""
    # From `given`, as a stored recipe has it: a weight of 1.0 and the default 1 must give one key.
    extra = recipe.extra and [project.file_key(recipe.extra), recipe.given().get("extra_weight", 1)]
    kept = recipe.filter if recipe.sample == 1 else [recipe.filter, recipe.sample]
    return digest(project.summary.content_key, project.frozen.fingerprint, extra, kept, inputs_key(inputs))


def parts_key(project: Project, recipe: RunSpec, inputs: dict[str, Version]) -> str:
    """All but the fold and the seed. Of the metric it holds only what training uses, so a new one may reuse fits."""
    assert recipe.model is not None
    metric, regression = project.metric, project.target.kind == "regression"
    options = {name: recipe.given().get(name) for name in ("early_stopping", "prepare", "device", "passthrough")}
    return digest(
        rows_key(project, recipe, inputs),
        model_key(project, recipe.model, recipe.params),
        steps_key(project, project.steps(recipe)),
        options,
        regression and [recipe.objective or metric.objective, recipe.transform or metric.scale, metric.scale],
    )
