"""What to do with the time that the portfolio leaves: more of whatever the stack leans on."""

import math
from collections.abc import Iterator
from itertools import count
from statistics import median
from typing import Any

from foldstack.auto.plans import Plan, Planner
from foldstack.store.files import digest
from foldstack.store.runs import Version
from foldstack.training.job import Job

_MOST_SEEDS = 8
_SEED_GAIN = {
    "mlp": 0.4,
    "sparse_mlp": 0.4,
    "feature_machine": 0.3,
    "lightgbm": 0.08,
    "catboost": 0.08,
    "xgboost": 0.06,
}


class Deepener:
    def __init__(self, planner: Planner) -> None:
        self.planner, self.graph = planner, planner.graph

    def plans(self, spared: float) -> Iterator[Plan]:
        """Lower rates, more seeds and variants, by expected gain per second, until `spared` core-seconds are left."""
        while (left := self.planner.budget.core_seconds() - spared) > 0.3 and (runs := self.planner.finished()):
            sign = self.graph.project.metric.sign
            middle = median(sign * version.manifest.score for version in runs.values())
            feeding = {name for meta in self.planner.finished(level=2).values() for name in meta.manifest.inputs}
            options = [
                (gain * (weight + 0.002) / (cost + 0.1 * left), kind, name, cost)
                for name, weight in self.planner.weights().items()
                if weight or sign * runs[name].manifest.score >= middle
                for kind, gain, cost in self._ways(name, runs[name], name in feeding)
                if cost < 0.9 * left
            ]
            if not options:
                return
            _, kind, name, cost = max(options)
            yield self._plan(kind, name, min(left, 1.3 * cost))

    def _ways(self, name: str, version: Version, feeds: bool) -> Iterator[tuple[str, float, float]]:
        """Each way to go on from a run, with its gain and its cost."""
        recipe = self.graph.recipe(name)
        seeds, rate = len(recipe.seeds), recipe.params.get("learning_rate", 0)
        one_seed = (version.manifest.seconds + 0.15) / seeds
        if "n_estimators" in recipe.params and rate >= 0.025 and not self._is_known(f"{name}_slow"):
            yield "slow", 8 * rate, 2.5 * one_seed
        # Another seed would make a meta model on this run stale.
        if recipe.model in _SEED_GAIN and seeds < _MOST_SEEDS and not feeds and not self._is_known(f"{name} {seeds}"):
            yield "seeds", _SEED_GAIN[recipe.model] / seeds**1.5, one_seed
        # A model without seeds has few settings, so more variants would be near copies for the blend to overfit.
        if (number := self._next_variant(name)) == 1 or recipe.model in _SEED_GAIN:
            yield "variant", 0.05 / number**2, 1.3 * one_seed

    def _plan(self, kind: str, name: str, allowed: float) -> Plan:
        recipe = self.graph.recipe(name)
        if kind == "seeds":
            self.planner.tried.add(f"{name} {len(recipe.seeds)}")
            return Plan(name, recipe.but(seeds=[*recipe.seeds, max(recipe.seeds) + 1]), allowed)
        if kind == "slow":
            rate, rounds = recipe.params["learning_rate"], recipe.params["n_estimators"]
            params = recipe.params | {"learning_rate": round(rate / 2.5, 4), "n_estimators": int(rounds * 3)}
            return Plan(f"{name}_slow", recipe.but(params=params, seeds=[max(recipe.seeds) + 1]), allowed)
        number = self._next_variant(name)
        params = recipe.params | _nearby(Job.of(self.graph.project, name, recipe), number)
        return Plan(f"{self._family(name)}_v{number}", recipe.but(params=params, seeds=[number], tuned=True), allowed)

    def _is_known(self, name: str) -> bool:
        return name in self.planner.tried or name in self.graph.names

    def _family(self, name: str) -> str:
        bases = (base for base in self.planner.entries if f"{name}_".startswith(f"{base}_"))
        return max(bases, key=len, default=name)

    def _next_variant(self, name: str) -> int:
        return next(number for number in count(1) if not self._is_known(f"{self._family(name)}_v{number}"))


def _nearby(job: Job, number: int) -> dict[str, Any]:
    """Parameters halfway between a run's own and a random draw from its model's space."""
    import optuna

    from foldstack.tuning.quiet import quiet_optuna
    from foldstack.tuning.space import contains, space_of

    with quiet_optuna():
        trial = optuna.create_study(sampler=optuna.samplers.RandomSampler(int(digest(job.name, number)[:7], 16))).ask()
        drawn = space_of(job)(trial)
    params = {}
    for name, span in trial.distributions.items():
        own = job.params.get(name)
        if isinstance(span, optuna.distributions.CategoricalDistribution):
            continue
        value = drawn[name]
        if contains(span, own):
            value = math.sqrt(own * value) if getattr(span, "log", False) else (own + value) / 2
        params[name] = round(value) if isinstance(drawn[name], int) else float(f"{value:.3g}")
    return params
