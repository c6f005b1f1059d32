"""A feature set: steps in order. Those before the first that needs labels run once; the rest run in each fold."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from foldstack.config import Steps, parse
from foldstack.errors import FoldstackError, unknown
from foldstack.features import aggregates, categories, custom, encoding, formulas, neighbors, numeric, selection, text
from foldstack.features.base import Fitting, Step

STEPS: dict[str, type[Step]] = {
    "select": selection.Select,
    "drop": selection.Drop,
    "count": categories.Count,
    "combine": categories.Combine,
    "as_category": categories.AsCategory,
    "target_encode": encoding.TargetEncode,
    "best_pairs": encoding.BestPairs,
    "neighbors": neighbors.Neighbors,
    "bins": numeric.Bins,
    "digits": numeric.Digits,
    "arithmetic": numeric.Arithmetic,
    "formula": numeric.Formula,
    "best_formulas": formulas.BestFormulas,
    "date_parts": numeric.DateParts,
    "aggregate": aggregates.Aggregate,
    "join": aggregates.Join,
    "split": text.Split,
    "tfidf": text.TfIdf,
}


@dataclass
class Pipeline:
    steps: list[Step]

    def fit_transform(self, frame: pd.DataFrame, fitting: Fitting) -> pd.DataFrame:
        self.steps = [step.model_copy(update={"state": {}}) for step in self.steps]
        for step in self.steps:
            try:
                frame = step.fit_transform(frame, fitting)
            except (ValueError, TypeError, KeyError) as error:
                name = next((name for name, kind in STEPS.items() if type(step) is kind), "with your transformer")
                raise FoldstackError(
                    f"The step {name} failed with {type(error).__name__}: {error}. Check its settings."
                ) from error
        return frame

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        for step in self.steps:
            frame = step.transform(frame)
        return frame


def build_step(settings: dict[str, Any], load: Callable[[str], Any]) -> Step:
    """`load` resolves "file.py:name" and "package.module:Name"."""
    settings = dict(settings)
    if not isinstance(use := settings.pop("use", None), str):
        raise FoldstackError(
            'Each feature step needs `use`, as in { use = "count" } or { use = "features.py:add_areas" }.'
        )
    if ":" not in use:
        if use not in STEPS:
            raise unknown("feature step", use, STEPS)
        return parse(STEPS[use], settings, f"The step {use}")
    source = load(use)
    if not hasattr(source, "transform"):
        if not callable(source):
            raise FoldstackError(f"The step {use} is neither a function nor a transformer.")
        return custom.Function(name=use, function=source, arguments=settings)
    from foldstack.foreign import instantiate

    placement: dict[str, Any] = {name: settings.pop(name) for name in ("columns", "keep") if name in settings}
    return parse(
        custom.Transformer, {"transformer": instantiate(use, source, settings), **placement}, f"The step {use}"
    )


def build_pipelines(steps: Steps, load: Callable[[str], Any]) -> tuple[Pipeline, Pipeline]:
    """The shared steps, and those for inside the fold."""
    built = [build_step(settings, load) for settings in steps]
    cut = next((place for place, step in enumerate(built) if step.needs_labels), len(built))
    if any(isinstance(step, aggregates.Join) for step in built[cut:]):
        raise FoldstackError("A join must come before the steps that need the target. Move it up.")
    return Pipeline(built[:cut]), Pipeline(built[cut:])
