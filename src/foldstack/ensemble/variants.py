"""Quick tries: a recipe with some settings changed."""

import re
from typing import Any, get_args

from foldstack.config import Objective, RunSpec
from foldstack.store.files import digest


def changed(recipe: RunSpec, changes: dict[str, Any]) -> RunSpec:
    """A key is an option of the run if there is one of that name, and otherwise a parameter; `params.KEY` always is."""
    options, params = {}, dict(recipe.params)
    for key, value in changes.items():
        is_parameter = (
            key not in RunSpec.model_fields
            or (key == "objective" and value not in get_args(Objective))
            or (key == "weights" and recipe.model)
            or (key == "model" and recipe.model == "bagging")
        )
        if is_parameter:
            params[key.removeprefix("params.")] = value
        else:
            options[key] = value
    return recipe.but(**options | {"params": params | options.get("params", {})})


def variant_name(name: str, changes: dict[str, Any]) -> str:
    settings = "_".join(f"{key.removeprefix('params.')}={value}" for key, value in changes.items())
    plain = re.sub(r"[^\w.+=-]+", "-", settings).strip("-")
    return f"{name}_{plain if len(plain) <= 60 else digest(settings)[:8]}"
