"""Predicting new rows from saved models. This is the only place where a saved model is unpickled."""

import pickle
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from foldstack import usercode
from foldstack.arrays import Array
from foldstack.data.columns import read_frame
from foldstack.data.frames import with_columns
from foldstack.data.tables import Table
from foldstack.ensemble.blend import Blend, columns_of
from foldstack.errors import FoldstackError
from foldstack.metrics.metric import get_metric
from foldstack.store.data import Summary
from foldstack.store.runs import Version
from foldstack.store.store import Store
from foldstack.training.materials import input_columns


def predict(store: Store, version: Version, table: Table, notes: list[str]) -> Array:
    """Needs nothing but the store, so the test file may have been replaced by a hidden one."""
    summary, metric = version.summary(), get_metric(version.manifest.metric, "maximize")
    _check(store, version)
    raw = read_frame(table, summary.schema, notes, optional=summary.hidden)

    def unpickle(key: str, name: str) -> Any:
        try:
            return usercode.loads(store.parts.read_model(key, name))
        except (pickle.UnpicklingError, EOFError, AttributeError, ImportError) as error:
            raise FoldstackError(
                f"A saved model of {name} cannot be loaded ({error}). `fold run {name} --force` trains it again."
            ) from None

    @cache
    def of(reference: str) -> Array:
        manifest = store.runs.find(reference).manifest
        inputs = list(manifest.inputs.values())
        if manifest.blend:
            blend = Blend.from_json(manifest.blend)
            blended = metric.floored(blend.apply(columns_of(lambda run: of(inputs[run])), summary.target))
            return metric.mean_of([blended, *map(of, inputs[len(blend.weights) :])])  # with any meta level of `auto`
        frame: pd.DataFrame = raw
        if manifest.shared_steps:
            frame = unpickle(manifest.shared_steps, manifest.name).transform(frame)
        for label, source in manifest.inputs.items():
            frame = with_columns(frame, input_columns(label, of(source), summary.target, metric.scale))
        models = (unpickle(key, manifest.name) for key in manifest.final_parts)
        return metric.mean_of([model.predict(frame) for model in models])

    return np.asarray(of(version.reference))


def _check(store: Store, version: Version) -> None:
    manifest = version.manifest
    if "imported" in manifest.recipe:
        raise FoldstackError(
            f"{manifest.name} was imported as finished predictions, so it has no model for new rows. Stack without it."
        )
    if not manifest.recipe.get("save_models", True):
        raise FoldstackError(f"{manifest.name} has `save_models = false`. Remove that, and run it again.")
    weights = manifest.blend["weights"] if manifest.blend else []
    for place, reference in enumerate(manifest.inputs.values()):
        if place >= len(weights) or weights[place]:
            _check(store, store.runs.find(reference))


def row_ids(table: Table, summary: Summary) -> dict[str, Any]:
    """The submission's id columns for new rows."""
    ids = {}
    for name, behind in summary.layout.keys.items():
        source = behind or table.find(name) or next(filter(table.find, summary.id), None)
        numbered = (np.arange(len(table)) + summary.layout.first_number).astype(str)
        ids[name] = table.text(source).to_pandas() if source else numbered
    return ids
