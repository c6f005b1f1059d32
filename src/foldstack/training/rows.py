"""The rows that a run learns from and predicts, fold by fold."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from foldstack.arrays import Array
from foldstack.config import RunSpec
from foldstack.errors import FoldstackError
from foldstack.project import Project
from foldstack.store.runs import Version

if TYPE_CHECKING:
    import pandas as pd

    from foldstack.training.extra import ExtraRows


@dataclass(frozen=True)
class RunRows:
    """A run's table holds the training rows, any extra rows, and then the test rows."""

    y: Array
    weight: Array | None
    groups: Array | None
    times: Array | None
    train: Array  # a mask for each fold, and a last one for the model on all rows
    valid: Array  # each row's validation fold; negative for none
    holdout: Array
    test_rows: int

    @property
    def folds(self) -> list[int]:
        """Those with rows on both sides. A meta model on forward folds loses the first."""
        return [fold for fold, mask in enumerate(self.train[:-1]) if mask.any() and (self.valid == fold).any()]

    def arrays(self) -> dict[str, Array | None]:
        unseen = np.concatenate([self.holdout, len(self.y) + np.arange(self.test_rows)])
        return {name: getattr(self, name) for name in ("y", "weight", "groups", "times", "train", "valid")} | {
            "unseen": unseen
        }


def predicted_rows(project: Project, inputs: dict[str, Version]) -> Array:
    """A mask of the training rows for which every input has a prediction."""
    folds = project.folds
    validated, has_holdout = folds.assignment >= 0, folds.holdout.any()
    mask: Array = validated | folds.holdout
    for version in inputs.values():
        if version.manifest.rows != validated.sum() or has_holdout:
            mask &= ~np.isnan(version.oof()).any(axis=1)
    return mask


def run_rows(project: Project, recipe: RunSpec, inputs: dict[str, Version], extra: ExtraRows | None) -> RunRows:
    folds, arrays = project.folds, project.data.arrays
    usable = predicted_rows(project, inputs) if inputs else np.ones(len(folds.assignment), dtype=bool)
    train = np.array([folds.trains(fold) & usable for fold in [*range(folds.count), None]])
    rows = RunRows(
        arrays["y"],
        arrays.get("weight"),
        folds.splitter.groups,
        folds.splitter.times,
        train,
        np.where(usable, folds.assignment, -1),
        np.flatnonzero(folds.holdout & usable),
        project.summary.test_rows,
    )
    if extra is not None:
        rows = extra.appended_to(rows, recipe.extra_weight)
    if recipe.filter:
        rows = replace(rows, train=_filtered(project, rows, recipe.filter, extra))
    if recipe.sample < 1:  # each fold draws its own rows, so that together they see more
        rows = replace(rows, train=rows.train & (np.random.default_rng(0).random(rows.train.shape) < recipe.sample))
    if not rows.folds:
        raise FoldstackError(
            "No fold has both rows to train on and rows to score. With forward folds each level loses a fold: "
            "use fewer levels, or more folds. With `sample`, raise it."
        )
    return rows


def _filtered(project: Project, rows: RunRows, expression: str, extra: ExtraRows | None) -> Array:
    """Evaluated on each fold's training rows alone, so a quantile of the target never sees a validation label."""
    from foldstack.data.frames import stacked, with_columns
    from foldstack.features.numeric import evaluate

    target = project.target
    frame: pd.DataFrame = project.data.frame().iloc[: project.summary.train_rows]
    frame = stacked([frame, extra.frame]) if extra else frame
    frame = with_columns(frame, {name: target.as_written(rows.y[:, j], j) for j, name in enumerate(target.names)})
    train = rows.train.copy()
    for mask in train:
        if mask.any():
            kept = evaluate(frame[mask], expression)
            if getattr(kept, "dtype", None) != bool or not kept.any():  # noqa: E721
                raise FoldstackError(
                    f"The filter {expression!r} must be true for the rows to keep, and keep some. Mend it."
                )
            mask[mask] = kept.to_numpy()
    return train
