"""The files that a run's tasks read: its table and its rows. Each is made once, and shared through the cache."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from foldstack import usercode
from foldstack.arrays import Array, pool_dtype
from foldstack.config import PREDICTION, RunSpec
from foldstack.metrics.scales import SCALES, linear_scale
from foldstack.project import Project
from foldstack.store.files import digest, is_whole_table, remove, write_arrays
from foldstack.store.runs import Version
from foldstack.training import keys
from foldstack.training.rows import RunRows, run_rows

if TYPE_CHECKING:
    import pandas as pd

    from foldstack.data.target import Target
    from foldstack.features.sets import Pipeline
    from foldstack.training.extra import ExtraRows


def input_columns(name: str, predictions: Array, target: Target, scale: str) -> dict[str, Array]:
    """A run's predictions as a meta model's columns."""
    linear = SCALES[linear_scale(target.kind, scale)].forward(predictions.astype(np.float64))
    suffixes = [f":{output}" for output in target.outputs] if len(target.outputs) > 1 else [""]
    return {PREDICTION + name + suffix: column for suffix, column in zip(suffixes, linear.T)}


class Materials:
    def __init__(self, project: Project, recipe: RunSpec, inputs: dict[str, Version]) -> None:
        self.project, self.recipe, self.inputs, self._renewing = project, recipe, inputs, False
        steps = project.steps(recipe)
        self.shared: Pipeline | None = None
        self.in_fold: Pipeline | None = None
        if steps:
            from foldstack.features.sets import build_pipelines

            self.shared, self.in_fold = (
                pipeline if pipeline.steps else None for pipeline in build_pipelines(steps, project.load)
            )
        cut, step_keys = len(self.shared.steps) if self.shared else 0, keys.steps_key(project, steps)
        self.features_key = digest(project.summary.content_key, project.file_key(recipe.extra), step_keys[:cut])
        self.in_fold_key = digest(step_keys[cut:])

    def renew(self) -> None:
        """For a forced run: the user's steps may read files that no key covers.

        Other runs predict with the same fitted steps, so those are replaced only once the new ones are whole.
        """
        self._renewing = self.shared is not None
        vars(self).pop("table_file", None)
        if self.in_fold:
            remove(self.project.store.cache / "folds" / self.in_fold_key)

    @cached_property
    def extra(self) -> ExtraRows | None:
        if self.recipe.extra is None:
            return None
        from foldstack.training.extra import ExtraRows

        return ExtraRows.read(self.project, self.recipe.extra)

    @cached_property
    def rows(self) -> RunRows:
        return run_rows(self.project, self.recipe, self.inputs, self.extra)

    @cached_property
    def rows_file(self) -> str:
        name = f"rows/{keys.rows_key(self.project, self.recipe, self.inputs)}.npz"
        write_arrays(self.project.store.cache / name, **self.rows.arrays())
        return name

    @cached_property
    def table_file(self) -> str:
        if not self.inputs:
            return self._features_file()
        passthrough = self.recipe.passthrough or self.recipe.features
        key = digest(passthrough and self.features_key, keys.inputs_key(self.inputs), self.project.metric.scale)
        path = self.project.store.cache / (name := f"tables/{key}.arrow")
        if self._renewing or not is_whole_table(path):
            import pandas as pd

            from foldstack.store.frames import read_frame, write_frame

            columns = dict(read_frame(self.project.store.cache / self._features_file()).items()) if passthrough else {}
            write_frame(path, pd.DataFrame(self._input_columns() | columns, copy=False))
        return name

    def _input_columns(self) -> dict[str, Any]:
        project, columns = self.project, dict[str, Any]()
        dtype = pool_dtype(len(self.inputs) * project.summary.train_rows * len(project.target.outputs))
        for name, version in self.inputs.items():
            made = input_columns(name, np.vstack([version.oof(), version.test()]), project.target, project.metric.scale)
            columns |= {column: values.astype(dtype) for column, values in made.items()}
        return columns

    def _features_file(self) -> str:
        store = self.project.store
        if self.shared is None and self.recipe.extra is None:
            return self.project.data.table.relative_to(store.cache).as_posix()
        name = f"tables/{self.features_key}.arrow"
        lacks_steps = self.shared and not store.parts.model_path(self.features_key).exists()
        if self._renewing or lacks_steps or not is_whole_table(store.cache / name):
            from foldstack.store.frames import write_frame

            write_frame(store.cache / name, self._features())
        return name

    def _features(self) -> pd.DataFrame:
        from foldstack.data.frames import stacked
        from foldstack.features.aggregates import Join
        from foldstack.features.base import Fitting

        summary, frame = self.project.summary, self.project.data.frame()
        if self.extra:
            frame = stacked([frame.iloc[: summary.train_rows], self.extra.frame, frame.iloc[summary.train_rows :]])
        if self.shared:
            for step in self.shared.steps:
                if isinstance(step, Join):
                    step.side = self._side_table(step.file, step.by)
            frame = self.shared.fit_transform(frame, Fitting(summary.hidden, len(frame) - summary.test_rows))
            self.project.store.parts.write_model(self.features_key, usercode.dumps(self.shared))
        return frame

    def _side_table(self, path: str, by: list[str]) -> pd.DataFrame:
        import pandas as pd

        from foldstack.data.columns import read_column
        from foldstack.data.tables import read_table

        table = read_table(self.project.root / path, self.project.config.data)
        left_out = {table.require(name) for name in by} | set(map(table.find, self.project.target.names))
        kinds = {name: self.project.summary.schema.get(name) for name in by}
        kinds |= dict.fromkeys(name for name in table.names if name not in left_out)
        return pd.DataFrame({name: read_column([table], name, kind, [])[1] for name, kind in kinds.items()})
