"""A model run in the making: the tasks that it needs, and how their parts add up to its predictions."""

from collections import defaultdict
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from foldstack.arrays import Array
from foldstack.config import RunSpec
from foldstack.errors import FoldstackError
from foldstack.models import registry
from foldstack.models.base import Blueprint, Context
from foldstack.project import Project
from foldstack.store.files import digest
from foldstack.store.parts import Part
from foldstack.store.runs import Predictions, Version
from foldstack.training import keys
from foldstack.training.materials import Materials
from foldstack.training.scheduler import Ticket
from foldstack.training.task import Task

Slot: TypeAlias = tuple[int, int | None]  # a seed and a fold; None is the model on all rows

_WORKER_BYTES = 300_000_000


def checked_blueprint(project: Project, recipe: RunSpec) -> Blueprint:
    assert recipe.model is not None
    project.load_plugins()
    blueprint = registry.blueprint(recipe.model, recipe.params, project.target.kind, project.load)
    if recipe.device == "cuda" and not blueprint.model.uses_cuda:
        raise FoldstackError(
            f'{recipe.model} does not run on a GPU; lightgbm, xgboost and catboost do. Remove `device = "cuda"`.'
        )
    if project.target.kind != "regression" and (recipe.objective or recipe.transform):
        raise FoldstackError(
            "`objective` and `transform` apply to targets that are numbers. Remove them from this run."
        )
    return blueprint


class Job:
    def __init__(self, name: str, recipe: RunSpec, materials: Materials) -> None:
        self.name, self.recipe, self.materials = name, recipe, materials
        self.project, self.inputs = materials.project, materials.inputs
        self.blueprint = checked_blueprint(self.project, recipe)
        self.key = keys.parts_key(self.project, recipe, self.inputs)
        self.parts: dict[Slot, Part] = {}
        self.error: str | None = None

    @classmethod
    def of(cls, project: Project, name: str, recipe: RunSpec, inputs: dict[str, Version] | None = None) -> "Job":
        return cls(name, recipe, Materials(project, recipe, inputs or {}))

    @cached_property
    def folds(self) -> list[int]:
        return self.materials.rows.folds

    @property
    def refit_slots(self) -> list[Slot]:
        """Forward fold models never see the latest rows, so there a refit is the default."""
        refits = self.project.folds.forward if self.recipe.refit is None else self.recipe.refit
        return self.slots([None]) if refits else []

    def slots(self, folds: list[int] | list[None]) -> list[Slot]:
        return [(seed, fold) for fold in folds for seed in dict.fromkeys(self.recipe.seeds)]

    @property
    def final_slots(self) -> list[Slot]:
        return self.refit_slots or self.slots(self.folds)

    def part_key(self, slot: Slot) -> str:
        return digest(self.key, slot)

    def saves_model(self, slot: Slot) -> bool:
        return self.recipe.save_models and slot in self.final_slots

    def ticket(self, slot: Slot) -> Ticket:
        project, recipe, materials, (seed, fold) = self.project, self.recipe, self.materials, slot
        target, metric = project.target, project.metric
        classes = len(target.outputs) if target.kind == "multiclass" else 0
        task = Task(
            table=materials.table_file,
            rows=materials.rows_file,
            fold=fold,
            target=target,
            hidden=project.summary.hidden,
            steps=materials.in_fold,
            steps_key=materials.in_fold_key,
            scale=metric.scale,
            blueprint=self.blueprint,
            context=Context(
                target.kind,
                classes,
                recipe.objective or metric.objective,
                seed,
                device=recipe.device,
                rows=project.summary.train_rows,
            ),
            transform=recipe.transform or metric.scale,
            prepare=recipe.prepare,
            early_stopping=recipe.early_stopping,
            rounds=self._refit_rounds(seed) if fold is None else None,
            save_model=self.saves_model(slot),
            runs_user_code=recipe.model not in registry.BUILT_IN.keys() - {"bagging"}
            or any(":" in step["use"] for step in project.steps(recipe)),
        )
        size = (project.store.cache / task.table).stat().st_size * (3 if task.steps else 1)
        cost = (
            self.blueprint.model.cost
            * size
            * len(target.outputs)
            * materials.rows.train[-1 if fold is None else fold].mean().round(1)
        )
        return Ticket(
            self.part_key(slot), task, self.key, float(cost), _WORKER_BYTES + 4 * size, alone=recipe.device == "cuda"
        )

    def _refit_rounds(self, seed: int) -> list[int]:
        """More rows bear more rounds."""
        count = max(2, self.project.folds.count)
        best = np.mean([self.parts[seed, fold].facts["rounds"] for fold in self.folds], axis=0)
        return [round(rounds * count / (count - 1)) for rounds in best.tolist()]

    def oof(self, folds: list[int]) -> Array:
        project = self.project
        oof = np.full((project.summary.train_rows, len(project.target.outputs)), np.nan)
        for fold in folds:
            rows = np.flatnonzero(self.materials.rows.valid == fold)
            oof[rows] = project.metric.mean_of([self.parts[slot].valid for slot in self.slots([fold])])
        return oof

    def predictions(self) -> Predictions:
        oof, holdout = self.oof(self.folds), self.materials.rows.holdout
        unseen = self.project.metric.mean_of([self.parts[slot].unseen for slot in self.final_slots])
        oof[holdout] = unseen[: len(holdout)]
        return Predictions(oof, unseen[len(holdout) :])

    @property
    def params(self) -> dict[str, Any]:
        """With the defaults filled in, as plain data."""
        return self.blueprint.model.resolve(self.recipe.params)

    @property
    def seconds(self) -> float:
        return float(sum(part.facts["seconds"] for part in self.parts.values()))

    def facts(self) -> dict[str, Any]:
        """Its share of the run's manifest."""
        by_fold = [self.parts[slot].facts for slot in self.slots(self.folds)]
        importance: dict[str, float] = defaultdict(float)
        for facts in by_fold:
            for name, share in facts["importance"].items():
                importance[name] += share / len(by_fold)
        details: dict[str, Any] = {"importance": dict(sorted(importance.items(), key=lambda item: -item[1])[:100])}
        if self.recipe.extra:
            used = self.materials.rows.train[self.folds, self.project.summary.train_rows :]
            details["extra"] = {"rows": used.shape[1], "used": used.sum(axis=1).tolist()}
        return {
            "seconds": self.seconds,
            "steps": self.project.steps(self.recipe),
            "params": self.params,
            "rounds": [facts["rounds"] for facts in by_fold if any(facts["rounds"])],
            "libraries": by_fold[0]["libraries"],
            "parts": [self.part_key(slot) for slot in dict.fromkeys([*self.slots(self.folds), *self.final_slots])],
            "final_parts": [self.part_key(slot) for slot in self.final_slots],
            "shared_steps": self.materials.features_key if self.materials.shared else None,
            "details": details,
        }
