"""What the command `stack` asks for, as recipes."""

import re
from collections.abc import Sequence
from typing import Any

from pydantic import Field

from foldstack.config import Names, RunSpec, Spec, parse
from foldstack.ensemble.graph import Graph, is_glob
from foldstack.ensemble.plausibility import suspicious
from foldstack.errors import FoldstackError, listing
from foldstack.progress import Progress

META_TRIALS = 20


class StackPlan(Spec):
    name: str = "stack"
    method: str | None = None
    meta: Names = []
    weights: list[float] = []
    trials: int | None = None
    levels: int = Field(1, ge=1, le=20)
    passthrough: bool = False
    params: dict[str, Any] = {}

    def recipes(self, inputs: list[str]) -> dict[str, RunSpec]:
        """Each run of the stack, with the last one under the stack's name."""
        if not self.meta:
            if self.levels > 1 or self.passthrough:
                raise FoldstackError("--levels and --passthrough need a meta model. Add --meta, as in --meta ridge.")
            return {
                self.name: self._recipe(
                    blend=self.method or ("mean" if self.weights else "auto"),
                    inputs=inputs,
                    weights=self.weights,
                    trials=self.trials,
                    params=self.params,
                )
            }
        models = list(dict.fromkeys(self.meta))
        if len(models) == 1 and (self.method or self.weights):
            option = "--method" if self.method else "--weights"
            raise FoldstackError(f"With --meta, {option} blends several meta models. Remove it, or add another --meta.")
        recipes = {}
        for level in range(1, self.levels + 1):
            names = [
                f"{self.name}_{level}_{re.sub(r'[^A-Za-z0-9_]', '_', model.rpartition(':')[2])}" for model in models
            ]
            for name, model in zip([self.name] if len(models) == 1 and level == self.levels else names, models):
                trials = self.trials if self.trials is not None else 0 if ":" in model else META_TRIALS
                recipes[name] = self._recipe(
                    model=model, inputs=inputs, trials=trials or None, passthrough=self.passthrough, params=self.params
                )
            inputs = names
        if len(models) > 1:
            recipes[self.name] = self._recipe(blend=self.method or "greedy", inputs=inputs, weights=self.weights)
        return recipes

    @staticmethod
    def _recipe(**settings: Any) -> RunSpec:
        return parse(RunSpec, settings, "The stack")


def resolve_inputs(graph: Graph, wanted: Sequence[str], made: Sequence[str], progress: Progress) -> list[str]:
    """Names and globs as a fixed list. `made` are the runs that the stack is about to replace."""

    def feeds_on_stack(name: str) -> bool:
        return any(graph.depends_on(name, other) for other in made)

    inputs: list[str] = []
    for item in wanted:
        if is_glob(item):
            inputs += _usable(
                graph, [name for name in graph.matching(item) if not feeds_on_stack(name)], item, progress
            )
        else:
            version = graph.usable(item)
            inputs.append(version.reference if "@" in item or feeds_on_stack(item) else item)
    if not wanted:
        inputs = _usable(
            graph, [name for name in graph.matching("*") if name not in made and _is_base(graph, name)], None, progress
        )
    return list(dict.fromkeys(inputs))


def _is_base(graph: Graph, name: str) -> bool:
    try:
        return not graph.recipe(name).inputs
    except FoldstackError:
        return True


def _usable(graph: Graph, names: list[str], pattern: str | None, progress: Progress) -> list[str]:
    skipped: dict[str, list[str]] = {
        "stale or unfinished": [],
        "suspiciously good": [],
        "constant": [],
        "a copy of another": [],
    }
    fresh = {name: version for name in graph.names if (version := graph.fresh(name))}
    doubtful, seen, kept = suspicious(graph.project.metric, list(fresh.values())), set(), []
    for name in names:
        manifest = fresh[name].manifest if name in fresh else None
        if manifest is None:
            skipped["stale or unfinished"].append(name)
        elif pattern is None and name in doubtful:
            skipped["suspiciously good"].append(name)
        elif pattern is None and "constant" in manifest.flags:
            skipped["constant"].append(name)
        elif pattern is None and manifest.content in seen:
            skipped["a copy of another"].append(name)
        else:
            kept.append(name)
            seen.add(manifest.content)
    for reason, left_out in skipped.items():
        if left_out:
            progress.note(f"Skipped as {reason}: {listing(left_out, 20)}.")
    if not kept:
        raise FoldstackError(
            f"No fresh run{f' matches {pattern!r}' if pattern else ' to stack'}. Train some, "
            "as with `fold run lightgbm ridge`."
        )
    return kept
