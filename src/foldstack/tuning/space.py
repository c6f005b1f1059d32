"""The search space: the wrapper's, or the one that a run declares."""

from collections.abc import Callable
from functools import partial
from typing import Any

import optuna

from foldstack.errors import FoldstackError
from foldstack.models.base import Params
from foldstack.training.job import Job


def _suggest(trial: optuna.Trial, name: str, values: Any) -> Any:
    if isinstance(values, list) and values:
        plain = all(isinstance(value, str | int | float) for value in values)
        return (
            trial.suggest_categorical(name, values)
            if plain
            else values[trial.suggest_int(f"{name} (choice)", 0, len(values) - 1)]
        )
    try:
        whole = isinstance(values["low"], int) and isinstance(values["high"], int)
        return (trial.suggest_int if whole else trial.suggest_float)(name, **values)
    except (TypeError, KeyError, ValueError):
        raise FoldstackError(
            f"The space of {name!r} is neither a list of choices nor a range such as "
            f"{{ low = 0.01, high = 1.0, log = true }}."
        ) from None


def space_of(job: Job) -> Callable[[optuna.Trial], Params]:
    if declared := job.recipe.space:
        return lambda trial: {name: _suggest(trial, name, values) for name, values in declared.items()}
    return partial(job.blueprint.model.space, kind=job.project.target.kind)


def distributions_of(job: Job) -> dict[str, optuna.distributions.BaseDistribution]:
    trial = optuna.create_study(sampler=optuna.samplers.RandomSampler(0)).ask()
    space_of(job)(trial)
    return trial.distributions


def contains(distribution: Any, value: Any) -> bool:
    if hasattr(distribution, "choices"):
        return value in distribution.choices
    return isinstance(value, int | float) and distribution.low <= value <= distribution.high
